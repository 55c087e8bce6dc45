"""Describes a file of channels, so that a user can check its layout and units."""

import math
import os
from collections.abc import Iterator

import numpy as np

from cranjax.files.admission import admit, open_file
from cranjax.files.arrays import open_arrays
from cranjax.requests import Request

SAMPLED_DROPS = 256


def inspection(path: str | os.PathLike, request: Request) -> Iterator[str]:
    """Lines about the file. A fault is raised only after all that can be said before it."""
    arrays = open_arrays(path)
    yield "Arrays:"
    for name, opener in arrays.items():
        yield f"  {name}  {list(opener().shape)}  {opener().dtype.name}"
    scenario = request.scenario
    file = open_file(path, request, arrays)
    yield f"{file}, {file.field}, in {file.drops} drops."

    snr_db, peak_db = 10 * math.log10(scenario.snr), 10 * math.log10(file.survey.peak_power)
    drops = np.unique(np.linspace(0, file.drops - 1, SAMPLED_DROPS).astype(int))
    gains = np.concatenate([file.gains(drop[None]) for drop in drops])
    origin = "estimated from |h|^2" if file.gain_is_estimated else "from the array gain"
    yield f"Link gains, {origin}, in {len(drops)} drops; SNR per antenna at --snr_db={snr_db:.1f}:"
    if (gains > 0).any():
        levels = np.percentile(10 * np.log10(gains[gains > 0]), [0, 5, 50, 95, 100])
        names = ("weakest", "5th percentile", "median", "95th percentile", "strongest")
        for name, level in zip(names, levels, strict=True):
            yield f"  {name:16} gain {level:7.1f} dB   SNR {level + snr_db:6.1f} dB"
        spread, blocked = levels[-1] - levels[0], (gains == 0).mean()
        yield f"The spread is {spread:.1f} dB, and {blocked:.1%} of links are zero."
    yield f"The peak SNR in the whole file is {peak_db + snr_db:.1f} dB."
    admit(file, request)
    yield "`cranjax evaluate` accepts this file with these flags."
