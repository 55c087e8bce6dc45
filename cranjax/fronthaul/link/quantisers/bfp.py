"""O-RAN block floating point: 16-bit samples, truncated under an exponent that a block shares."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy import special

from cranjax.fronthaul.link.quantisers import Quantiser

BLOCK = 24  # real components under one exponent: the 12 subcarriers of a resource block
LEVELS = np.geomspace(2**11, 2**12, 129)[:, None]  # deviations; the error repeats with each octave


class Bfp(Quantiser):
    extra_bits = 8 / BLOCK

    @staticmethod
    def design(bits: int) -> tuple[float, float]:
        """The step is the samples' own. A block's peak sets how many of them a mantissa spans."""
        spans = 2.0 ** np.arange(17 - bits)
        reach = spans * 2 ** (bits - 1)
        fits = (
            special.ndtr((reach - 0.5) / LEVELS) - special.ndtr((-reach - 0.5) / LEVELS)
        ) ** BLOCK
        errors = np.diff(fits, prepend=0) / LEVELS**2 @ ((spans - 1) * (2 * spans - 1) / 6 + 1 / 12)
        return 1 / LEVELS[errors.argmin()].item(), min(errors.min().item(), 1.0)

    @staticmethod
    def quantise(x: Array, step: Array, bits: Array) -> tuple[Array, Array]:
        samples = jnp.clip(jnp.round(x / step), -(2**15), 2**15 - 1)
        peak = jnp.maximum(samples, -samples - 1).reshape(len(x), -1, BLOCK).max(-1)
        exponent = jnp.maximum(jnp.frexp(peak)[1] + 1 - bits, 0).repeat(BLOCK, -1)
        levels = samples.astype(jnp.int32) >> exponent  # with no offset at the receiver
        return (levels << exponent).astype(x.dtype) * step, levels
