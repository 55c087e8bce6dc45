"""Refuses a batch that cannot fit, since a failed allocation inside XLA aborts the process."""

import contextlib
from pathlib import Path

import jax
import psutil

from cranjax.errors import InputError


def check(needed: float, on_host: bool = False) -> None:
    """`needed` is in bytes, on the host or on each device."""
    process, limits = psutil.Process(), [psutil.virtual_memory().total]
    with contextlib.suppress(OSError, ValueError):  # a container's, where it has one
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if hasattr(process, "rlimit"):
        used = {
            psutil.RLIMIT_AS: process.memory_info().vms,
            psutil.RLIMIT_DATA: process.memory_info().data,
        }
        limits += [
            cap - held for kind, held in used.items() if (cap := process.rlimit(kind)[0]) >= 0
        ]
    device = {} if on_host else jax.local_devices()[0].memory_stats() or {}
    if needed > (room := device.get("bytes_limit", min(limits))):
        raise InputError(
            f"training would need {needed / 1e9:.1f} GB, but has {room / 1e9:.1f} GB; "
            "use a smaller --batch_size or --validation_draws"
        )
