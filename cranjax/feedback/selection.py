"""Whom a station should serve, if it zero-forces at equal power."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Inexact, Int

from cranjax.numerics.linalg import energy, inverse_root, matmul, normalise, project_out


def greedy_order(channels: Inexact[Array, "user tx"], most: int) -> Int[Array, " chosen"]:
    """Users in turn, each the strongest of those left once the earlier ones are projected out."""

    def choose(left: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        rest, taken = left
        best = jnp.argmax(jnp.where(taken, -1, energy(rest)[:, 0]))
        rest = project_out(rest, [normalise(rest[best])[None]], passes=1)
        return (rest, taken.at[best].set(True)), best

    nobody = jnp.zeros(len(channels), bool)
    return jax.lax.scan(choose, (channels, nobody), length=min(len(channels), most))[1]


def best_served(channels: Inexact[Array, "user tx"]) -> Bool[Array, " user"]:
    """The first users of the greedy order, as many as give zero-forcing its highest sum rate."""
    channels = jax.lax.stop_gradient(channels)
    order = greedy_order(channels, channels.shape[1])
    chosen, place = channels[order], jnp.arange(len(order))

    def add(beams: Array, count: Array) -> tuple[Array, Array]:
        """Column i of `beams` has gain 1 towards user i, and 0 towards the others so far."""
        through = matmul(chosen[count, None], beams)
        rest = chosen[count, None] - matmul(through, jnp.where(place[:, None] < count, chosen, 0))
        new = rest.conj().T * inverse_root(energy(rest)) ** 2
        beams = jnp.where(place == count, new, beams - matmul(new, through))
        rate = jnp.log1p(inverse_root(energy(beams, 0)) ** 2 / (count + 1).astype(new.real.dtype))
        return beams, rate.sum()

    rates = jax.lax.scan(add, jnp.zeros_like(chosen.T), place)[1]
    return jnp.zeros(len(channels), bool).at[order].set(place <= jnp.nanargmax(rates))
