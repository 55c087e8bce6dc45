"""Scalar quantisers for the fronthaul, one in each file, and the noise that each adds.

A quantiser acts on one real component of one dimension, scaled to unit variance. Its distortion
is the mean squared error on Gaussian input, which the rates take as added noise.
"""

import dataclasses
import functools
import importlib
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cranjax.fronthaul.scenario import MAX_BITS


@dataclasses.dataclass(frozen=True)
class Quantiser:
    extra_bits: ClassVar[float] = 0.0  # per real component, such as a shared exponent's
    entropy_coded: ClassVar[bool] = False
    in_precoders: ClassVar[bool] = True  # whether downlink beams allow for its noise
    overload: ClassVar[float | None] = None  # deviations past which a dimension is dropped

    bits: Any  # whole ones; `distortion` allows for any fraction
    distortion: Any

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_dataclass(cls)

    @staticmethod
    def design(bits: int) -> tuple[float, float]:
        """Its best step for Gaussian input, and the distortion that this leaves."""
        raise NotImplementedError

    @staticmethod
    def quantise(x: Array, step: Array, bits: Array) -> tuple[Array, Array]:
        """Samples [row, sample] after the quantiser, and the whole numbers that were sent."""
        half = jnp.exp2(bits.astype(x.dtype) - 1)
        levels = jnp.clip(jnp.floor(x / step), -half, half - 1)
        return (levels + 0.5) * step, levels

    def table(self, dtype: Any) -> Array:
        """The steps and the distortions, each indexed by bits - 1. All share its fraction."""
        table = jnp.array([self.design(bits) for bits in range(1, MAX_BITS + 1)], dtype).T
        finer = self.distortion / table[1, self.bits - 1]
        return table * jnp.array([[finer**0.5], [finer]], dtype)


@functools.cache
def named(name: str, bits: float) -> Quantiser:
    kind = getattr(importlib.import_module(f"{__name__}.{name}"), name.capitalize())
    return kind(int(bits), kind.design(bits)[1])
