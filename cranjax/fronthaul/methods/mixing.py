"""The central processor's optimiser: the best K mixtures of the rows that each radio head reported.

It is Adam with Nesterov momentum on matrices with orthonormal rows. After one look at its start, it
drops to a lower SNR, where the objective has fewer local maxima, and raises the SNR on the way.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Inexact, PyTree

from cranjax.core.method import Central
from cranjax.numerics.linalg import adjoint, matmul, orthonormal_rows

Mixing = Inexact[Array, "rrh dim row"]
Reported = Inexact[Array, "rrh row user"]

STEP = 0.18  # the first step's length, for each row of a mixing
MOMENTUM = 0.85
SCALE_MEMORY = 0.9
BACK_OFF_DB = 20.0  # how far below the true SNR it drops
ANNEALING = 0.6  # the fraction of the steps by which the SNR is the true one
FULL_HEAT_STEPS = 50  # fewer steps than these are shorter too, and back off less
REFINING_HEAT = 0.5  # likewise for a start that an earlier optimisation made


class Search(NamedTuple):
    mixing: Mixing
    moments: PyTree
    best: Mixing  # of those seen at the true SNR
    value: Array


def optimise(
    mixing: Mixing, reported: Reported, central: Central, refining: bool, *, steps: int
) -> tuple[Mixing, Array | int]:
    """The best mixing seen in `steps` gradients, which is never worse than the start."""
    adam = optax.scale_by_adam(MOMENTUM, SCALE_MEMORY, eps=1e-6, nesterov=True)
    heat = min(steps / FULL_HEAT_STEPS, 1) ** 0.4 * (REFINING_HEAT if refining else 1)

    def step(search: Search, done: Array) -> tuple[Search, None]:
        mixing, back_off = search.mixing, jnp.maximum(1 - done / ANNEALING, 0) * (done > 0)
        amplitude = 10 ** (-heat * BACK_OFF_DB / 20 * back_off)
        f = amplitude * matmul(mixing, reported)
        value, slope = jax.value_and_grad(central.link.objective)(f, central.clusters)
        better = (back_off == 0) & (value > search.value)
        best = jnp.where(better, mixing, search.best), jnp.where(better, value, search.value)
        gradient = amplitude * matmul(slope.conj(), adjoint(reported))
        direction, moments = adam.update(_tangent(gradient, mixing), search.moments)
        length = heat * STEP * (1 - done) / reported.shape[1] ** 0.5
        return Search(orthonormal_rows(mixing + length * direction), moments, *best), None

    done = jnp.linspace(0, 1, steps, dtype=reported.real.dtype)
    start = Search(mixing, adam.init(mixing), mixing, jnp.array(-jnp.inf, done.dtype))
    search = jax.lax.scan(step, start, done)[0]
    return search.best, search.moments.count


def _tangent(gradient: Mixing, mixing: Mixing) -> Mixing:
    """What keeps the rows orthonormal. Quantisers care how they turn within their span."""
    overlap = matmul(gradient, adjoint(mixing))
    return gradient - matmul((overlap + adjoint(overlap)) / 2, mixing)
