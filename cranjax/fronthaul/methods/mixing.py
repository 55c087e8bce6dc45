"""The central processor's optimiser: the best K mixtures of the rows that each radio head reported.

It is Adam with Nesterov momentum on matrices with orthonormal rows. After one look at its start, it
drops to a lower SNR, where the objective has fewer local maxima, and raises the SNR on the way.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, Int

from cranjax.core.method import Central
from cranjax.numerics.linalg import abs2, adjoint, matmul, orthonormal_rows

Mixing = Inexact[Array, "rrh dim row"]
Reported = Inexact[Array, "rrh row user"]

STEP = 0.17  # the first step's length, for each row of a mixing
MOMENTUM = 0.87
SCALE_MEMORY = 0.4
SHARED_SCALE = 0.25  # of an entry's scale, from its radio head's: Adam would magnify mere rounding
BACK_OFF_DB = 9.0  # how far below the true SNR it drops
ANNEALING = 0.85  # the fraction of the steps by which the SNR is the true one
REFINING_HEAT = 0.5  # shortens the steps and the back-off, from an earlier optimisation's result


class Moments(NamedTuple):
    mean: Mixing
    square: Float[Array, "rrh dim row"]
    steps: Int[Array, ""]


class Search(NamedTuple):
    mixing: Mixing
    moments: Moments
    best: Mixing  # of those seen at the true SNR
    value: Array


def optimise(
    mixing: Mixing, reported: Reported, central: Central, refining: bool, *, steps: int
) -> tuple[Mixing, Array | int]:
    """The best mixing seen in `steps` gradients, which is never worse than the start."""
    heat = REFINING_HEAT if refining else 1

    def step(search: Search, done: Array) -> tuple[Search, None]:
        mixing, back_off = search.mixing, jnp.maximum(1 - done / ANNEALING, 0) * (done > 0)
        amplitude = 10 ** (-heat * BACK_OFF_DB / 20 * back_off)
        f = amplitude * matmul(mixing, reported)
        value, slope = jax.value_and_grad(central.link.objective)(f, central.clusters)
        better = (back_off == 0) & (value > search.value)
        best = jnp.where(better, mixing, search.best), jnp.where(better, value, search.value)
        gradient = amplitude * matmul(slope.conj(), adjoint(reported))
        direction, moments = _adam(_tangent(gradient, mixing), search.moments)
        length = heat * STEP * jnp.sqrt((1 - done) / reported.shape[1])
        return Search(orthonormal_rows(mixing + length * direction), moments, *best), None

    done = jnp.linspace(0, 1, steps, dtype=reported.real.dtype)
    start = Search(
        mixing,
        Moments(0 * mixing, 0 * mixing.real, jnp.int32(0)),
        mixing,
        jnp.array(-jnp.inf, done.dtype),
    )
    search = jax.lax.scan(step, start, done)[0]
    return search.best, search.moments.steps


def _adam(gradient: Mixing, moments: Moments) -> tuple[Mixing, Moments]:
    square, count = abs2(gradient), moments.steps + 1
    square += SHARED_SCALE * (square.mean((1, 2), keepdims=True) - square)
    square += SCALE_MEMORY * (moments.square - square)
    mean, t = gradient + MOMENTUM * (moments.mean - gradient), count.astype(square.dtype)
    ahead = MOMENTUM * mean / (1 - MOMENTUM ** (t + 1)) + (1 - MOMENTUM) * gradient / (
        1 - MOMENTUM**t
    )
    return ahead / (jnp.sqrt(square / (1 - SCALE_MEMORY**t)) + 1e-6), Moments(mean, square, count)


def _tangent(gradient: Mixing, mixing: Mixing) -> Mixing:
    """What keeps the rows orthonormal. Quantisers care how they turn within their span."""
    overlap = matmul(gradient, adjoint(mixing))
    return gradient - matmul((overlap + adjoint(overlap)) / 2, mixing)
