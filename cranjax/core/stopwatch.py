"""Times jitted calls, leaving out their compilation."""

import collections
import time
from typing import Any

import jax

from cranjax.core import mesh
from cranjax.core.mappings import is_crowded

SHORT_SECONDS = 0.2  # a first call this short is mostly loading code, and is timed again

_COMPILED: set[tuple] = set()  # the functions and argument types seen so far


class Stopwatch:
    """Calls jitted functions and adds their running time to `seconds`, under a name."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = collections.defaultdict(float)

    def __call__(self, name: str, jitted: Any, *args: Any) -> Any:
        leaves, structure = jax.tree.flatten(jax.block_until_ready(args))
        signature = (jitted, jax.enable_x64.value, structure, *map(jax.typeof, leaves))
        if first := signature not in _COMPILED:
            make_room()
            jitted.lower(*args).compile()  # fills the cache that the call below reads
            _COMPILED.add(signature)
        result, seconds = _timed(jitted, args)
        if first and mesh.anywhere(seconds < SHORT_SECONDS):  # processes must make the same calls
            result, seconds = _timed(jitted, args)
        self.seconds[name] += seconds
        return result


def make_room(share: float = 0.75) -> None:
    """Drops all compiled code, if it has used that share of the process's mappings."""
    if is_crowded(share):
        jax.clear_caches()
        _COMPILED.clear()


def _timed(jitted: Any, args: tuple) -> tuple[Any, float]:
    began = time.perf_counter()
    return jax.block_until_ready(jitted(*args)), time.perf_counter() - began
