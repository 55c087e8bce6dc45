"""Times jitted calls, leaving out their compilation."""

import collections
import time
from typing import Any

import jax

_COMPILED: set[tuple] = set()  # the functions and argument types seen so far


class Stopwatch:
    """Calls jitted functions and adds their running time to `seconds`, under a name."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = collections.defaultdict(float)

    def __call__(self, name: str, jitted: Any, *args: Any) -> Any:
        leaves, structure = jax.tree.flatten(jax.block_until_ready(args))
        signature = (jitted, jax.enable_x64.value, structure, *map(jax.typeof, leaves))
        if signature not in _COMPILED:
            jitted.lower(*args).compile()  # fills the cache that the call below reads
            _COMPILED.add(signature)
        began = time.perf_counter()
        result = jax.block_until_ready(jitted(*args))
        self.seconds[name] += time.perf_counter() - began
        return result
