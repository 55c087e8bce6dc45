"""Starts JAX for a command: its logging, its compilation cache, and its fellow processes."""

import os
import platform
import sys
from typing import Any

import platformdirs

from cranjax.cli.flags import Own


def start_jax(own: Own) -> None:
    # XLA logs a false alarm about CPU features whenever it loads cached code.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.unraisablehook = _ignore_abandoned_reads
    import jax

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        # Compiled code fits one processor, and a cluster's nodes may share a home folder.
        cache = platformdirs.user_cache_path("cranjax") / platform.node()
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    if own.distributed or own.coordinator:
        jax.distributed.initialize(own.coordinator, own.processes, own.process)


def _ignore_abandoned_reads(unraisable: Any) -> None:
    """Orbax leaves reads running when a checkpoint proves damaged, which has its own message."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)
