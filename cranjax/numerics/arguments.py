"""Checks on what users pass to the public maths. Traced values cannot be read, and so pass."""

import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from cranjax.errors import InputError
from cranjax.numerics.devices import on_own_draws
from cranjax.numerics.precision import is_concrete

Given = Array | np.ndarray


def inexact(array: Any) -> Array:
    array = jnp.asarray(array)
    return array.astype(jnp.result_type(array.dtype, jnp.float32))


def each_draw(function: Callable, signature: str, *arrays: Array) -> Array:
    """`jnp.vectorize`, for arguments with any numbers of batch axes."""
    cores = [len(re.findall(r"\w+", core)) for core in re.findall(r"\((.*?)\)", signature)][:-1]
    batch = max(array.ndim - core for array, core in zip(arrays, cores, strict=True))
    arrays = tuple(map(jax.lax.broadcast_to_rank, arrays, (batch + n for n in cores), strict=True))
    each = jnp.vectorize(function, signature=signature)
    if not batch:
        return each(*arrays)
    varying = [i for i, array in enumerate(arrays) if len(array) > 1] or [0]

    def with_others(*own: Array) -> Array:
        return each(*(dict(enumerate(arrays)) | dict(zip(varying, own, strict=True))).values())

    return on_own_draws(with_others)(*(arrays[i] for i in varying))


def positive(name: str, value: Any, or_zero: bool = False) -> Any:
    """A linear quantity, in float64 unless it is traced."""
    if not is_concrete(value):
        return value
    x = np.asarray(value)
    if x.dtype.kind not in "biuf" or not np.all((x >= 0 if or_zero else x > 0) & (x < np.inf)):
        raise InputError(f"{name} must be real, finite and positive; give it linear, and not in dB")
    return x.astype(np.float64)


def check_batches(**shapes: tuple[int, ...]) -> None:
    """Refuses arguments whose batch axes, which are these shapes, do not broadcast together."""
    try:
        np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise InputError(f"the batch axes must broadcast together, but they are {listed}") from None
