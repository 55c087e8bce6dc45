"""Times programs, leaving out their compilation."""

import collections
import time
from collections.abc import Callable
from typing import Any, Self

import jax

from cranjax.core import mesh
from cranjax.core.programs import Program

SHORT_SECONDS = 0.2  # a first call this short is mostly loading code, and is timed again


class Stopwatch:
    """Calls programs and adds their running time to `seconds`, under a name."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = collections.defaultdict(float)
        self._openings: dict | None = None

    def sharing(self, openings: dict) -> Self:
        """Methods that make the same next call share its result, and each is charged its time."""
        self._openings = openings
        return self

    def __call__(self, name: str, program: Program, *args: Any) -> Any:
        openings, self._openings = self._openings, None
        if openings is None:
            result, seconds = _measured(program, args)
        else:
            leaves, structure = jax.tree.flatten(args)
            if (key := (program, structure, *map(id, leaves))) not in openings:
                openings[key] = _measured(program, args), leaves  # which keep their ids so
            result, seconds = openings[key][0]
        self.seconds[name] += seconds
        return result


def _measured(program: Program, args: tuple) -> tuple[Any, float]:
    call, first = program.ready(*jax.block_until_ready(args))
    result, seconds = _timed(call)
    again = first and mesh.anywhere(seconds < SHORT_SECONDS)  # processes must make the same calls
    return _timed(call) if again else (result, seconds)


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    began = time.perf_counter()
    return jax.block_until_ready(call()), time.perf_counter() - began
