"""Admits a user's channels to a run, unless their units or axes would make it meaningless."""

import math
from typing import Any

import numpy as np

from cranjax.core.limits import MAX_SNR_DB, MIN_SNR_DB
from cranjax.core.problem import Problem
from cranjax.core.system import Scenario
from cranjax.errors import InputError
from cranjax.files.arrays import Store
from cranjax.files.channels import ChannelFile, reading
from cranjax.requests import Request

SAMPLED_DROPS = 16
POOL_HINT = 200  # users, past which a file that is too large is likely a pool of positions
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


def open_file(channels: Any, request: Request) -> ChannelFile:
    """`channels` may be a file that is already open, which many runs then survey only once."""
    if isinstance(channels, ChannelFile):
        return (
            channels
            if channels.reading == reading(request)
            else ChannelFile(channels.store, request)
        )
    return ChannelFile(Store(channels), request)


def admit(file: ChannelFile, request: Request) -> Problem:
    if request.given.get("field", file.field) != file.field:
        raise InputError(f"{file.name} is {file.field}, and a file sets the field; drop --field")
    if file.settings.estimate:
        pilots = request.given.keys() & {"pilot_snr_db", "pilot_power_dbm"}
        if pilots or "pilot_snr_db" not in request.scenario.fields():
            raise InputError(
                "--estimate needs a C-RAN scenario, and takes the place of --pilot_snr_db"
            )
        request.scenario = request.scenario.replace(pilot_snr_db=None)
    for name, size in zip(("slots", "bands"), file.grid, strict=True) if file.on_grid else ():
        if int(request.given.get(name, size)) != size:
            raise InputError(f"{file}, and a file sets its {name}; drop --{name}")
        request.scenario = request.scenario.replace(**{name: size})
    try:
        request.fit(file.shape, file.name)
    except InputError as error:
        many = "limit" in str(error) and file.sizes["user"] > POOL_HINT
        raise InputError(f"{error}{', or draw groups of N with --users=N' * many}") from None
    numbers = np.arange(min(file.drops, SAMPLED_DROPS)) * file.draws_per_drop
    _check_units(file, numbers, request.scenario)
    if file.gain_name:
        _check_gain(file, numbers)
    if request.file.layout == "native":  # a user who names the axes is believed
        _check_axes(file, numbers)
    return request.system.problem(request.scenario, file.shape, file.field)


def _check_units(file: ChannelFile, numbers: np.ndarray, scenario: Scenario) -> None:
    snr_db, peak_db = 10 * math.log10(scenario.snr), 10 * math.log10(file.survey.peak_power)
    typical = np.median(file.measured_gains(numbers))
    lossless = peak_db > -LEAST_PEAK_LOSS_DB or typical > 10 ** (-LEAST_MEDIAN_LOSS_DB / 10)
    if MIN_SNR_DB <= peak_db + snr_db <= MAX_SNR_DB and not (lossless and scenario.snr_db is None):
        return
    cause = "lack path loss" if peak_db + snr_db > 0 else "be powers instead of amplitudes"
    raise InputError(
        f"the strongest link in {file.name} is {peak_db + snr_db:+.0f} dB over the noise at "
        f"--snr_db={snr_db:.1f}, which is not plausible; its channels may {cause}, or be in other "
        "units; set --snr_db to the transmit power over the noise in those units, such as 20 for "
        "100 mW where h is divided by the noise's amplitude"
    )


def _check_gain(file: ChannelFile, numbers: np.ndarray) -> None:
    measured, given = file.measured_gains(numbers), file.sample(numbers).gain
    ratio = np.median(given[measured > 0] / measured[measured > 0]) if measured.any() else 1
    if not abs(10 * math.log10(max(ratio, 1e-300))) <= GAIN_MISMATCH_DB:
        raise InputError(
            f"{file.gain_name} in {file.name} is typically {ratio:.3g} times the mean of "
            "|h|^2; give it as a linear power in the units of h, or in dB with --gain_db"
        )


def _check_axes(file: ChannelFile, numbers: np.ndarray) -> None:
    """Path loss varies over users, and hardly over one array's antennas."""
    h = file.sample(numbers).h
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
