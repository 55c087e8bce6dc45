"""Fits a message into a fixed number of bits.

All entries share one step, since an error in a channel report counts against the noise floor and
not against the entry's own size. The rounded entries are written in an exponential-Golomb code,
which spends more bits on larger ones. A header names the step and the code's order, and the step
is the finest at which header and codewords fit.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

STEP_BITS = 9  # the step is 2^(i / 4 - 64) for i below 2^9
ORDER_BITS = 4
HEADER_BITS = STEP_BITS + ORDER_BITS


def components(array: Array) -> int:
    """Real numbers per entry."""
    return 2 if jnp.iscomplexobj(array) else 1


def transmit(message: Array, bits: int) -> Array:
    """What the receiver decodes, given `bits` per real component for header and codewords."""
    if not jnp.issubdtype(message.dtype, jnp.inexact) or message.size == 0:
        return message
    parts = jnp.stack([message.real, message.imag][: components(message)])

    def step(index: Array) -> Array:
        return jnp.exp2(index.astype(parts.dtype) / 4 - 64)

    def refine(bit: Array, index: Array) -> Array:
        finer = index - (1 << (STEP_BITS - 1 - bit)).astype(index.dtype)
        fits = code_length(jnp.round(parts / step(finer))) <= bits * parts.size
        return jnp.where(fits, finer, index)

    chosen = step(jax.lax.fori_loop(0, STEP_BITS, refine, jnp.int32(2**STEP_BITS - 1)))
    decoded = jnp.round(parts / chosen) * chosen
    return jax.lax.complex(*decoded) if components(message) == 2 else decoded[0]


def code_length(levels: Array) -> Int[Array, ""]:
    """Bits that the header and the whole numbers `levels` take, at the best order."""
    folded = jnp.minimum(2 * abs(levels) - (levels > 0), 2.0**100).reshape(-1, 1)  # 0, 1, -1, ...
    order = jnp.arange(2**ORDER_BITS, dtype=levels.dtype)
    digits = jnp.frexp(jnp.floor(folded * jnp.exp2(-order)) + 1)[1]
    return HEADER_BITS + (2 * digits - 1 + order.astype(digits.dtype)).sum(0).min()
