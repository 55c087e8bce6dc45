"""Users' own channels, from a file or an array: checked once, then read a chunk at a time."""

import copy
import functools
import hashlib
import math
import re
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Int

from cranjax.core.limits import MAX_DRAW_ENTRIES, MAX_DRAWS
from cranjax.core.source import Channels, Estimated, Slots
from cranjax.errors import InputError
from cranjax.files import variables
from cranjax.files.arrays import Store
from cranjax.files.axes import CONJUGATE, WITHIN_DROP, arrange, pattern_of, without
from cranjax.files.layouts import settled_pattern
from cranjax.requests import Request

SCAN_ENTRIES = 2**22  # read at a time while checking
BLOCK = {"symbol": 14, "subcarrier": 12}  # in a slot, and in a band

Numbers = Int[np.ndarray, " draw"]


class Survey(NamedTuple):
    peak_power: float  # the largest mean of |h|^2 over one link's antennas
    digest: str  # tells these channels from any others
    drop_powers: np.ndarray  # each link's mean over a drop; empty if a drop is one block


class Places(NamedTuple):
    """Where some draws lie in the file."""

    drops: Numbers
    blocks: Numbers  # within the drop
    users: Int[np.ndarray, "draw user"] | None  # of a pool


class ChannelFile:
    """The draws in a `Store`. A draw is a block, or on an OFDM scenario a drop's whole grid.

    Without a gain array, gains are the mean of |h|^2 over the antennas and the drop. With
    `--users`, each draw is a seeded group from the file's users, at any one of its blocks.
    """

    def __init__(self, store: Store, request: Request) -> None:
        self.store, self.name, self.reading = store, store.name, reading(request)
        self.system = system = request.system
        self.settings, antennas, self.on_grid, is_real, self.seed = self.reading
        self._split = {system.antenna_axes[-1]: antennas} if antennas else {}
        self._choose(is_real)
        h = self._arranged(self.variable)
        self.field = "complex" if np.iscomplexobj(h) or h.shape[-1] == 2 else "real"
        self._drops, self._within, self._stored = len(h), h.shape[1:6], h.shape[6:-1]
        self.grid = math.prod(self._within[:3]), math.prod(self._within[3:])
        self._user_axis, group = system.axes.index("user"), self.settings.users
        self.sizes = dict(zip(system.axes, self._stored, strict=True))
        self.pool = None if group is None else np.arange(self.sizes["user"])
        self.draws_per_drop = 1 if self.on_grid or group else math.prod(self.grid)
        self.drops = MAX_DRAWS if group else self._drops
        self.draws = self.drops * self.draws_per_drop
        if group and group > self.sizes["user"]:
            raise InputError(f"--users={group}, but {self}; use fewer, or check --layout")
        self.sizes |= {"user": group} if group else {}
        self.shape = tuple(self.sizes.values())
        self.antenna_axes = tuple(
            system.axes.index(k) - len(self.shape) for k in system.antenna_axes
        )
        if h.size == 0:
            raise InputError(f"{self._owner} is empty")
        if self.draws > MAX_DRAWS or math.prod(self._stored) > MAX_DRAW_ENTRIES:
            limits = f"{MAX_DRAWS:,} draws of {MAX_DRAW_ENTRIES:,} entries"
            raise InputError(f"{self}, but the limit is {limits}; check --layout")
        if antennas not in (None, self.sizes[system.antenna_axes[-1]]):
            raise InputError(f"--antennas={antennas}, but {self}; check --layout")
        if (estimate := self.settings.estimate) and self._arranged(estimate).shape != h.shape:
            raise InputError(f"{estimate} in {self.name} must have the shape of {self.variable}")

    def __str__(self) -> str:
        sizes = ", ".join(f"{name} {size}" for name, size in self.sizes.items())
        count = (
            f"groups from {len(self.pool)} users,"
            if self.pool is not None
            else f"{self.draws} draws"
        )
        grid = " slot {}, band {},".format(*self.grid) * self.on_grid
        return f"{self.name} read as '{self.pattern}' has {count} of{grid} {sizes}"

    def read(self, numbers: Numbers) -> Any:
        """A `Source`."""
        places, (slots, bands) = self._places(numbers), self.grid

        def slot(name: str, number: int) -> np.ndarray:
            at = (places._replace(blocks=0 * numbers + number * bands + b) for b in range(bands))
            return np.stack([self._blocks(name, place) for place in at], 1)

        h, *estimate = (
            Slots(functools.partial(slot, name), slots)
            if self.on_grid
            else self._blocks(name, places)
            for name in self._arrays
        )
        return (Estimated if estimate else Channels)(h, self._gains(places), *estimate)

    def sample(self, numbers: Numbers) -> Channels:
        """One block of each of these draws."""
        places = self._places(numbers)
        return Channels(self._blocks(self.variable, places), self._gains(places))

    def measured_gains(self, numbers: Numbers) -> np.ndarray:
        return self._measured(self._places(numbers))

    def among(self, users: np.ndarray) -> Self:
        """With groups from only these of the pool's users."""
        part = copy.copy(self)
        part.pool = users
        return part

    @functools.cached_property
    def survey(self) -> Survey:
        """One pass over the file, which also refuses bad values."""
        peak, digest, count = 0.0, hashlib.sha1(), math.prod(self.grid)
        drop_powers = np.zeros((self._drops * (count > 1), *self._links))
        step = max(1, SCAN_ENTRIES // math.prod(self._stored))
        for first in range(0, self._drops * count, step):
            numbers = np.arange(first, min(first + step, self._drops * count))
            places = Places(*np.divmod(numbers, count), None)
            for name in self._arrays:  # the last is the one that gains are estimated from
                h = np.ascontiguousarray(self._blocks(name, places))
                self._refuse(~np.isfinite(h), places, name, "NaN or infinite")
                power = _power(h, self.antenna_axes)
                if (
                    not (peak := max(peak, float(power.max())))
                    and numbers[-1] + 1 == self._drops * count
                ):
                    raise InputError(
                        f"{self._owner} is all zeros; check --variable, and how it was saved"
                    )
                digest.update(h.data)
            if self.gain_name:
                gain = self._gain[places.drops]
                self._refuse(~np.isfinite(gain), places, self.gain_name, "NaN or infinite")
                self._refuse(gain < 0, places, self.gain_name, "negative (for dB, use --gain_db)")
            if count > 1:
                np.add.at(drop_powers, places.drops, power / count)
        return Survey(min(peak, 1e300), digest.hexdigest()[:16], drop_powers)

    def _choose(self, is_real: bool) -> None:
        store, settings = self.store, self.settings
        pattern = pattern_of(settings.layout, self.system, self.on_grid)
        self.variable = name = variables.channel_name(store, settings, pattern)
        self._arrays = {
            name: store.opener(*([name] if store.get(name) else name.split("+")))
            for name in (name, settings.estimate)
            if name
        }
        h, beside = self._arrays[name](), re.sub(r"[^.]*$", "gain", name.split("+")[-1], count=1)
        usual = (k for k in (beside, "gain") if (v := store.get(k)) and math.prod(v.shape) > 1)
        self.gain_name = (
            settings.gain or settings.gain_db or next((k for k in usual if k != name), None)
        )
        if not (is_real or np.iscomplexobj(h)):
            variables.refuse_half(store, name)
        variables.refuse_impulse_response(store, name, h.shape, pattern)
        is_real |= (
            bool(self.gain_name)
            and settings.layout == "native"
            and h.ndim == pattern.count(" ") + 1
        )
        self.pattern = settled_pattern(
            h, self._owner, settings.layout, pattern, self.system, is_real
        )
        if np.iscomplexobj(h) and "complex" in self.pattern:
            raise InputError(f"{self._owner} is complex already; drop complex from --layout")

    def _places(self, numbers: Numbers) -> Places:
        if self.pool is None:
            return Places(numbers // self.draws_per_drop, numbers % self.draws_per_drop, None)
        rngs = [np.random.default_rng([self.seed, number]) for number in numbers]
        blocks = np.array([rng.integers(math.prod(self.grid)) for rng in rngs])
        users = np.array([rng.choice(self.pool, self.sizes["user"], replace=False) for rng in rngs])
        return Places(numbers % self._drops, blocks, users)

    def _blocks(self, name: str, places: Places) -> np.ndarray:
        h = self._arranged(name)
        index = (places.drops, *np.unravel_index(places.blocks, self._within))
        h = _taken(h, index, places.users, self._user_axis)
        h = np.asarray(h, np.result_type(h.dtype.newbyteorder("="), np.float32))
        h = h[..., 0] + 1j * h[..., 1] if h.shape[-1] == 2 else h[..., 0]
        return h.conj() if self.pattern.startswith(CONJUGATE) else h

    def _gains(self, places: Places) -> np.ndarray:
        """Each link's gain. It is 0 where `h` is, whatever a gain array says."""
        measured = self._measured(places)
        return self._of_links(self._gain, places) * (measured > 0) if self.gain_name else measured

    def _measured(self, places: Places) -> np.ndarray:
        if math.prod(self.grid) > 1:
            return self._of_links(self.survey.drop_powers, places)
        return _power(self._blocks([*self._arrays][-1], places), self.antenna_axes)

    def _of_links(self, array: np.ndarray, places: Places) -> np.ndarray:
        return _taken(array, (places.drops,), places.users, self._link_axes.index("user"))

    def _refuse(self, bad: np.ndarray, places: Places, variable: str, fault: str) -> None:
        if bad.any():
            draw, *inside = np.unravel_index(bad.argmax(), bad.shape)
            index = (
                places.drops[draw],
                *np.unravel_index(places.blocks[draw], self._within),
                *inside,
            )
            axes = self.system.axes if variable in self._arrays else self._link_axes
            named = zip(("draw", *WITHIN_DROP, *axes), index, strict=True)
            where = ", ".join(f"{name} {i}" for name, i in named if name in self.pattern)
            raise InputError(
                f"{variable} in {self.name} is {fault} at {where} (counting from 0); "
                "mend or remove such entries"
            )

    def _arranged(self, name: str) -> np.ndarray:
        """[drop, *within the drop, *shape, half], not yet read. A grid has one sample per block."""
        wanted = "draw", *WITHIN_DROP, *self.system.axes, "complex"
        h = arrange(
            self._arrays[name](), self.pattern, wanted, f"{name} in {self.name}", **self._split
        )
        for axis, block in BLOCK.items() if self.on_grid else ():
            length = h.shape[wanted.index(axis)]
            middles = slice(min(block, length) // 2, length // block * block or None, block)
            h = h[(slice(None),) * wanted.index(axis) + (middles,)]
        return h

    @property
    def _owner(self) -> str:
        return f"{self.variable} in {self.name}"

    @property
    def _link_axes(self) -> tuple[str, ...]:
        return tuple(name for name in self.system.axes if name not in self.system.antenna_axes)

    @property
    def _links(self) -> tuple[int, ...]:
        return tuple(self._stored[self.system.axes.index(name)] for name in self._link_axes)

    @functools.cached_property
    def _gain(self) -> np.ndarray:
        """[drop, *links]. The file's has the layout's other axes, with or without the draws."""
        assert self.gain_name
        gain, owner = self.store.opener(self.gain_name)(), f"{self.gain_name} in {self.name}"
        pattern = without(self.pattern, (*self.system.antenna_axes, *WITHIN_DROP, "complex", "1"))
        if gain.size == math.prod(self._links) and (
            self._drops > 1 or gain.ndim <= pattern.count(" ")
        ):
            last = pattern.endswith("draw") or gain.ndim <= pattern.count(" ")
            pattern = without(pattern, ("draw",)) if last else pattern
        gain = arrange(gain, pattern, ("draw", *self._link_axes), owner)
        if (
            np.iscomplexobj(gain)
            or gain.shape[1:] != self._links
            or len(gain) not in (1, self._drops)
        ):
            raise InputError(f"{owner} must be real, with the axes '{pattern}', but {self}")
        with np.errstate(over="ignore"):
            gain = 10 ** (gain.astype(float) / 10) if self.settings.gain_db else gain
        return np.broadcast_to(gain, (self._drops, *self._links))


def reading(request: Request) -> tuple:
    """All the settings that decide what a file's draws are."""
    antennas = request.scenario.parse(request.given).get("antennas")
    is_real = getattr(request.scenario, "field", None) == "real"
    seed = request.draws.seed if request.file.users else 0
    return request.file, antennas, bool(request.scenario.grid), is_real, seed


def _taken(array: np.ndarray, index: tuple, users: np.ndarray | None, axis: int) -> np.ndarray:
    if users is None:
        return array[index]
    at = (slice(None),) * axis
    return np.stack(
        [array[tuple(place)][(*at, own)] for *place, own in zip(*index, users, strict=True)]
    )


def _power(h: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """The mean of |h|^2, in float64, since float32 entries near 1e-20 have no float32 square."""
    with np.errstate(over="ignore"):
        return np.square(abs(h), dtype=np.float64).mean(axes)
