"""Numbered draws of channels, read a few at a time, and their passage into units of the noise."""

import dataclasses
import enum
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray


class Channels(NamedTuple):
    """Draws of a network's channels. `h` is [draw, rrh, antenna, user] in a C-RAN."""

    h: Any
    gain: Any  # the mean of |h|^2 on each link: `h`'s axes without the antennas


class Stream(enum.IntEnum):
    """Uses of one seed that must not share random numbers."""

    TEST = 0
    TRAINING = 1
    VALIDATION = 2
    WEIGHTS = 3
    NOISE = 4

    def key(self, seed: int) -> PRNGKeyArray:
        return jax.random.fold_in(jax.random.key(seed), self.value)


def draw_keys(key: PRNGKeyArray, numbers: Int[Array | np.ndarray, " draw"]) -> PRNGKeyArray:
    """One key per draw, from its number alone, so that chunking changes no draw."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.asarray(numbers, jnp.uint32))


class Source(Protocol):
    """Draws in physical units. Draws of one drop share their users' positions."""

    @property
    def draws(self) -> int: ...

    @property
    def draws_per_drop(self) -> int: ...

    def read(self, numbers: Int[np.ndarray, " draw"]) -> Channels: ...


@dataclasses.dataclass(frozen=True)
class Simulated:
    """Independent draws from `sample(keys, scenario)`, which takes one key per draw."""

    sample: Callable[[PRNGKeyArray, Any], Channels]
    scenario: Any
    key: PRNGKeyArray
    draws: int = 2**32
    draws_per_drop: int = 1

    def read(self, numbers: Int[np.ndarray, " draw"]) -> Channels:
        with jax.enable_x64(False):  # random numbers differ between precisions
            return jax.device_get(self.sample(draw_keys(self.key, numbers), self.scenario))


def in_noise_units(channels: Channels, snr: float | np.ndarray, double: bool = False) -> Channels:
    """Channels at unit transmit and noise power. The product is formed in float64, on the host."""
    real = np.float64 if double else np.float32
    h, gain = np.asarray(channels.h), np.asarray(channels.gain)
    kind = np.result_type(real, np.complex64) if np.iscomplexobj(h) else real

    def times(array: np.ndarray, factor: np.ndarray, dtype: Any) -> np.ndarray:
        factor = factor.reshape(-1, *[1] * (array.ndim - 1))  # one snr, or one per draw
        return np.multiply(array, factor, out=np.empty(array.shape, dtype), casting="same_kind")

    snr = np.asarray(snr, np.float64)
    return Channels(times(h, np.sqrt(snr), kind), times(gain, snr, real))


def gaussian(key: PRNGKeyArray, shape: tuple[int, ...], dtype: Any) -> Array:
    """Unit-variance Gaussian entries, real or circular, and the same in either precision."""
    if not jnp.issubdtype(dtype, jnp.complexfloating):
        return _shaped(jax.random.normal, key, shape).astype(dtype)
    return jax.lax.complex(*_shaped(jax.random.normal, key, (2, *shape)) / 2**0.5).astype(dtype)


def uniform(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    """float32 entries from 0 to 1."""
    return _shaped(jax.random.uniform, key, shape)


def _shaped(sampler: Callable, key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    """On a CPU, drawing along one axis compiles several times faster."""
    return sampler(key, (math.prod(shape),), jnp.float32).reshape(shape)
