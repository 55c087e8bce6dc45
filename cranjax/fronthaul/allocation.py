"""Moves quantiser bits to the dimensions where they buy the most, under a fixed total."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from cranjax.fronthaul import quantisers
from cranjax.fronthaul.rates import Clusters, Effective, PerRow, rates
from cranjax.fronthaul.utilities import utility
from cranjax.settings.fronthaul import Problem

GRADIENTS = 1  # what one allocation costs the central processor


def distortion_of(bits: Int[Array, "rrh dim"], f: Effective, problem: Problem) -> PerRow:
    return jnp.asarray(quantisers.table(problem.quantiser).distortion, f.real.dtype)[bits - 1]


def allocate(
    f: Effective, clusters: Clusters, problem: Problem, scope: str
) -> Int[Array, "rrh dim"]:
    """At least one bit for each dimension, and `problem.bits` on average.

    The average is over each radio head if `scope` is "dims", and over all of them if "rrhs".
    Distortion is priced by the objective's slope at the equal allocation. At those prices, handing
    out bits greedily is optimal. If the result is no better than equal bits, they are kept.
    """
    assert problem.bits is not None
    equal = jnp.full(f.shape[:2], problem.bits)

    def value(distortion: PerRow) -> Array:
        return utility(rates(f, clusters, problem, distortion), problem)

    before, slope = jax.value_and_grad(value)(distortion_of(equal, f, problem))
    saving = jnp.diff(jnp.asarray(quantisers.table(problem.quantiser).distortion, slope.dtype))
    worth = (-abs(slope)[..., None] * saving).reshape(len(f) if scope == "dims" else 1, -1)
    spare = worth.shape[1] // len(saving) * (problem.bits - 1)
    granted = jnp.argsort(jnp.argsort(-worth, 1), 1) < spare
    bits = 1 + granted.reshape(*equal.shape, -1).sum(-1, dtype=equal.dtype)
    return jnp.where(value(distortion_of(bits, f, problem)) > before, bits, equal)
