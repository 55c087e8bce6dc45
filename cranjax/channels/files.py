"""Users' own channels, from a file or an array: checked once, then read a chunk at a time."""

import functools
import hashlib
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from cranjax.channels.arrays import Opener, describe, open_arrays
from cranjax.channels.axes import DRAW_AXES, arrange, pattern_of, without
from cranjax.channels.source import Channels
from cranjax.settings.limits import MAX_DRAWS
from cranjax.settings.options import InputError
from cranjax.settings.runs import Axes, FileSettings

SCAN_ENTRIES = 2**22  # read at a time while checking


class ChannelFile:
    """A `Source` of the draws in a file, an array, or a `Channels` pair.

    Without a `gain` array, gains are the mean of |h|^2 over the antennas and the drop.
    """

    def __init__(
        self, channels: Any, axes: Axes, settings: FileSettings, antennas: int | None = None
    ) -> None:
        self.axes, self.pattern = axes, pattern_of(settings.layout, axes)
        self.name, self.arrays = _arrays_of(channels)
        self.variable = self._choose(settings.variable)
        self._split = {} if antennas is None else {axes.antennas[-1]: antennas}
        h = self._h()
        self.field = "complex" if np.iscomplexobj(h) else "real"
        self.drops, self.draws_per_drop = len(h), math.prod(h.shape[1:3])
        self.draws, self.shape = self.drops * self.draws_per_drop, h.shape[3:]
        self.sizes = dict(zip(axes.names, self.shape, strict=True))
        self.antenna_axes = tuple(
            axes.names.index(name) - len(self.shape) for name in axes.antennas
        )
        self.gain_is_estimated = "gain" not in self.arrays or self.variable == "gain"
        if h.size == 0:
            raise InputError(f"{self._owner} is empty")
        if self.draws > MAX_DRAWS:
            raise InputError(
                f"{self.name} has {self.draws:,} draws, but the limit is {MAX_DRAWS:,}"
            )
        if antennas not in (None, self.sizes[axes.antennas[-1]]):
            raise InputError(f"--antennas={antennas}, but {self}; check --layout")

    def __str__(self) -> str:
        sizes = ", ".join(f"{name} {size}" for name, size in self.sizes.items())
        return f"{self.name} read as '{self.pattern}' has {self.draws} draws of {sizes}"

    def read(self, numbers: Int[np.ndarray, " draw"]) -> Channels:
        h = self._h()
        where = np.unravel_index(numbers, h.shape[:3])
        drops, which = np.unique(where[0], return_inverse=True)
        return Channels(_numbers(h[where]), self.gains(drops)[which])

    def gains(self, drops: Int[np.ndarray, " drop"]) -> np.ndarray:
        """Each link's gain. It is 0 where `h` is, whatever a `gain` array says."""
        measured = self.measured_gains(drops)
        return measured if self.gain_is_estimated else self._gain()[drops] * (measured > 0)

    @property
    def peak_power(self) -> float:
        """The largest mean of |h|^2 over one link's antennas."""
        return self._survey[0]

    @property
    def digest(self) -> str:
        """Tells these channels from any others."""
        return self._survey[1]

    def _drop_chunks(self) -> Iterator[np.ndarray]:
        step = max(1, SCAN_ENTRIES // (self.draws_per_drop * math.prod(self.shape)))
        return (np.arange(at, min(at + step, self.drops)) for at in range(0, self.drops, step))

    @functools.cached_property
    def _survey(self) -> tuple[float, str]:
        """One pass over the file, for bad values, the largest link power and a digest."""
        peak, digest = 0.0, hashlib.sha1()
        for drops in self._drop_chunks():
            h = np.ascontiguousarray(_numbers(self._h()[drops[0] : drops[-1] + 1]))
            self._refuse(~np.isfinite(h), drops[0], self.variable, "NaN or infinite")
            if not self.gain_is_estimated:
                gain = self._gain()[drops]
                self._refuse(~np.isfinite(gain), drops[0], "gain", "NaN or infinite")
                self._refuse(gain < 0, drops[0], "gain", "negative (it must be linear, not dB)")
            peak = max(peak, float(_power(h, self.antenna_axes).max()))
            digest.update(h.data)
        if peak == 0:
            raise InputError(f"{self._owner} is all zeros; check --variable, and how it was saved")
        return min(peak, 1e300), digest.hexdigest()[:16]

    def _refuse(self, bad: np.ndarray, first_drop: int, variable: str, fault: str) -> None:
        if bad.any():
            index = np.array(np.unravel_index(bad.argmax(), bad.shape))
            index[0] += first_drop
            names = (*DRAW_AXES, *self.axes.names) if variable != "gain" else self._gain_axes
            named = [f"{n} {i}" for n, i in zip(names, index, strict=True) if n in self.pattern]
            raise InputError(
                f"{variable} in {self.name} is {fault} at {', '.join(named)} (counting from 0); "
                "mend or remove such entries"
            )

    @property
    def _owner(self) -> str:
        return f"{self.variable} in {self.name}"

    @property
    def _gain_axes(self) -> tuple[str, ...]:
        return ("draw", *(name for name in self.axes.names if name not in self.axes.antennas))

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
        wanted = (*DRAW_AXES, *self.axes.names)
        return arrange(
            self.arrays[self.variable](), self.pattern, wanted, self._owner, **self._split
        )

    def measured_gains(self, drops: Int[np.ndarray, " drop"]) -> np.ndarray:
        return _power(_numbers(self._h()[drops]), (1, 2, *self.antenna_axes))

    def _gain(self) -> np.ndarray:
        """[drop, *links]. The file's has the layout's other axes, with or without the draws."""
        gain, owner = self.arrays["gain"](), f"gain in {self.name}"
        links = tuple(self.sizes[name] for name in self._gain_axes[1:])
        dropped = (*self.axes.antennas, *DRAW_AXES[1:], "1")
        pattern = without(self.pattern, dropped)
        if gain.size == math.prod(links) and gain.ndim == len(links):
            pattern = pattern if self.drops == 1 and 1 in links else without(pattern, ("draw",))
        gain = arrange(gain, pattern, self._gain_axes, owner)
        if np.iscomplexobj(gain) or gain.shape not in ((1, *links), (self.drops, *links)):
            raise InputError(f"{owner} must be real, with the axes '{pattern}', but {self}")
        return np.broadcast_to(gain, (self.drops, *links))


def _arrays_of(channels: Any) -> tuple[str, dict[str, Opener]]:
    """A name for messages, and the arrays of a file, a `Channels` pair or a bare array."""
    if isinstance(channels, str | os.PathLike):
        return Path(channels).name, open_arrays(channels)
    given = channels._asdict() if isinstance(channels, Channels) else {"h": channels}
    return "the channels", {k: np.asarray(v).view for k, v in given.items() if v is not None}


def _numbers(array: np.ndarray) -> np.ndarray:
    """In native byte order, and floating point of at least the precision that was stored."""
    return np.asarray(array, np.result_type(array.dtype.newbyteorder("="), np.float32))


def _power(h: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """The mean of |h|^2, in float64, since float32 entries near 1e-20 have no float32 square."""
    with np.errstate(over="ignore"):
        return np.square(abs(h), dtype=np.float64).mean(axes)
