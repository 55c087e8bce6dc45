"""Designs that a user made elsewhere. Their signalling is what the user declares."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from cranjax.core import mesh
from cranjax.core.algorithm import Algorithm
from cranjax.core.driver import EXACT_BITS, Ledger, Traffic
from cranjax.core.problem import Outcome, Problem
from cranjax.errors import InputError
from cranjax.evaluation.chunks import Chunk
from cranjax.files.arrays import Opener, describe, open_arrays


class Declared(Algorithm):
    signalling = "declared"
    opener: Opener
    entries: int | None

    def outcome(self, chunk: Chunk) -> Outcome:
        problem, (blocks,) = chunk.drops.problem, chunk.drops.slots
        parts, entries = 1 + (problem.field == "complex"), self.entries or 0
        dtype = f"{'fc'[parts - 1]}{parts * (8 if chunk.drops.double else 4)}"
        design = mesh.shard(
            self.opener()[chunk.numbers].reshape(-1, *problem.design_shape).astype(dtype)
        )
        ledger = Ledger(Traffic(entries, entries * parts * EXACT_BITS))
        return Outcome(design, [problem.score(design, blocks, ledger)], [ledger])


def declared_designs(
    designs: Any, entries: int | None, problem: Problem, draws: int
) -> dict[str, Declared]:
    """One for each array in a file or a dict that has a design's shape."""
    arrays, shape = open_arrays(designs), problem.design_shape
    if isinstance(designs, str | os.PathLike) and Path(designs).suffix.lower() == ".npy":
        arrays = {Path(designs).stem: arrays["h"]}

    def fits(array: np.ndarray) -> bool:
        padded = array.shape + (1,) * (1 + len(shape) - array.ndim)  # as MATLAB drops them
        return padded[1:] == shape and len(array) >= draws

    found = {name: opener for name, opener in arrays.items() if fits(opener())}
    misfits = {n: opener for n, opener in arrays.items() if n not in found and opener().ndim > 2}
    if misfits or not found:
        raise InputError(
            f"--designs holds {describe(misfits or arrays)}, but a design for these channels has "
            f"shape {[draws, *shape]}"
        )
    for name, opener in found.items():
        if np.iscomplexobj(opener()) and problem.field == "real":
            raise InputError(f"the design {name} is complex, but the channels are real")
    return {name: Declared(opener=opener, entries=entries) for name, opener in found.items()}
