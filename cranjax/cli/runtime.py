"""Starts JAX for a command: its logging, its compilation cache, and its fellow processes."""

import os
import platform

import platformdirs

from cranjax.cli.flags import Own


def start_jax(own: Own) -> None:
    # XLA logs a false alarm about CPU features whenever it loads cached code.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import jax

    if jax.config.jax_compilation_cache_dir is None:
        # Compiled code fits one processor, and a cluster's nodes may share a home folder.
        cache = platformdirs.user_cache_path("cranjax") / platform.node()
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    if own.distributed or own.coordinator:
        jax.distributed.initialize(own.coordinator, own.processes, own.process)
