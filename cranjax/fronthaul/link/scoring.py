"""Scores designs on the true channel. It trusts no method: W is made orthonormal here, and the
beams are made from the F that the central processor was sent."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from cranjax.core.source import gaussian
from cranjax.fronthaul.blocks import Blocks
from cranjax.fronthaul.kernels.sinr import PerUser
from cranjax.fronthaul.link.allocation import allocate
from cranjax.fronthaul.link.link import Link
from cranjax.numerics.linalg import matmul, orthonormal_rows


@functools.partial(jax.jit, static_argnames=("allocation", "beams_from"))
def score(
    w: Inexact[Array, "block rrh dim antenna"] | None,
    reported: Array | None,
    most_bits: Any,
    blocks: Blocks,
    link: Link,
    allocation: str,
    beams_from: str,
) -> Float[Array, "block user"]:
    """Users' rates. No `w` keeps all antennas, and no report stands for an exact one."""

    def one(w: Array | None, known: Array | None, block: Blocks) -> PerUser:
        f, seen = block.h, block.seen
        if w is not None:
            f, seen = (matmul(orthonormal_rows(w.astype(f.dtype)), h) for h in (f, seen))
        known = seen if known is None else known.astype(f.dtype)
        floor = block.floor
        distortion = None
        if beams_from == "truth":
            known, floor = f, jnp.ones_like(floor)
        if allocation != "equal":
            distortion = allocate(
                jax.lax.stop_gradient(known), block.clusters, link, allocation, most_bits
            )[1]
        if link.quantiser and link.quantiser.overload:  # by one random symbol, as published
            symbol = gaussian(jax.random.key(block.seed), (*f.shape[:2], 1), f.dtype)
            limit = link.quantiser.overload / (2**0.5 if jnp.iscomplexobj(f) else 1)
            kept = jnp.maximum(abs(symbol.real), abs(symbol.imag)) < limit
            f = jnp.where(kept, f, 0)
            known = jnp.where(kept | (link.direction == "downlink"), known, 0)
        return link.rates_of(
            link.transceiver(known * jnp.sqrt(floor), block.clusters, distortion, floor), f
        )

    return jax.vmap(one)(w, reported, blocks)
