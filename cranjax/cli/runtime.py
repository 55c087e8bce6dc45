"""What a command changes in its own process: logging, the compilation cache, signals and memory."""

import atexit
import contextlib
import ctypes
import gc
import importlib
import os
import platform
import re
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs

from cranjax.cli.flags import Own
from cranjax.errors import InputError

CACHE_BYTES = 2**29

_owned = False


def take_process() -> None:
    """For the installed command. A caller of `run` keeps its process as it was."""
    global _owned
    _owned = True
    gc.set_threshold(200_000)  # imports make objects by the million, and almost no garbage
    atexit.register(gc.freeze)


def start_painter() -> None:
    if _owned and sys.platform == "linux" and (os.process_cpu_count() or 1) > 1:
        importlib.import_module("cranjax.reporting.painter").start()


def start_jax(own: Own) -> None:
    # XLA logs a false alarm about CPU features whenever it loads cached code.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.unraisablehook = _ignore_abandoned_reads
    import jax

    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        # Compiled code fits one processor, and a cluster's nodes may share a home folder.
        cache = platformdirs.user_cache_path("cranjax")
        jax.config.update("jax_compilation_cache_dir", str(cache / platform.node()))
        threading.Thread(target=trim, args=(cache, CACHE_BYTES)).start()
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    if own.distributed or own.coordinator:
        jax.config.update("jax_enable_preemption_service", False)  # which would take SIGTERM
        try:
            jax.distributed.initialize(own.coordinator, own.processes, own.process, **joining(own))
        except ValueError as error:
            raise InputError(f"cannot join the job ({error}); check its flags") from error
    if _owned:
        importlib.import_module("cranjax.core.programs").keep_in(
            jax.config.values["jax_compilation_cache_dir"]
        )


def joining(own: Own) -> dict[str, Any]:
    """JAX would listen on every interface, and choose a GPU by the Slurm task's number."""
    loopback = re.fullmatch(r"(localhost|127(\.\d+){3}|\[::1\]):\d+", own.coordinator or "")
    one_gpu = re.fullmatch(r"[^,]+", os.environ.get("CUDA_VISIBLE_DEVICES", ""))
    return {
        "coordinator_bind_address": loopback and loopback[0],
        "local_device_ids": one_gpu and [0],
    }


def trim(cache: Path, most: int) -> None:
    """Removes the code used longest ago. JAX's own limit would scan the folder at every write."""
    with contextlib.suppress(OSError):  # another command may be doing the same
        files = {file: file.stat() for file in cache.glob("*/*-cache")}
        for file in sorted(files, key=lambda file: -files[file].st_atime):
            if (most := most - files[file].st_size) < 0:
                file.unlink()


def keep_memory() -> None:
    """glibc hands any block over 32 MB back to the kernel, and each step faults it in again."""
    for setting in ((-1, 2**30), (-2, 2**26), (-4, 0)):  # M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).mallopt(*setting)


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Inside this, Ctrl-C and SIGTERM only set the event."""
    stop = threading.Event()
    with contextlib.ExitStack() as undo:
        for number in (signal.SIGTERM, signal.SIGINT):
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield stop


def _ignore_abandoned_reads(unraisable: Any) -> None:
    """Orbax leaves reads running when a checkpoint proves damaged, which has its own message."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)
