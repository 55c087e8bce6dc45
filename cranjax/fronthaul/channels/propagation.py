"""Draws of a C-RAN's channels: positions, path loss, shadowing and fading."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from cranjax.core.programs import program
from cranjax.core.source import Channels, Directional, Keys, gaussian, uniform
from cranjax.fronthaul.channels.fading import Angles, fading
from cranjax.fronthaul.channels.layout import SQUARE, in_hexagon, torus, wrapped
from cranjax.fronthaul.scenario import Propagation
from cranjax.numerics import lapack
from cranjax.numerics.linalg import matmul


@program("scenario")
def sample(keys: Keys, scenario: Propagation) -> Channels | Directional:
    """One draw per key: `h` [draw, rrh, antenna, user] and `gain` [draw, rrh, user]."""

    def one(key: PRNGKeyArray) -> tuple[Array, Array, Array]:
        gain, angles, fading_key = links(key, scenario)
        return jnp.sqrt(gain)[:, None] * fading(fading_key, angles, scenario), gain, angles

    return with_directions(*jax.vmap(one)(keys), scenario)


def with_directions(
    h: object, gain: object, angles: object, scenario: Propagation
) -> Channels | Directional:
    return Directional(h, gain, angles) if scenario.is_directional else Channels(h, gain)


def links(key: PRNGKeyArray, scenario: Propagation) -> tuple[Array, Angles, PRNGKeyArray]:
    """Each link's gain [rrh, user] and angles, and a key for their fading."""
    site_key, user_key, shadow_key, fading_key = jax.random.split(key, 4)
    network = SQUARE if scenario.side_m else torus(scenario.rrhs)
    cells = jnp.asarray(network.sites, jnp.complex64)
    unit_m = scenario.side_m or scenario.site_distance_m
    if scenario.placement == "random":
        sites = _anywhere(site_key, cells, scenario.rrhs)
        users = _anywhere(user_key, cells, scenario.user_count)
    else:
        homes = jnp.repeat(cells, scenario.users_per_cell)
        sites, users = cells, homes + in_hexagon(user_key, scenario.user_count)
    offset = wrapped(users[None] - sites[:, None], network) * unit_m
    distance = jnp.hypot(abs(offset), scenario.height_m)
    loss_db = scenario.loss_at_1m_db + scenario.loss_per_decade_db * jnp.log10(distance)
    if scenario.shadowing_db:
        shadow = gaussian(shadow_key, loss_db.shape, jnp.float32)
        if scenario.shadowing_distance_m:
            apart = abs(wrapped(users[None] - users[:, None], network)) * unit_m
            shadow = _correlated(shadow, 2 ** (-apart / scenario.shadowing_distance_m))
        loss_db += scenario.shadowing_db * shadow
    angles = jnp.stack([jnp.angle(offset), jnp.arcsin(scenario.height_m / distance)])
    return 10 ** (-loss_db / 10), angles, fading_key


def _anywhere(key: PRNGKeyArray, cells: Array, count: int) -> Array:
    if not len(cells):
        return jax.lax.complex(*uniform(key, (2, count)))
    cell_key, point_key = jax.random.split(key)
    return jax.random.choice(cell_key, cells, (count,)) + in_hexagon(point_key, count)


def _correlated(white: Array, correlation: Array) -> Array:
    """On a torus, a long correlation can have slightly negative eigenvalues, which are dropped."""
    values, vectors = lapack.eigh(correlation)
    return matmul(matmul(white, vectors * jnp.sqrt(jnp.maximum(values, 0))[None]), vectors.T)
