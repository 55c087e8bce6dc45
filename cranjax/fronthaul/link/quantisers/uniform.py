"""(26) and (27), at the range that minimises the whole error, clipping included."""

import functools
import math

import numpy as np
from scipy import optimize, special

from cranjax.fronthaul.link.quantisers import Quantiser


class Uniform(Quantiser):
    @staticmethod
    @functools.cache
    def design(bits: int) -> tuple[float, float]:
        best = optimize.minimize_scalar(
            lambda x: 4**bits * _error(2 * x / 2**bits, bits), bounds=(1, 8)
        )
        return 2 * float(best.x) / 2**bits, float(best.fun) / 4**bits


def _density(x: np.ndarray | float) -> np.ndarray | float:
    return np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)


def _error(step: float, bits: int) -> float:
    """Rounding error inside the range, by quadrature over each cell, and the two tails'."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    centres = (np.arange(2 ** (bits - 1)) + 0.5) * step
    offsets = nodes * step / 2
    inside = (_density(centres[:, None] + offsets) * offsets**2 * weights).sum() * step / 2
    edge, last = centres[-1] + step / 2, centres[-1]
    tail = (1 + last**2) * special.ndtr(-edge) + (edge - 2 * last) * _density(edge)
    return 2 * (inside + tail)
