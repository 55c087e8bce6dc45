"""Scores designs on the true channel. It trusts no method: W is made orthonormal here, and the
beams are made from the F that the central processor was sent."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from cranjax.core.programs import program
from cranjax.core.source import gaussian
from cranjax.fronthaul.blocks import Blocks
from cranjax.fronthaul.kernels.sinr import PerUser
from cranjax.fronthaul.link.allocation import allocate
from cranjax.fronthaul.link.link import Link
from cranjax.numerics.devices import over_draws
from cranjax.numerics.linalg import matmul, orthonormal_rows


@program("allocation", "beams_from", "as_given")
def score(
    w: Inexact[Array, "block rrh dim antenna"],
    reported: Array | None,
    most_bits: Any,
    blocks: Blocks,
    link: Link,
    allocation: str,
    beams_from: str,
    as_given: bool = False,
) -> Float[Array, "block user"]:
    """Users' rates. No report stands for an exact one.

    `as_given` leaves a downlink's rows as they are, and charges the power that they radiate.
    """

    def one(w: Array, known: Array | None, block: Blocks) -> PerUser:
        w = w.astype(block.h.dtype) if as_given else orthonormal_rows(w.astype(block.h.dtype))
        f, floor = matmul(w, block.h), block.floor
        known = matmul(w, block.seen) if known is None else known.astype(f.dtype)
        if beams_from == "truth":
            known, floor = f, jnp.ones_like(floor)
        known, distortion = link.shortlist.at_centre(known, block.gain), None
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
        rows = block.whitening and block.at_antennas(orthonormal_rows(w) if as_given else w)
        beams = link.transceiver(known * jnp.sqrt(floor), block.clusters, distortion, floor, rows)
        return link.rates_of(
            beams, f * link.back_off(beams, block.at_antennas(w)) if as_given else f
        )

    return over_draws(one)(w, reported, blocks)
