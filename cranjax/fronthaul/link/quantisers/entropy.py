"""A uniform step with no range, and then an entropy code."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy import optimize, special

from cranjax.fronthaul.link.quantisers import Quantiser


class Entropy(Quantiser):
    entropy_coded = True

    @staticmethod
    def design(bits: float) -> tuple[float, float]:
        step = math.sqrt(2 * math.pi * math.e) / 2**bits  # exact at high rate
        if bits < 7:
            step = optimize.brentq(lambda s: _entropy(s) - bits, step / 2, 4 * step)
        return step, step**2 / 12

    @staticmethod
    def quantise(x: Array, step: Array, bits: Array) -> tuple[Array, Array]:
        return jnp.round(x / step) * step, jnp.round(x / step)


def _entropy(step: float) -> float:
    reach = math.ceil(8 / step)
    chances = np.diff(special.ndtr((np.arange(-reach, reach + 2) - 0.5) * step))
    return special.entr(chances).sum() / math.log(2)
