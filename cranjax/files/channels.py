"""Users' own channels, from a file or an array: checked once, then read a chunk at a time."""

import functools
import hashlib
import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from cranjax.core.limits import MAX_DRAW_ENTRIES, MAX_DRAWS
from cranjax.core.settings import FileSettings
from cranjax.core.source import Channels
from cranjax.core.system import System
from cranjax.errors import InputError
from cranjax.files.arrays import Opener, describe
from cranjax.files.axes import DRAW_AXES, arrange, pattern_of, without

SCAN_ENTRIES = 2**22  # read at a time while checking


class Survey(NamedTuple):
    peak_power: float  # the largest mean of |h|^2 over one link's antennas
    digest: str  # tells these channels from any others
    drop_powers: np.ndarray  # each link's mean over a drop; empty if a drop is one draw


class ChannelFile:
    """The draws in a file, a `Channels` pair or a bare array.

    Without a `gain` array, gains are the mean of |h|^2 over the antennas and the drop.
    """

    def __init__(
        self,
        given: Any,
        arrays: dict[str, Opener],
        system: System,
        settings: FileSettings,
        antennas: int | None,
    ) -> None:
        self.given, self.system, self.reading = given, system, (settings, antennas)
        self.pattern, self.arrays = pattern_of(settings.layout, system), arrays
        self.name = Path(given).name if isinstance(given, str | os.PathLike) else "the channels"
        self.variable = self._choose(settings.variable)
        self._split = {} if antennas is None else {system.antenna_axes[-1]: antennas}
        h = self._h()
        self.field = "complex" if np.iscomplexobj(h) else "real"
        self.drops, self.draws_per_drop = len(h), math.prod(h.shape[1:3])
        self.draws, self.shape = self.drops * self.draws_per_drop, h.shape[3:]
        self.sizes = dict(zip(system.axes, self.shape, strict=True))
        self.antenna_axes = tuple(
            system.axes.index(name) - len(self.shape) for name in system.antenna_axes
        )
        self.gain_is_estimated = "gain" not in self.arrays or self.variable == "gain"
        if h.size == 0:
            raise InputError(f"{self._owner} is empty")
        if self.draws > MAX_DRAWS or math.prod(self.shape) > MAX_DRAW_ENTRIES:
            limits = f"{MAX_DRAWS:,} draws of {MAX_DRAW_ENTRIES:,} entries"
            raise InputError(f"{self}, but the limit is {limits}; check --layout")
        if antennas not in (None, self.sizes[system.antenna_axes[-1]]):
            raise InputError(f"--antennas={antennas}, but {self}; check --layout")

    def __str__(self) -> str:
        sizes = ", ".join(f"{name} {size}" for name, size in self.sizes.items())
        return f"{self.name} read as '{self.pattern}' has {self.draws} draws of {sizes}"

    def read(self, numbers: Int[np.ndarray, " draw"]) -> Channels:
        return Channels(self._draws(numbers), self.gains(numbers // self.draws_per_drop))

    def gains(self, drops: Int[np.ndarray, " drop"]) -> np.ndarray:
        """Each link's gain. It is 0 where `h` is, whatever a `gain` array says."""
        measured = self.measured_gains(drops)
        return measured if self.gain_is_estimated else self._gain()[drops] * (measured > 0)

    def measured_gains(self, drops: Int[np.ndarray, " drop"]) -> np.ndarray:
        if self.draws_per_drop > 1:
            return self.survey.drop_powers[drops]
        return _power(self._draws(drops), self.antenna_axes)

    @functools.cached_property
    def survey(self) -> Survey:
        """One pass over the file, which also refuses bad values."""
        peak, digest = 0.0, hashlib.sha1()
        drop_powers = np.zeros((self.drops * (self.draws_per_drop > 1), *self._links))
        step = max(1, SCAN_ENTRIES // math.prod(self.shape))
        for first in range(0, self.draws, step):
            numbers = np.arange(first, min(first + step, self.draws))
            h, drops = np.ascontiguousarray(self._draws(numbers)), numbers // self.draws_per_drop
            self._refuse(~np.isfinite(h), numbers, self.variable, "NaN or infinite")
            if not self.gain_is_estimated:
                gain = self._gain()[drops]
                self._refuse(~np.isfinite(gain), numbers, "gain", "NaN or infinite")
                self._refuse(gain < 0, numbers, "gain", "negative (it must be linear, not dB)")
            power = _power(h, self.antenna_axes)
            if self.draws_per_drop > 1:
                np.add.at(drop_powers, drops, power / self.draws_per_drop)
            peak = max(peak, float(power.max()))
            digest.update(h.data)
        if peak == 0:
            raise InputError(f"{self._owner} is all zeros; check --variable, and how it was saved")
        return Survey(min(peak, 1e300), digest.hexdigest()[:16], drop_powers)

    def _refuse(self, bad: np.ndarray, numbers: np.ndarray, variable: str, fault: str) -> None:
        if bad.any():
            draw, *within = np.unravel_index(bad.argmax(), bad.shape)
            index = (*np.unravel_index(numbers[draw], self._h().shape[:3]), *within)
            names = (*DRAW_AXES, *(self._gain_axes[1:] if variable == "gain" else self.system.axes))
            named = [f"{n} {i}" for n, i in zip(names, index, strict=True) if n in self.pattern]
            raise InputError(
                f"{variable} in {self.name} is {fault} at {', '.join(named)} (counting from 0); "
                "mend or remove such entries"
            )

    def _draws(self, numbers: Int[np.ndarray, " draw"]) -> np.ndarray:
        h = self._h()
        return _numbers(h[np.unravel_index(numbers, h.shape[:3])])

    @property
    def _links(self) -> tuple[int, ...]:
        return tuple(self.sizes[name] for name in self._gain_axes[1:])

    @property
    def _owner(self) -> str:
        return f"{self.variable} in {self.name}"

    @property
    def _gain_axes(self) -> tuple[str, ...]:
        return (
            "draw",
            *(name for name in self.system.axes if name not in self.system.antenna_axes),
        )

    def _choose(self, variable: str | None) -> str:
        if variable is None:  # MATLAB users save sizes and powers beside their channels
            large = [name for name, opener in self.arrays.items() if opener().size > 1]
            found = [name for name in large or self.arrays if name != "gain"]
            variable = "h" if "h" in self.arrays else found[0] if len(found) == 1 else None
        if variable not in self.arrays:
            lacks = "several arrays" if variable is None else f"no array '{variable}'"
            raise InputError(
                f"{self.name} has {lacks}; choose with --variable from {describe(self.arrays)}"
            )
        return variable

    def _h(self) -> np.ndarray:
        """[drop, symbol, subcarrier, *shape], not yet read."""
        wanted = (*DRAW_AXES, *self.system.axes)
        return arrange(
            self.arrays[self.variable](), self.pattern, wanted, self._owner, **self._split
        )

    def _gain(self) -> np.ndarray:
        """[drop, *links]. The file's has the layout's other axes, with or without the draws."""
        gain, owner = self.arrays["gain"](), f"gain in {self.name}"
        links = self._links
        dropped = (*self.system.antenna_axes, *DRAW_AXES[1:], "1")
        pattern = without(self.pattern, dropped)
        if gain.size == math.prod(links) and gain.ndim == len(links):
            pattern = pattern if self.drops == 1 and 1 in links else without(pattern, ("draw",))
        gain = arrange(gain, pattern, self._gain_axes, owner)
        if np.iscomplexobj(gain) or gain.shape not in ((1, *links), (self.drops, *links)):
            raise InputError(f"{owner} must be real, with the axes '{pattern}', but {self}")
        return np.broadcast_to(gain, (self.drops, *links))


def _numbers(array: np.ndarray) -> np.ndarray:
    """In native byte order, and floating point of at least the precision that was stored."""
    return np.asarray(array, np.result_type(array.dtype.newbyteorder("="), np.float32))


def _power(h: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """The mean of |h|^2, in float64, since float32 entries near 1e-20 have no float32 square."""
    with np.errstate(over="ignore"):
        return np.square(abs(h), dtype=np.float64).mean(axes)
