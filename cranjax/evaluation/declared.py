"""Designs that a user made elsewhere. Their signalling is what the user declares."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from cranjax.core.algorithm import Algorithm
from cranjax.core.driver import EXACT_BITS, Ledger, Traffic
from cranjax.core.problem import Outcome, Problem, Record
from cranjax.errors import InputError
from cranjax.evaluation.chunks import Chunk
from cranjax.files.arrays import Store, describe


class Declared(Algorithm):
    signalling = "declared"
    openers: dict[str, Callable[[], np.ndarray]]  # by the suffix of their name
    entries: int | None

    def outcome(self, chunk: Chunk, record: Record) -> Outcome:
        problem, entries = chunk.drops.problem, self.entries or 0
        parts = 1 + (problem.field == "complex")
        dtype = f"{'fc'[parts - 1]}{parts * (8 if chunk.drops.double else 4)}"
        designs = {
            suffix: opener()[chunk.numbers].reshape(-1, *_shape(problem, suffix)).astype(dtype)
            for suffix, opener in self.openers.items()
        }
        ledger = Ledger(Traffic(entries, entries * parts * EXACT_BITS))
        return Outcome([problem.score(designs, chunk.drops, ledger, record)], [ledger])


def _shape(problem: Problem, suffix: str) -> tuple[int, ...]:
    """Of one draw's designs, or of the effective channels that their beams were made from."""
    *leading, last = problem.design_shape
    return *problem.scenario.grid, *leading, problem.shape[-1] if suffix else last


def declared_designs(
    designs: Any, entries: int | None, problem: Problem, draws: int
) -> dict[str, Declared]:
    """One for each array in a file or a dict that has a design's shape."""
    store = Store(designs)
    arrays = {name: variable for name, variable in store.variables().items() if variable.load}

    def fits(name: str, array: Any) -> bool:
        shape = _shape(problem, ".f" * is_f(name))
        padded = array.shape + (1,) * (1 + len(shape) - len(array.shape))  # as MATLAB drops them
        return padded[1:] == shape and padded[0] >= draws

    def is_f(name: str) -> bool:
        return name[-2:] in (".f", "_f") and name[:-2] in arrays and bool(problem.scenario.grid)

    found = {name: store.opener(name) for name, variable in arrays.items() if fits(name, variable)}
    misfits = {name: v for name, v in arrays.items() if name not in found and len(v.shape) > 2}
    if misfits or not found:
        raise InputError(
            f"--designs holds {describe(misfits or arrays)}, but a design for these channels has "
            f"shape {[draws, *_shape(problem, '')]}"
        )
    for name, opener in found.items():
        if np.iscomplexobj(opener()) and problem.field == "real":
            raise InputError(f"the design {name} is complex, but the channels are real")
    if isinstance(designs, str | os.PathLike) and Path(designs).suffix.lower() == ".npy":
        found = {Path(designs).stem: found["h"]}
    beams = {name[:-2]: {".f": found.pop(name)} for name in list(found) if is_f(name)}
    return {
        name: Declared(openers={"": opener} | beams.get(name, {}), entries=entries)
        for name, opener in found.items()
    }
