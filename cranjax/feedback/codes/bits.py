"""Whole numbers and signal levels, as the bits that a user sends."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int


def _places(widths: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each bit's field, and its exponent there."""
    field = np.repeat(np.arange(len(widths)), widths)
    return field, (np.cumsum(widths)[field] - 1 - np.arange(len(field))).astype(np.int32)


def pack(values: Int[Array, " field"], widths: Sequence[int]) -> Bool[Array, " bit"]:
    """Writes each value in its width of bits, the most significant first."""
    field, exponent = _places(widths)
    return (values[field] >> exponent) % 2 == 1


def unpack(bits: Bool[Array, " bit"], widths: Sequence[int]) -> Int[Array, " field"]:
    """The values that `pack` wrote."""
    field, exponent = _places(widths)
    return jnp.zeros(len(widths), jnp.int32).at[field].add(bits.astype(jnp.int32) << exponent)


def decibels(power: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
    """A power ratio in dB, with -100 dB for nothing at all."""
    return 10 * jnp.log10(jnp.maximum(power, 1e-10))


@dataclasses.dataclass(frozen=True)
class LevelScale:
    """2^bits signal levels: the quantiles of a logistic distribution of SINR in dB.

    They lie closest around `centre_db`, where users most often compete to be served.
    """

    bits: int
    centre_db: float
    spread_db: float

    @property
    def levels_db(self) -> np.ndarray:
        """What each index stands for."""
        share = (np.arange(2**self.bits) + 0.5) / 2**self.bits
        return self.centre_db + self.spread_db * np.log(share / (1 - share))

    def index(self, level_db: Float[Array, "*batch"]) -> Int[Array, "*batch"]:
        """The index of the quantile that a level falls in."""
        share = jax.nn.sigmoid((level_db - self.centre_db) / self.spread_db)
        return jnp.minimum(share * 2**self.bits, 2**self.bits - 1).astype(jnp.int32)


def straight_through(outputs: Array, slope: Array | float = 1.0) -> Array:
    """The sign of the outputs, with the gradient of tanh(slope x outputs)."""
    smooth = jnp.tanh(slope * outputs)
    return jnp.where(outputs > 0, 1.0, -1.0) + (smooth - jax.lax.stop_gradient(smooth))
