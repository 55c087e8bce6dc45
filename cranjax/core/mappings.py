"""Compiled code takes many of a process's memory mappings, and XLA crashes at Linux's limit."""

from pathlib import Path

from cranjax.core import mesh


def is_crowded(share: float = 0.75) -> bool:
    own, most = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
    full = most.exists() and own.read_bytes().count(b"\n") > share * int(most.read_bytes())
    return mesh.anywhere(full)
