"""Sets the host's BLAS and allocator for many calls of compiled code, and sets them back after."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

import scipy.linalg  # noqa: F401  (loads the BLAS that JAX calls, so that it can be limited)
import threadpoolctl

# glibc's `mallopt` settings, by number: while memory is kept, and where glibc's own would settle.
_KEEPING = {-1: 2**30, -2: 2**26, -4: 0}  # M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX
_USUAL = {-1: 2**26, -2: 2**17, -4: 2**16, -3: 2**25}  # and M_MMAP_THRESHOLD


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """JAX spreads a batch of small factorisations over the cores itself.

    BLAS threads inside each one only spin, which on a busy machine slows them many times over.
    """
    with threadpoolctl.threadpool_limits(1, "blas"):
        yield


@contextlib.contextmanager
def keeping_memory() -> Iterator[None]:
    """Lets one call's scratch memory serve the next.

    glibc hands any block over 32 MB back to the kernel, and each call then faults in every page.
    """
    _set_allocator(_KEEPING)
    try:
        yield
    finally:
        _set_allocator(_USUAL)


def _set_allocator(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for setting in settings.items():
            ctypes.CDLL(None).mallopt(*setting)
