"""Chooses between float32 and float64.

Compiled code cannot change its precision, so the rate kernels give NaN for a draw that they cannot
resolve. Whoever holds concrete arrays avoids that, from the channels' strength or by a second try.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from cranjax.errors import InputError


@contextlib.contextmanager
def precision(double: bool) -> Iterator[None]:
    """Inside this, JAX computes in float64 or in float32."""
    device = jax.local_devices(backend="cpu")[0] if on_host(double) else None
    with jax.enable_x64(double), jax.default_device(device):
        yield


def on_host(double: bool) -> bool:
    return double and jax.default_backend() == "tpu"  # which has no float64


def is_concrete(*trees: PyTree) -> bool:
    """Whether their values can be read, which under `jit`, `vmap` or `grad` they cannot."""
    return not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def in_float64(function: Callable[..., Array], *arrays: Any) -> Array:
    """`function` of concrete arrays, computed in float64 and returned in the usual precision."""
    wide = (
        x if x.dtype.kind in "bi" else x.astype(np.result_type(x, np.float64))
        for x in map(np.asarray, arrays)
    )
    with precision(True):
        result = np.asarray(function(*wide))
    if not np.isfinite(result).all():
        raise InputError(
            "the channels are not finite, or too far above the noise for float64 to resolve; "
            "check them, and that snr is linear and not in dB"
        )
    return jnp.asarray(result)


def resolved(function: Callable[..., Array], *arrays: Any) -> Array:
    """`function` of these arrays, and again in float64 if the result is seen not to be finite."""
    result = function(*arrays)
    suspect = is_concrete(result) and not np.isfinite(np.asarray(result)).all()
    return in_float64(function, *arrays) if suspect else result
