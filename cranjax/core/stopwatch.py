"""Times programs, leaving out their compilation."""

import collections
import time
from collections.abc import Callable
from typing import Any

import jax

from cranjax.core import mesh
from cranjax.core.programs import Program

SHORT_SECONDS = 0.2  # a first call this short is mostly loading code, and is timed again


class Stopwatch:
    """Calls programs and adds their running time to `seconds`, under a name."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = collections.defaultdict(float)

    def __call__(self, name: str, program: Program, *args: Any) -> Any:
        call, first = program.ready(*jax.block_until_ready(args))
        result, seconds = _timed(call)
        if first and mesh.anywhere(seconds < SHORT_SECONDS):  # processes must make the same calls
            result, seconds = _timed(call)
        self.seconds[name] += seconds
        return result


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return jax.block_until_ready(call()), time.perf_counter() - began
