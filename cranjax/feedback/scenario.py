"""Cells whose users feed back a few bits each."""

from cranjax.core import system
from cranjax.core.limits import MAX_ANTENNAS, MAX_DRAW_ENTRIES, MAX_USERS, check_limit
from cranjax.core.options import Options, linear, option
from cranjax.errors import InputError


class Drawn(Options):
    """All that a file of channels replaces."""

    cells: int = option(9, "cells, each with one station", low=1, high=1024)
    users_per_cell: int = option(4, "users dropped in each cell", low=1, high=1024)
    antennas: int = option(16, "antennas Nt per station", low=1, high=MAX_ANTENNAS)
    user_antennas: int = option(1, "antennas Nr per user", low=1, high=64)
    site_distance_m: float = option(2000.0, "distance between cell centres", low=1, high=1e5)
    min_distance_m: float = option(10.0, "least distance from user to station", low=0.1, high=1e5)
    loss_at_1km_db: float = option(120.9, "path loss at one kilometre", low=0, high=250)
    loss_per_decade_db: float = option(37.6, "path loss per tenfold distance", low=0, high=80)
    shadowing_db: float = option(8.0, "standard deviation of the shadowing", low=0, high=30)
    angular_spread_deg: float | None = option(
        None, "local scattering's angular standard deviation (uncorrelated)", low=0, high=180
    )


class Propagation(Drawn):
    polarisations: int = option(
        1, "of a station's ports, a file's too: all of one, and then the other", low=1, high=2
    )


class Scenario(Propagation, system.Scenario):
    """The defaults are `nine-cell`."""

    system, per_entry, trained_method = "feedback", ("feedback_bits",), "adaptive"
    default_methods = "best-user,zero-forcing,rvq-wmmse,adu,adaptive,perfect-csi"

    feedback_bits: int = option(24, "bits B that each user sends", low=2, high=256)
    power_dbm: float = option(35.0, "each station's power", low=-200, high=200)
    noise_dbm: float = option(-114.0, "noise power at each user's antenna", low=-300, high=100)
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

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells, self.users_per_cell, self.cells, self.user_antennas, self.antennas

    @property
    def snr(self) -> float:
        """A station's transmit power over the noise power."""
        return linear(self.power_dbm - self.noise_dbm if self.snr_db is None else self.snr_db)

    @property
    def fair(self) -> bool:
        return self.objective == "proportional-fair"

    def check(self, shape: tuple[int, ...], owner: str = "the scenario") -> None:
        cells, users, stations, _, _ = shape
        if cells != stations:
            raise InputError(
                f"{owner} has {cells} cells but {stations} stations; its axes must be "
                "[draw, cell, user, station, rx, tx], or name them with --layout"
            )
        if shape[-1] % self.polarisations:
            raise InputError(
                f"--polarisations=2, but {owner} has {shape[-1]} antennas; use an even number"
            )
        check_limit(owner, cells * users, MAX_USERS, "users")
        check_limit(owner, shape[-1], MAX_ANTENNAS, "antennas per station")
        check_limit(f"one draw of {owner}", self.entries(shape), MAX_DRAW_ENTRIES, "entries")

    def entries(self, shape: tuple[int, ...]) -> int:
        """In the largest array: the channels, every stream at every user, or a codebook search."""
        cells, users, _, rx, tx = shape
        return cells * users * max(rx * cells * tx, cells * users * rx**2, 2**11)
