"""Finds a baseline's best step size."""

import functools
from collections.abc import Callable

import numpy as np

EXPONENTS = np.arange(-4, 1.25, 0.5)  # of ten


def best_step_size(value: Callable[[float], float]) -> float:
    """The step size of highest `value`: a half-decade grid, refined to a sixteenth of a decade."""
    at = functools.cache(lambda exponent: value(10.0**exponent))
    best = max(map(float, EXPONENTS), key=at)
    for width in (1 / 4, 1 / 8, 1 / 16):
        best = max((best, best - width, best + width), key=at)
    return 10.0**best
