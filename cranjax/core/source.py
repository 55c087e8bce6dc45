"""Numbered draws of channels, read a few at a time, and their passage into units of the noise."""

import enum
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Key, PRNGKeyArray

Keys = Key[Array, " draw"]


class Channels(NamedTuple):
    """Draws of a network's channels. `h` is [draw, rrh, antenna, user] in a C-RAN."""

    h: Any
    gain: Any  # the mean of |h|^2 on each link: `h`'s axes without the antennas


class Estimated(NamedTuple):
    """Channels that come with the network's own estimate of them."""

    h: Any
    gain: Any
    estimate: Any


class Directional(NamedTuple):
    """Channels whose links' directions are known, and with them their antennas' correlation."""

    h: Any
    gain: Any
    angles: Any  # [draw, 2, rrh, user]: bearings and elevations


def over_h(function: Callable, channels: Any) -> Any:
    """With `function` applied to the channels, and to their estimate if they have one."""
    arrays = channels._asdict().items()
    return channels._replace(**{k: function(x) for k, x in arrays if k in ("h", "estimate")})


class Stream(enum.IntEnum):
    """Uses of one seed that must not share random numbers."""

    TEST = 0
    TRAINING = 1
    VALIDATION = 2
    WEIGHTS = 3
    NOISE = 4

    def key(self, seed: int) -> PRNGKeyArray:
        return jax.random.fold_in(jax.random.key(seed), self.value)


def draw_keys(key: PRNGKeyArray, numbers: np.ndarray | Sequence[int]) -> Keys:
    """One key per draw, from its number alone, so that chunking changes no draw."""
    return jax.vmap(jax.random.fold_in, (None, 0))(key, np.asarray(numbers, np.uint32))


@jax.tree_util.register_pytree_node_class
class Slots(Sequence):
    """One item for each slot, made when it is read, and cached if there are at most `kept`."""

    def __init__(self, make: Callable[[int], Any], count: int, kept: int = 0) -> None:
        self._make, self._count = functools.lru_cache(count if count <= kept else 0)(make), count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, slot: Any) -> Any:
        return self._make(range(self._count)[slot])

    def tree_flatten(self) -> tuple[list, None]:
        return list(self), None

    @classmethod
    def tree_unflatten(cls, _: None, items: Sequence) -> "Slots":
        return cls(items.__getitem__, len(items))


# Numbered draws in physical units, on the host. A grid's `h` is `Slots` of [draw, band, ...].
Source = Callable[[Int[np.ndarray, " draw"]], Channels]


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
