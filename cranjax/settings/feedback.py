"""The multi-cell scenario with limited feedback, and the settings of its methods."""

import dataclasses
import math
from typing import ClassVar, Self

from cranjax.settings.fronthaul import linear
from cranjax.settings.limits import MAX_ANTENNAS, MAX_DRAW_ENTRIES, MAX_USERS
from cranjax.settings.options import InputError, Options, option
from cranjax.settings.runs import Axes, TrainingSettings

LEARNED_METHODS = ("adaptive", "adu", "adu-vib", "data-driven", "gcn-wmmse")
METHODS = (
    "perfect-csi",
    "coordinated-wmmse",
    "rvq-wmmse",
    "best-user",
    "zero-forcing",
    *reversed(LEARNED_METHODS),
)
MIN_FEEDBACK_BITS = 2
MAX_FEEDBACK_BITS = 256
MAX_USER_ANTENNAS = 64


@dataclasses.dataclass(frozen=True)
class MethodSettings(Options):
    """Each method reads the fields that concern it. None leaves the choice to the method."""

    checkpoint: str | None = option(None, "folder of a trained model (the shipped one)")
    iterations: int | None = option(None, "iterations of an untrained WMMSE", low=1, high=10_000)
    assumed_noise_db: float | None = option(
        None,
        "noise that a station assumes, over what its users hear (tuned on validation draws)",
        low=-30,
        high=90,
    )
    level_bits: int | None = option(
        None, "best-user and zero-forcing: the bits that report SINR (3 or 4)", low=1, high=8
    )
    described_antennas: int | None = option(
        None, "zero-forcing: the first antennas that users describe (all)", low=1, high=MAX_ANTENNAS
    )


@dataclasses.dataclass(frozen=True)
class FeedbackTraining(TrainingSettings):
    warm_start: bool | None = option(
        None, "first teach the encoder a plain scalar quantiser (compact networks, from 20 bits)"
    )
    vib_weight: float = option(0.002, "adu-vib: gamma, per bit of each user's KL", low=0, high=10)


@dataclasses.dataclass(frozen=True)
class Scenario(Options):
    """Cells whose users feed back a few bits each. The defaults are `nine-cell`."""

    system: ClassVar[str] = "feedback"
    methods: ClassVar[tuple[str, ...]] = METHODS
    default_methods: ClassVar[str] = "best-user,zero-forcing,rvq-wmmse,adu,adaptive,perfect-csi"
    learned_methods: ClassVar[tuple[str, ...]] = LEARNED_METHODS
    method_settings: ClassVar[type[Options]] = MethodSettings
    training_settings: ClassVar[type[Options]] = FeedbackTraining
    axes: ClassVar[Axes] = Axes(
        names=("cell", "user", "station", "rx", "tx"),
        antennas=("rx", "tx"),
        layouts={},
    )
    sized_by_file: ClassVar[tuple[str, ...]] = ()

    cells: int = option(9, "cells, each with one station", low=1, high=1024)
    users_per_cell: int = option(4, "users dropped in each cell", low=1, high=1024)
    antennas: int = option(16, "antennas Nt per station", low=1, high=MAX_ANTENNAS)
    user_antennas: int = option(1, "antennas Nr per user", low=1, high=MAX_USER_ANTENNAS)
    feedback_bits: int = option(
        24, "bits B that each user sends", low=MIN_FEEDBACK_BITS, high=MAX_FEEDBACK_BITS
    )

    site_distance_m: float = option(2000.0, "distance between cell centres", low=1, high=1e5)
    min_distance_m: float = option(10.0, "least distance from user to station", low=0.1, high=1e5)
    loss_at_1km_db: float = option(120.9, "path loss at one kilometre", low=0, high=250)
    loss_per_decade_db: float = option(37.6, "path loss per tenfold distance", low=0, high=80)
    shadowing_db: float = option(8.0, "standard deviation of the shadowing", low=0, high=30)

    power_dbm: float = option(35.0, "each station's power", low=-200, high=200)
    noise_dbm: float = option(-114.0, "noise power at each user's antenna", low=-300, high=100)
    snr_db: float | None = option(
        None, "a station's power over the noise (from the powers)", low=-600, high=600
    )
    objective: str = option(
        "sum", "what the optimising methods maximise", choices=("sum", "proportional-fair")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 2 * self.min_distance_m > self.site_distance_m:
            raise InputError(
                f"--min_distance_m={self.min_distance_m:g}, but users lie within half of "
                f"--site_distance_m={self.site_distance_m:g}; make it smaller"
            )
        if self.users > MAX_USERS:
            raise InputError(
                f"the network has {self.users:,} users, but the limit is {MAX_USERS:,}"
            )
        if self.entries_per_draw > MAX_DRAW_ENTRIES:
            raise InputError(
                f"one draw needs arrays of {self.entries_per_draw:,} entries, but the limit is "
                f"{MAX_DRAW_ENTRIES:,}; use fewer cells, users or antennas"
            )

    @property
    def users(self) -> int:
        return self.cells * self.users_per_cell

    @property
    def entries_per_draw(self) -> int:
        """In the largest array: the channels, every stream at every user, or a codebook search."""
        rows = self.users * self.user_antennas
        return max(rows * self.cells * self.antennas, rows**2, self.users * 2**11)

    @property
    def snr(self) -> float:
        """A station's transmit power over the noise power."""
        return linear(self.power_dbm - self.noise_dbm if self.snr_db is None else self.snr_db)

    @property
    def fair(self) -> bool:
        return self.objective == "proportional-fair"

    @property
    def inherited(self) -> dict[str, float]:
        """What a file of channels does not say, by the flag that changes it."""
        return {"snr_db": round(10 * math.log10(self.snr), 2), "feedback_bits": self.feedback_bits}

    def on_file(self, name: str, shape: tuple[int, ...], field: str) -> Self:
        """This scenario with a file's sizes. Real channels are taken as complex ones."""
        cells, users, stations, rx, tx = shape
        if cells != stations:
            raise InputError(
                f"{name} has {cells} cells but {stations} stations; its axes must be "
                "[draw, cell, user, station, rx, tx], or name them with --layout"
            )
        return self.replace(cells=cells, users_per_cell=users, user_antennas=rx, antennas=tx)


SCENARIOS = {"nine-cell": Scenario()}
