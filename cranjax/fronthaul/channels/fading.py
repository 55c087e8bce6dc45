"""Small-scale fading of unit power, and its correlation over a radio head's linear array."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Inexact, PRNGKeyArray

from cranjax.core import scattering
from cranjax.core.options import linear
from cranjax.core.source import gaussian, uniform
from cranjax.fronthaul.scenario import Propagation
from cranjax.numerics import lapack
from cranjax.numerics.linalg import row_times

Angles = Float[Array, "2 rrh user"]  # bearings and elevations
Lags = Inexact[Array, "rrh antenna user"]  # E h[l + lag] h[l]^*, by lag

DIFFUSE = 1e-6  # times the antennas: uncorrelated power, above the rounding of a correlation


def fading(
    key: PRNGKeyArray, angles: Angles, scenario: Propagation
) -> Inexact[Array, "rrh antenna user"]:
    (_, rrhs, users), (scatter_key, phase_key) = angles.shape, jax.random.split(key)
    if scenario.field == "real" and not scenario.is_directional:
        return gaussian(scatter_key, (rrhs, scenario.antennas, users), jnp.float32)
    phase = 2 * jnp.pi * uniform(phase_key, (rrhs, users))
    return with_direct_path(scattered(scatter_key, angles, scenario), phase, angles, scenario)


def scattered(
    key: PRNGKeyArray, angles: Angles, scenario: Propagation
) -> Complex[Array, "rrh antenna user"]:
    (_, rrhs, users), antennas = angles.shape, scenario.antennas
    if scenario.angular_spread_deg is None:
        return gaussian(key, (rrhs, antennas, users), jnp.complex64)
    if scenario.elevation_spread_deg is None:
        spread = math.radians(scenario.angular_spread_deg)
        return scattering.local_scattering(key, angles[0], antennas, spread)
    root = lapack.cholesky(toeplitz(_with_diffuse(_scattered_lags(angles, scenario))))
    return row_times(gaussian(key, (rrhs, users, antennas), jnp.complex64), root.conj()).mT


def with_direct_path(fading: Array, phase: Array, angles: Angles, scenario: Propagation) -> Array:
    """At unit power still, and in the scenario's field."""
    if scenario.rician_factor_db is not None:
        factor = linear(scenario.rician_factor_db)
        direct = _direct(angles, scenario) * jnp.exp(1j * phase)[:, None]
        fading = (factor**0.5 * direct + fading) / (factor + 1) ** 0.5
    return 2**0.5 * fading.real if scenario.field == "real" else fading


def correlation(angles: Angles, scenario: Propagation) -> Lags:
    """That of `fading`."""
    lags = _scattered_lags(angles, scenario)
    if scenario.rician_factor_db is not None:
        factor = linear(scenario.rician_factor_db)
        lags = (factor * _direct(angles, scenario) + lags) / (factor + 1)
    return _with_diffuse(lags.real if scenario.field == "real" else lags)


def toeplitz(lags: Inexact[Array, "rrh antenna n"]) -> Inexact[Array, "rrh n antenna antenna"]:
    size = lags.shape[1]
    both = jnp.concatenate([lags[:, :0:-1].conj(), lags], 1).mT
    return jnp.stack([both[..., size - 1 - m : 2 * size - 1 - m] for m in range(size)], -1)


def _scattered_lags(angles: Angles, scenario: Propagation) -> Lags:
    (_, rrhs, users), antennas = angles.shape, scenario.antennas
    if scenario.angular_spread_deg is None:
        return jnp.zeros((rrhs, antennas, users), angles.dtype).at[:, 0].set(1)
    spread, tilt = math.radians(scenario.angular_spread_deg), scenario.elevation_spread_deg
    bearing, elevation = angles.reshape(2, -1)
    lags = scattering.correlation(bearing, elevation, antennas, spread, tilt and math.radians(tilt))
    return lags.reshape(antennas, rrhs, users).swapaxes(0, 1)


def _with_diffuse(lags: Lags) -> Lags:
    share = DIFFUSE * lags.shape[1]
    return jnp.where(np.arange(lags.shape[1])[None, :, None] == 0, 1, (1 - share) * lags)


def _direct(angles: Angles, scenario: Propagation) -> Lags:
    bearing, elevation = angles
    if scenario.elevation_spread_deg is not None:
        bearing = jnp.arcsin(jnp.sin(bearing) * jnp.cos(elevation))
    return scattering.steering(bearing, scenario.antennas)
