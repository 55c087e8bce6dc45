"""Draws of a multi-cell MIMO network's channels: positions, path loss, shadowing and fading."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange, repeat
from jaxtyping import Array, Complex, PRNGKeyArray

from cranjax.core.programs import program
from cranjax.core.scattering import local_scattering
from cranjax.core.source import Channels, Keys, gaussian, uniform
from cranjax.feedback.scenario import Propagation


@program("scenario")
def sample(keys: Keys, scenario: Propagation) -> Channels:
    """One draw per key: `h` [draw, cell, user, station, rx, tx], with y = H v, and its `gain`."""
    return jax.vmap(lambda key: _draw(key, scenario))(keys)


def stations(cells: int) -> Complex[np.ndarray, " station"]:
    """A rhombus of the hexagonal lattice, filled row by row, in units of the site distance."""
    row, column = np.divmod(np.arange(cells), math.ceil(math.sqrt(cells)))
    return column + row * np.exp(1j * np.pi / 3)


def _draw(key: PRNGKeyArray, scenario: Propagation) -> Channels:
    position_key, shadow_key, fading_key = jax.random.split(key, 3)
    sites = jnp.asarray(stations(scenario.cells) * scenario.site_distance_m, jnp.complex64)
    shape = (2, scenario.cells, scenario.users_per_cell)
    area, turn = uniform(position_key, shape)
    inner, outer = scenario.min_distance_m**2, (scenario.site_distance_m / 2) ** 2
    offset = jnp.sqrt(inner + (outer - inner) * area) * jnp.exp(2j * jnp.pi * turn)
    offset = offset[..., None] + (sites[:, None, None] - sites[None, None])
    distance_km = abs(offset) / 1000
    loss_db = scenario.loss_at_1km_db + scenario.loss_per_decade_db * jnp.log10(distance_km)
    loss_db += scenario.shadowing_db * gaussian(shadow_key, loss_db.shape, jnp.float32)
    gain = 10 ** (-loss_db / 10)
    fading = _fading(fading_key, jnp.angle(offset), scenario)
    return Channels(jnp.sqrt(gain)[..., None, None] * fading, gain)


def _fading(key: PRNGKeyArray, bearing: Array, scenario: Propagation) -> Array:
    """Each polarisation, and each of a user's antennas, fades independently."""
    rx, tx, halves = scenario.user_antennas, scenario.antennas, scenario.polarisations
    if scenario.angular_spread_deg is None:
        return gaussian(key, (*bearing.shape, rx, tx), jnp.complex64)
    links = repeat(bearing, "... -> 1 (... copy)", copy=rx * halves)
    fading = local_scattering(key, links, tx // halves, math.radians(scenario.angular_spread_deg))
    return rearrange(fading, "1 element link -> link element").reshape(*bearing.shape, rx, tx)
