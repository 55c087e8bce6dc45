"""Admits a user's channels to a run, unless their units or axes would make it meaningless."""

import math
from typing import Any

import numpy as np

from cranjax.core.limits import MAX_SNR_DB, MIN_SNR_DB
from cranjax.core.problem import Problem
from cranjax.core.system import Scenario
from cranjax.errors import InputError
from cranjax.files.arrays import open_arrays
from cranjax.files.channels import ChannelFile
from cranjax.requests import Request

SAMPLED_DROPS = 16
# Real links lose more than this, at their strongest and typically.
LEAST_PEAK_LOSS_DB, LEAST_MEDIAN_LOSS_DB = 10, 30
GAIN_MISMATCH_DB = 10  # between `gain` and |h|^2 on the median link, past which units must differ
FADING_VARIANCE = {"complex": 31.0, "real": 93.0}  # of a Rayleigh-faded entry's power, in dB^2


def open_problem(channels: Any, request: Request) -> tuple[Problem, ChannelFile | None]:
    """A request's scenario at the sizes of its channels, and their checked file if there is one."""
    if channels is None:
        return request.system.problem(request.scenario), None
    file = open_file(channels, request)
    return admit(file, request), file


def open_file(channels: Any, request: Request, arrays: dict | None = None) -> ChannelFile:
    """`channels` may be a file that is already open, which many runs then survey only once."""
    antennas = request.scenario.parse(request.given).get("antennas")
    if isinstance(channels, ChannelFile):
        if channels.reading == (request.file, antennas):
            return channels
        channels, arrays = channels.given, channels.arrays
    return ChannelFile(
        channels, arrays or open_arrays(channels), request.system, request.file, antennas
    )


def admit(file: ChannelFile, request: Request) -> Problem:
    if request.given.get("field", file.field) != file.field:
        raise InputError(f"{file.name} is {file.field}, and a file sets the field; drop --field")
    request.scenario.check(file.shape, file.name)
    drops = np.arange(min(file.drops, SAMPLED_DROPS))
    _check_units(file, drops, request.scenario)
    if not file.gain_is_estimated:
        _check_gain(file, drops)
    if request.file.layout == "native":  # a user who names the axes is believed
        _check_axes(file, drops)
    return request.system.problem(request.scenario, file.shape, file.field)


def _check_units(file: ChannelFile, drops: np.ndarray, scenario: Scenario) -> None:
    snr_db, peak_db = 10 * math.log10(scenario.snr), 10 * math.log10(file.survey.peak_power)
    typical = np.median(file.measured_gains(drops))
    lossless = peak_db > -LEAST_PEAK_LOSS_DB or typical > 10 ** (-LEAST_MEDIAN_LOSS_DB / 10)
    if MIN_SNR_DB <= peak_db + snr_db <= MAX_SNR_DB and not (lossless and scenario.snr_db is None):
        return
    cause = "lack path loss" if peak_db + snr_db > 0 else "be powers instead of amplitudes"
    raise InputError(
        f"the strongest link in {file.name} is {peak_db + snr_db:+.0f} dB over the noise at "
        f"--snr_db={snr_db:.1f}, which is not plausible; its channels may {cause}, or be in other "
        "units, so set --snr_db to match (0 if they are already divided by the noise)"
    )


def _check_gain(file: ChannelFile, drops: np.ndarray) -> None:
    measured, given = file.measured_gains(drops), file.gains(drops)
    ratio = np.median(given[measured > 0] / measured[measured > 0]) if measured.any() else 1
    if not abs(10 * math.log10(max(ratio, 1e-300))) <= GAIN_MISMATCH_DB:
        raise InputError(
            f"gain in {file.name} is typically {ratio:.3g} times the mean of |h|^2; give it as a "
            "linear power in the units of h, or leave it out to have it estimated"
        )


def _check_axes(file: ChannelFile, drops: np.ndarray) -> None:
    """Path loss varies over users, and hardly over one array's antennas."""
    h = file.read(drops * file.draws_per_drop).h
    axes = [1 + file.system.axes.index(name) for name in (file.system.antenna_axes[-1], "user")]
    if h.size < 2000 or min(h.shape[axis] for axis in axes) < 4:  # too few to tell
        return
    levels = 20 * np.ma.log10(abs(h))
    antennas, users = (levels.var(axis, ddof=1).mean() for axis in axes)
    if users < 1.3 * FADING_VARIANCE[file.field] and antennas > users + 25:
        raise InputError(
            f"{file}, but its power varies over antennas and not over users, so the axes look "
            f"out of order; name them, as in --layout='{file.pattern}'"
        )
