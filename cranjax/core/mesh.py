"""Spreads draws over all devices. Every process holds the same host arrays."""

import functools

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree


@functools.cache
def _sharding(*axes: str) -> NamedSharding:
    return NamedSharding(Mesh(np.array(jax.devices()), ("draw",)), PartitionSpec(*axes))


def _place(tree: PyTree, sharding: NamedSharding) -> PyTree:
    if jax.device_count() == 1:
        return jax.device_put(tree)

    def place(leaf: PyTree) -> jax.Array:
        array = np.asarray(leaf)
        return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

    return jax.tree.map(place, tree)


def shard(tree: PyTree) -> PyTree:
    """Splits each array's first axis, whose length must be `divisible`, over the devices."""
    return _place(tree, _sharding("draw"))


def replicate(tree: PyTree) -> PyTree:
    return _place(tree, _sharding())


def gather(tree: PyTree) -> PyTree:
    """The whole of each array, on the host of every process."""

    def fetch(leaf: PyTree) -> np.ndarray:
        if isinstance(leaf, jax.Array) and not leaf.is_fully_addressable:
            return multihost_utils.process_allgather(leaf, tiled=True)
        return np.asarray(leaf)

    return jax.tree.map(fetch, tree)


def divisible(draws: int) -> int:
    """The least number of draws, from `draws` up, that the devices can share equally."""
    return -(-draws // jax.device_count()) * jax.device_count()


def is_writer() -> bool:
    """Whether this is the one process that writes files and prints."""
    return jax.process_index() == 0


def anywhere(flag: bool) -> bool:
    """Whether `flag` is set in any process. All must ask together."""
    return bool(multihost_utils.process_allgather(flag).any()) if jax.process_count() > 1 else flag
