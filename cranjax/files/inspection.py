"""Describes a file of channels, so that a user can check its layout and units."""

import math
from collections.abc import Iterator

import numpy as np

from cranjax.core.options import command_line
from cranjax.core.system import Scenario
from cranjax.errors import AmbiguousFile
from cranjax.files.admission import admit
from cranjax.files.arrays import Store
from cranjax.files.channels import ChannelFile
from cranjax.requests import Request

SAMPLED_DROPS = 256


def inspection(path: str, request: Request) -> Iterator[str]:
    """Lines about the file. A fault is raised only after all that can be said before it."""
    store, flags = Store(path), request.flags | {"channels": path} | request.given
    yield "Variables:"
    yield from (f"  {name}  {variable}" for name, variable in store.variables().items())
    try:
        yield from _levels(file := ChannelFile(store, request), request.scenario)
        admit(file, request)
    except AmbiguousFile as doubt:
        for condition, changes in doubt.readings.items():
            yield from (
                f"{condition.capitalize()}:",
                f"  {command_line('evaluate', flags | changes)}",
            )
        raise
    yield from ("To use it:", f"  {command_line('evaluate', flags | {'variable': file.variable})}")


def _levels(file: ChannelFile, scenario: Scenario) -> Iterator[str]:
    yield f"{file}, {file.field}" + (f", in {file.drops} drops." if file.pool is None else ".")
    snr_db, peak_db = 10 * math.log10(scenario.snr), 10 * math.log10(file.survey.peak_power)
    drops = np.unique(np.linspace(0, file.drops - 1, SAMPLED_DROPS).astype(int))
    gains = np.concatenate([file.sample(drop[None] * file.draws_per_drop).gain for drop in drops])
    origin = f"from {file.gain_name}" if file.gain_name else "estimated from |h|^2"
    yield f"Link gains, {origin}, in {len(drops)} drops; SNR per antenna at --snr_db={snr_db:.1f}:"
    if (gains > 0).any():
        levels = np.percentile(10 * np.log10(gains[gains > 0]), [0, 5, 50, 95, 100])
        names = ("weakest", "5th percentile", "median", "95th percentile", "strongest")
        for name, level in zip(names, levels, strict=True):
            yield f"  {name:16} gain {level:7.1f} dB   SNR {level + snr_db:6.1f} dB"
        spread, blocked = levels[-1] - levels[0], (gains == 0).mean()
        yield f"The spread is {spread:.1f} dB, and {blocked:.1%} of links are zero."
    yield f"The peak SNR in the whole file is {peak_db + snr_db:.1f} dB."
