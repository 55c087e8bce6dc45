"""Scalar quantisers for the fronthaul, and the noise that each adds.

A quantiser acts on one real component of one dimension, scaled to unit variance. Its distortion
is the mean squared error on Gaussian input, which the rates take as added noise.
"""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import special

from cranjax.settings.fronthaul import MAX_BITS

PAPER_RANGE = 3.0  # gamma: the paper clips at this many standard deviations
BFP_BLOCK = 24  # real components under one exponent: the 12 subcarriers of a resource block
BFP_EXPONENT_BITS = 8
BFP_LEVELS = (2**11, 2**12)  # the octave in which a 16-bit sample's best deviation is sought


class Quantiser(NamedTuple):
    step: float  # for bfp, that of the 16-bit samples
    distortion: float


@functools.cache
def design(name: str, bits: int) -> Quantiser:
    """The named quantiser, with its one free parameter at its best for Gaussian input."""
    from scipy import optimize  # slow to import, and most runs quantise nothing

    if name == "paper":  # its distortion leaves out clipping
        return Quantiser(2 * PAPER_RANGE / 2**bits, PAPER_RANGE**2 / (3 * 4**bits))
    if name == "entropy":
        step = math.sqrt(2 * math.pi * math.e) / 2**bits  # exact at high rate
        if bits <= 6:
            step = optimize.brentq(lambda s: _entropy(s) - bits, step / 2, 4 * step)
        return Quantiser(step, step**2 / 12)
    if name == "bfp":  # its error repeats with each octave of the input level
        steps = 1 / np.geomspace(*BFP_LEVELS, 129)
        errors = [_bfp_error(step, bits) for step in steps]
        return Quantiser(float(steps[np.argmin(errors)]), min(*errors, 1.0))
    best = optimize.minimize_scalar(
        lambda x: 4**bits * _clipping_error(2 * x / 2**bits, bits), bounds=(1, 8)
    )
    return Quantiser(2 * float(best.x) / 2**bits, float(best.fun) / 4**bits)


@functools.cache
def table(name: str) -> Quantiser:
    """`design` as arrays that are indexed by bits - 1."""
    return Quantiser(*np.transpose([design(name, bits) for bits in range(1, MAX_BITS + 1)]))


def bits_per_component(name: str, bits: float) -> float:
    """What the fronthaul carries, shared exponents included."""
    return bits + (BFP_EXPONENT_BITS / BFP_BLOCK if name == "bfp" else 0)


def quantise(
    x: Float[Array, "row sample"], name: str, bits: Int[Array, "row 1"]
) -> tuple[Float[Array, "row sample"], Float[Array, "row sample"]]:
    """Unit-variance samples after the quantiser, and the whole numbers that were sent."""
    step = jnp.asarray(table(name).step, x.dtype)[bits - 1]
    half = jnp.exp2(bits.astype(x.dtype) - 1)
    if name == "entropy":
        levels = jnp.round(x / step)
        return levels * step, levels
    if name == "bfp":
        samples = jnp.clip(jnp.round(x / step), -(2**15), 2**15 - 1)
        peak = jnp.maximum(samples, -samples - 1).reshape(len(x), -1, BFP_BLOCK).max(-1)
        exponent = jnp.maximum(jnp.frexp(peak)[1] + 1 - bits, 0).repeat(BFP_BLOCK, -1)
        levels = samples.astype(jnp.int32) >> exponent  # truncated, with no offset at the receiver
        return (levels << exponent).astype(x.dtype) * step, levels.astype(x.dtype)
    levels = jnp.clip(jnp.floor(x / step), -half, half - 1)
    return (levels + 0.5) * step, levels


def _density(x: np.ndarray) -> np.ndarray:
    return np.exp(-(x**2) / 2) / math.sqrt(2 * math.pi)


def _clipping_error(step: float, bits: int) -> float:
    """Rounding error inside the range, by quadrature over each cell, and the two tails'."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    centres = (np.arange(2 ** (bits - 1)) + 0.5) * step
    offsets = nodes * step / 2
    inside = (_density(centres[:, None] + offsets) * offsets**2 * weights).sum() * step / 2
    edge, last = centres[-1] + step / 2, centres[-1]
    tail = (1 + last**2) * special.ndtr(-edge) + (edge - 2 * last) * _density(edge)
    return 2 * (inside + tail)


def _bfp_error(step: float, bits: int) -> float:
    """Rounding to 16 bits and then truncating, at the exponent that a block's peak calls for."""
    spans = 2.0 ** np.arange(17 - bits)
    reach = spans * 2 ** (bits - 1)
    fits = (special.ndtr((reach - 0.5) * step) - special.ndtr((-reach - 0.5) * step)) ** BFP_BLOCK
    return float(np.diff(fits, prepend=0) @ ((spans - 1) * (2 * spans - 1) / 6 + 1 / 12)) * step**2


def _entropy(step: float) -> float:
    reach = math.ceil(8 / step)
    chances = np.diff(special.ndtr((np.arange(-reach, reach + 2) - 0.5) * step))
    return special.entr(chances).sum() / math.log(2)
