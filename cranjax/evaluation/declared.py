"""Designs that a user made elsewhere. Their signalling is what the user declares."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from cranjax.channels.arrays import Opener, describe, open_arrays
from cranjax.core import mesh
from cranjax.core.driver import Cost
from cranjax.core.stopwatch import Stopwatch
from cranjax.evaluation.system import Chunk, Context, Outcome, Runner, System, blank
from cranjax.settings import InputError

Designs = str | os.PathLike | Mapping[str, Any]


def declared_designs(
    designs: Designs, entries: int | None, system: System, context: Context, draws: int
) -> dict[str, Runner]:
    """A scorer for each array in `designs` that has a design's shape."""
    arrays: dict[str, Opener]
    if isinstance(designs, Mapping):
        arrays = {name: np.asarray(array).view for name, array in designs.items()}
    else:
        arrays = open_arrays(designs)
        if Path(designs).suffix.lower() == ".npy":
            arrays = {Path(designs).stem: arrays["h"]}
    shape, like = system.design_shape(context), blank(context).h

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
        if np.iscomplexobj(opener()) and not np.iscomplexobj(like):
            raise InputError(f"the design {name} is complex, but the channels are real")

    def scorer(opener: Opener) -> Runner:
        def run(chunk: Chunk, stopwatch: Stopwatch) -> Outcome:
            given = opener()[chunk.numbers].reshape(-1, *shape)
            dtype = np.result_type(like, np.float64 if chunk.double else np.float32)
            design: jax.Array = mesh.shard(np.asarray(given, dtype))
            unknown: Any = None
            cost = Cost(unknown if entries is None else entries, unknown, unknown)
            return Outcome(design, [system.score(design, chunk.prepared, context)], [cost])

        return Runner(run, {}, "declared")

    return {name: scorer(opener) for name, opener in found.items()}
