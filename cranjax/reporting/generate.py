"""Writes a scenario's test draws to a file, which `evaluate` reads back to the same result."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from cranjax.channels.source import Simulated, Stream
from cranjax.evaluation.spool import Spool
from cranjax.evaluation.system import draw_shape, system_of
from cranjax.reporting.archives import write_mat, write_npz
from cranjax.reporting.staging import staged
from cranjax.settings.limits import MAX_LOADED_BYTES
from cranjax.settings.options import InputError
from cranjax.settings.runs import DEFAULT_DRAWS, DrawSettings

CHUNK_ENTRIES = 2**21


def generate(
    scenario: Any, settings: DrawSettings, out: str | os.PathLike, overwrite: bool = False
) -> tuple[int, ...]:
    """Writes `h` and `gain` in physical units and the native layout, and returns h's shape."""
    out, draws, shape = Path(out), settings.draws or DEFAULT_DRAWS, draw_shape(scenario)
    write = {".npz": write_npz, ".mat": write_mat}.get(out.suffix.lower())
    if write is None:
        raise InputError(f"--out={out} must end in .npz or .mat, which hold both h and gain")
    if draws > (most := MAX_LOADED_BYTES // (12 * math.prod(shape))):
        raise InputError(f"--draws={draws} would be too large to read back; use {most} or fewer")
    source = Simulated(system_of(scenario).sample, scenario, Stream.TEST.key(settings.seed))
    size = min(draws, max(1, CHUNK_ENTRIES // math.prod(shape)))
    with staged(out.parent, [out.name], overwrite) as folder:
        h, gain = Spool(), Spool()
        for first in range(0, draws, size):
            chunk = source.read(np.arange(first, first + size))
            h.append(chunk.h[: draws - first])
            gain.append(chunk.gain[: draws - first])
        write(folder / out.name, {"h": h.finish(), "gain": gain.finish()})
    return (draws, *shape)
