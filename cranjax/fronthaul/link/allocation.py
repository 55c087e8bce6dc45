"""Moves quantiser bits to the dimensions where they buy the most, under a fixed total."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from cranjax.fronthaul.clusters import Clusters
from cranjax.fronthaul.kernels.sinr import Effective
from cranjax.fronthaul.link.link import Link, PerRow


def allocate(
    f: Effective, clusters: Clusters, link: Link, scope: str, most: Array | int
) -> tuple[Int[Array, "rrh dim"], PerRow]:
    """Each dimension's bits, at least one, and its distortion. No radio head gets over `most`.

    They average the quantiser's over each radio head if `scope` is "dims", and over all if "rrhs".
    Distortion is priced by the objective's slope at the equal allocation. At those prices, handing
    out bits greedily is optimal. If the result is no better than equal bits, they are kept.
    """
    assert link.quantiser is not None
    (rrhs, dims, _), each = f.shape, link.quantiser.bits
    equal, table = jnp.full((rrhs, dims), each), link.quantiser.table(f.real.dtype)[1]

    def value(distortion: PerRow) -> Array:
        return link.utility(link.rates(f, clusters, distortion))

    def best(worth: Array, count: Array | int) -> Array:
        return jnp.argsort(jnp.argsort(-worth)) < count

    before, slope = jax.value_and_grad(value)(table[equal - 1])
    worth = (abs(slope[..., None] * jnp.diff(table)[None, None])).reshape(rrhs, -1)
    granted = best(worth, dims * (each - 1) if scope == "dims" else most - dims)
    if scope == "rrhs":
        granted = best(jnp.where(granted, worth, -1).ravel(), rrhs * dims * (each - 1))
    bits = 1 + granted.reshape(rrhs, dims, -1).sum(-1, dtype=equal.dtype)
    bits = jnp.where(value(table[bits - 1]) > before, bits, equal)
    return bits, table[bits - 1]
