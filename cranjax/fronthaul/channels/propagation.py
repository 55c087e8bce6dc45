"""Draws of a C-RAN's channels: positions, path loss, shadowing and fading."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, PRNGKeyArray
from numpy.polynomial.hermite_e import hermegauss

from cranjax.core.options import linear
from cranjax.core.source import Channels, Keys, gaussian, uniform
from cranjax.fronthaul.channels.layout import in_hexagon, torus, wrapped
from cranjax.fronthaul.scenario import Propagation
from cranjax.numerics.linalg import matmul

FINEST_SPREAD = 1.2  # in steps of the shared nodes, for which they give a correlation within 1e-4
NARROW_PATHS = 12


@functools.partial(jax.jit, static_argnames="scenario")
def sample(keys: Keys, scenario: Propagation) -> Channels:
    """One draw per key: `h` [draw, rrh, antenna, user] and `gain` [draw, rrh, user]."""
    return jax.vmap(lambda key: _draw(key, scenario))(keys)


def _draw(key: PRNGKeyArray, scenario: Propagation) -> Channels:
    gain, bearing, fading_key = links(key, scenario)
    return Channels(jnp.sqrt(gain)[:, None] * _fading(fading_key, bearing, scenario), gain)


def links(key: PRNGKeyArray, scenario: Propagation) -> tuple[Array, Array, PRNGKeyArray]:
    """Each link's gain and bearing, [rrh, user], and a key for their fading."""
    site_key, user_key, shadow_key, fading_key = jax.random.split(key, 4)
    network = torus(scenario.rrhs)
    cells = jnp.asarray(network.sites, jnp.complex64)
    sites, homes = cells, jnp.repeat(cells, scenario.users_per_cell)
    if scenario.placement == "random":
        sites = _anywhere(site_key, cells, scenario.rrhs)
        users = _anywhere(user_key, cells, scenario.users)
    else:
        users = homes + in_hexagon(user_key, scenario.users)
    offset = wrapped(users[None] - sites[:, None], network) * scenario.site_distance_m
    distance = jnp.hypot(abs(offset), scenario.height_m)
    loss_db = scenario.loss_at_1m_db + scenario.loss_per_decade_db * jnp.log10(distance)
    if scenario.shadowing_db:
        loss_db += scenario.shadowing_db * gaussian(shadow_key, loss_db.shape, jnp.float32)
    return 10 ** (-loss_db / 10), jnp.angle(offset), fading_key


def _anywhere(key: PRNGKeyArray, cells: Array, count: int) -> Array:
    cell_key, point_key = jax.random.split(key)
    return jax.random.choice(cell_key, cells, (count,)) + in_hexagon(point_key, count)


def _fading(
    key: PRNGKeyArray, bearing: Float[Array, "rrh user"], scenario: Propagation
) -> Inexact[Array, "rrh antenna user"]:
    """Small-scale fading of unit power, at a linear array with half-wavelength spacing."""
    scatter_key, phase_key = jax.random.split(key)
    plain = scenario.angular_spread_deg is None and scenario.rician_factor_db is None
    if plain and scenario.field == "real":
        return gaussian(
            scatter_key, (len(bearing), scenario.antennas, bearing.shape[1]), jnp.float32
        )
    phase = 2 * jnp.pi * uniform(phase_key, bearing.shape)
    return with_direct_path(scattered(scatter_key, bearing, scenario), phase, bearing, scenario)


def scattered(key: PRNGKeyArray, bearing: Array, scenario: Propagation) -> Array:
    """Complex Gaussian fading, [rrh, antenna, user]."""
    if scenario.angular_spread_deg is not None:
        return _local_scattering(key, bearing, scenario)
    return gaussian(key, (len(bearing), scenario.antennas, bearing.shape[1]), jnp.complex64)


def with_direct_path(fading: Array, phase: Array, bearing: Array, scenario: Propagation) -> Array:
    """At unit power still, and in the scenario's field."""
    if scenario.rician_factor_db is not None:
        factor = linear(scenario.rician_factor_db)
        direct = _steering(bearing, scenario.antennas) * jnp.exp(1j * phase)[:, None]
        fading = (factor**0.5 * direct + fading) / (factor + 1) ** 0.5
    return 2**0.5 * fading.real if scenario.field == "real" else fading


def _steering(
    angle: Float[Array, "rrh *path"], antennas: int
) -> Inexact[Array, "rrh antenna *path"]:
    antenna = np.arange(antennas, dtype=np.float32).reshape(1, -1, *[1] * (angle.ndim - 1))
    return jnp.exp(1j * (jnp.pi * antenna * jnp.sin(angle)[:, None]))


def _local_scattering(key: PRNGKeyArray, bearing: Array, scenario: Propagation) -> Array:
    """Gaussian fading whose paths arrive with Gaussian angles about each user's bearing.

    The correlation matrix is an integral over angle. One independent path per node of that
    integral's quadrature samples it with no matrix square root per link.
    """
    assert scenario.angular_spread_deg is not None
    count, spread = 4 * scenario.antennas + 16, math.radians(scenario.angular_spread_deg)
    if spread < FINEST_SPREAD * np.pi / count:  # too narrow for nodes that all links share
        nodes, weights = np.array(hermegauss(NARROW_PATHS), np.float32)[:, None, None]
        arrivals = bearing[..., None] + spread * nodes
        paths = (weights / weights.sum()) ** 0.5 * gaussian(key, arrivals.shape, jnp.complex64)
        return (_steering(arrivals, scenario.antennas) * paths[:, None]).sum(-1)
    angle = np.linspace(-np.pi / 2, np.pi / 2, 2 * count + 1, dtype=np.float32)[1::2]
    # A linear array cannot tell front from back, so the angles fold into half a turn.
    folded = jnp.arcsin(jnp.sin(bearing))[:, None]
    turns = 1 + math.ceil(4 * spread / np.pi)
    images = [
        turn * np.pi + (-1) ** turn * angle[None, :, None] for turn in range(-turns, turns + 1)
    ]
    power = sum(jnp.exp(-0.5 * ((image - folded) / spread) ** 2) for image in images)
    power /= jnp.sum(power, 1, keepdims=True)
    paths = jnp.sqrt(power) * gaussian(key, jnp.shape(power), jnp.complex64)
    steering = np.exp(1j * np.pi * np.outer(np.arange(scenario.antennas), np.sin(angle)))
    return matmul(jnp.asarray(steering, jnp.complex64), paths)
