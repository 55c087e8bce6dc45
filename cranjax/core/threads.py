"""Keeps BLAS from fighting JAX for the cores."""

import contextlib
from collections.abc import Iterator

import scipy.linalg  # noqa: F401  (loads the BLAS that JAX calls, so that it can be limited)
import threadpoolctl


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """JAX spreads a batch of small factorisations over the cores itself.

    BLAS threads inside each one only spin, which on a busy machine slows them many times over.
    """
    with threadpoolctl.threadpool_limits(1, "blas"):
        yield
