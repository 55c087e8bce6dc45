"""Writes a scenario's test draws to a file, which `evaluate` reads back to the same result."""

import math
import os
import tempfile
from pathlib import Path

import numpy as np

from cranjax.core.limits import MAX_LOADED_BYTES
from cranjax.core.source import Stream
from cranjax.errors import InputError
from cranjax.evaluation.chunks import chunk_size
from cranjax.evaluation.spool import Spool
from cranjax.files.outputs import writable
from cranjax.reporting.archives import write_mat, write_npz
from cranjax.requests import Request


def generate(request: Request, out: str | os.PathLike, overwrite: bool = False) -> tuple[int, ...]:
    """Writes `h` and `gain` in physical units and the native layout, and returns h's shape."""
    out = Path(out)
    draws = request.draws.draws or request.scenario.default_draws
    shape = request.scenario.shape
    grid = request.scenario.grid
    writable(out.parent)
    write = {".npz": write_npz, ".mat": write_mat}.get(out.suffix.lower())
    if write is None:
        raise InputError(f"--out={out} must end in .npz or .mat, which hold both h and gain")
    if draws > (most := MAX_LOADED_BYTES // (12 * math.prod(grid + shape))):
        raise InputError(f"--draws={draws} would be too large to read back; use {most} or fewer")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists; choose another --out, or add --overwrite")
    problem = request.system.problem(request.scenario)
    source = problem.source(Stream.TEST.key(request.draws.seed))
    h, gain, size = Spool(grid), Spool(), chunk_size(problem, draws)
    for first in range(0, draws, size):
        chunk = source(np.arange(first, first + size))
        for part in chunk.h if grid else [chunk.h]:
            h.append(part.reshape(-1, *shape), draws - first)
        gain.append(chunk.gain, draws - first)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cranjax-", dir=out.parent) as scratch:
        write(Path(scratch, out.name), {"h": h.finish(), "gain": gain.finish()})
        Path(scratch, out.name).replace(out)
    return (draws, *grid, *shape)
