"""Fits a message into a fixed number of bits.

All entries share one step. Once rounded, they are written in a Rice code, which suits entries of
like size, or an exponential-Golomb code, which suits a wide range. A header names the step and the
code, and the step is the finest at which header and codewords fit.
"""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

STEP_BITS = 11  # the step is 2^(i / 16 - 64), for i below 2^11
ORDER_BITS = 4
HEADER_BITS = STEP_BITS + 1 + ORDER_BITS


def components(array: Array) -> int:
    """Real numbers per entry."""
    return 2 if jnp.iscomplexobj(array) else 1


def allowance(parts: int, bits: float) -> int:
    """The bits of a message of `parts` real numbers: `bits` each, and room for the header."""
    return max(math.floor(bits * parts), HEADER_BITS + 2 * parts)


@jax.custom_jvp
def transmit(message: Array, budget: Array | int) -> Array:
    """What the receiver decodes from `budget` bits. Training sees the message's own derivative."""
    if not jnp.issubdtype(message.dtype, jnp.inexact) or message.size == 0:
        return message
    parts = jnp.stack([message.real, message.imag][: components(message)])

    def step(index: Array) -> Array:
        return jnp.exp2(index.astype(parts.dtype) / 16 - 64)

    def refine(bit: Array, index: Array) -> Array:
        finer = index - (1 << (STEP_BITS - 1 - bit)).astype(index.dtype)
        fits = code_length(jnp.round(parts / step(finer))) <= budget
        return jnp.where(fits, finer, index)

    chosen = step(jax.lax.fori_loop(0, STEP_BITS, refine, jnp.int32(2**STEP_BITS - 1)))
    decoded = jnp.round(parts / chosen) * chosen
    return jax.lax.complex(*decoded) if components(message) == 2 else decoded[0]


transmit.defjvp(lambda primals, tangents: (transmit(*primals), tangents[0]))


def code_length(levels: Array) -> Int[Array, ""]:
    """Bits that the header and the whole numbers `levels` take, in the best code and order."""
    folded = jnp.minimum(2 * abs(levels) - (levels > 0), 2.0**100).reshape(1, -1)  # 0, 1, -1, ...
    order = jnp.arange(2**ORDER_BITS, dtype=jnp.int32)[:, None]
    high = jnp.floor(folded / (1 << order).astype(folded.dtype))
    rice = jnp.minimum(high, 2**12).astype(jnp.int32) + 1 + order
    golomb = 2 * jnp.frexp(high + 1)[1] - 1 + order
    rice_length = jnp.where(high.max(1) < 2**12, rice.sum(1), 2**30)
    return HEADER_BITS + jnp.minimum(rice_length, golomb.sum(1)).min()
