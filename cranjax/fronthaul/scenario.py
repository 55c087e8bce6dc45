"""The C-RAN scenarios: propagation, radio, fronthaul and CSI settings, under flat names."""

import math
from collections.abc import Container
from typing import Any, Self

from cranjax.core import system
from cranjax.core.limits import MAX_ANTENNAS, MAX_DRAW_ENTRIES, MAX_RRHS, MAX_USERS, check_limit
from cranjax.core.options import Options, linear, option
from cranjax.errors import InputError

QUANTISERS = ("uniform", "entropy", "bfp", "paper")  # the files in link/quantisers
OBJECTIVES = ("sum", "weighted", "proportional-fair", "max-min")
MAX_BITS = 16
PATHS = 16  # Doppler shifts on each link of a grid
FEW_ROWS = 8  # outside a cluster, which straight-line code can project out
# A setting that is given takes the place of these, unless they are given too.
DISPLACES: dict[str, dict[str, Any]] = {
    "users_per_cell": {"users": None},
    "cluster_size": {"clustering": "strongest"},
    "pilot_snr_db": {"pilot_power_dbm": None},
    "pilot_power_dbm": {"pilot_snr_db": None},
}


class Propagation(Options):
    """How channels are drawn. A file of channels replaces all of this."""

    field: str = option("complex", "number field of the channels", choices=("complex", "real"))
    rrhs: int = option(19, "radio heads B, one per cell", low=1, high=MAX_RRHS)
    users_per_cell: int = option(2, "users dropped in each cell", low=1, high=1024)
    users: int | None = option(
        None, "users in all, with --placement=random (per cell x radio heads)", low=1
    )
    antennas: int = option(32, "antennas M per radio head or station", low=1, high=MAX_ANTENNAS)
    placement: str = option("hexagonal", "radio heads' sites", choices=("hexagonal", "random"))
    site_distance_m: float = option(150.0, "distance between cell centres", low=1, high=1e5)
    side_m: float | None = option(
        None, "side of a wrapped square, in place of the cells' area", low=1, high=1e7
    )
    height_m: float = option(30.0, "antennas' height above the users", low=0.1, high=1e4)
    loss_at_1m_db: float = option(41.74, "path loss at one metre", low=0, high=200)
    loss_per_decade_db: float = option(29.0, "path loss per tenfold distance", low=0, high=80)
    shadowing_db: float = option(0.0, "standard deviation of the shadowing", low=0, high=30)
    shadowing_distance_m: float | None = option(
        None, "distance at which two users' shadowing correlates at 1/2 (none)", low=0.01, high=1e5
    )
    angular_spread_deg: float | None = option(
        None, "local scattering's angular standard deviation (uncorrelated)", low=0, high=180
    )
    elevation_spread_deg: float | None = option(
        None, "the same about each user's elevation (all paths are level)", low=0, high=180
    )
    rician_factor_db: float | None = option(
        None, "line-of-sight over scattered power (Rayleigh)", low=-100, high=100
    )

    @property
    def user_count(self) -> int:
        return self.users or self.rrhs * self.users_per_cell

    @property
    def is_directional(self) -> bool:
        return self.angular_spread_deg is not None or self.rician_factor_db is not None


class Radio(Options):
    link: str = option("uplink", "direction of the data", choices=("uplink", "downlink"))
    cluster_size: int = option(17, "radio heads that serve each user", low=1, high=MAX_RRHS)
    clustering: str = option(
        "strongest",
        "a user's --cluster_size strongest radio heads, or those that hear it best on its pilot",
        choices=("strongest", "pilots"),
    )
    power_dbm: float = option(
        23.0, "uplink: each user's power; downlink: the total", low=-200, high=200
    )
    noise_dbm_per_hz: float = option(-169.0, "noise density", low=-300, high=0)
    bandwidth_hz: float = option(20e6, "bandwidth, and fronthaul sample rate", low=1, high=1e12)
    gap_db: float = option(6.0, "SINR gap to capacity", low=0, high=60)
    rrh_power_dbm: float | None = option(
        None, "downlink: each radio head's power limit", low=-200, high=200
    )
    power_control: float = option(
        0.0, "uplink: fraction of the path loss that power control undoes", low=0, high=1
    )

    objective: str = option("sum", "what the optimising methods maximise", choices=OBJECTIVES)
    user_weights: tuple[float, ...] | None = option(
        None, "one weight per user, for --objective=weighted", low=0
    )


class Fronthaul(Options):
    dims: int = option(2, "compressed dimensions K per radio head", low=1, high=MAX_ANTENNAS)
    bits: float | None = option(
        None,
        "bits per real component of each dimension; entropy takes fractions (unquantised)",
        low=1,
        high=MAX_BITS,
    )
    quantiser: str = option("uniform", "the quantiser that --bits sets", choices=QUANTISERS)
    bit_allocation: str = option(
        "equal",
        "move bits among each radio head's dims, or all radio heads', keeping the total",
        choices=("equal", "dims", "rrhs"),
    )
    signalling_bits: float | None = option(
        None, "bits per real component of the radio heads' reports (32, exact)", low=3, high=14
    )
    reply_bits: float | None = option(
        None, "the same for the replies (--signalling_bits + 3)", low=3, high=18
    )
    last_report_bits: float | None = option(
        None, "the same for the last report of F (--signalling_bits + 4)", low=3, high=18
    )
    reported_users: int | None = option(
        None, "the strongest users that a radio head's messages cover (all)", low=1, high=MAX_USERS
    )
    coherence_symbols: int = option(10_000, "symbols in a coherence block", low=1, high=10**12)
    fronthaul_gbps: float | None = option(
        None, "each radio head's fronthaul capacity, for the net rate", low=0, high=1e6
    )


class Csi(Options):
    pilot_snr_db: float | None = option(
        None, "a pilot's SNR relative to one data symbol's (perfect CSI)", low=-200, high=200
    )
    pilot_power_dbm: float | None = option(
        None, "each user's power in the pilot symbols, which sets that SNR", low=-200, high=200
    )
    pilots: int | None = option(None, "orthogonal pilots that users share (one each)", low=1)
    pilot_assignment: str = option(
        "cyclic",
        "users take pilots in turn, or the least used at their strongest radio head",
        choices=("cyclic", "greedy"),
    )
    pilot_overhead: bool = option(False, "scale rates by 1 - pilots / --coherence_symbols")
    beams_from: str = option(
        "estimate", "the channel that the beamformers are given", choices=("estimate", "truth")
    )


class Scenario(Csi, Fronthaul, Radio, Propagation, system.Scenario):
    """The defaults are `m32-uplink`."""

    system, trained_method = "fronthaul", "meta-gru"
    default_methods = "evd,local-mmse,local-dnn,meta-gru,sketch,global"
    per_entry = tuple(Fronthaul.fields().keys() - {"coherence_symbols", "fronthaul_gbps"})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.objective == "weighted" and not any(self.user_weights or ()):
            raise InputError("--objective=weighted needs --user_weights, not all of them zero")
        if self.bits is not None and self.bits % 1 == 0:
            object.__setattr__(self, "bits", int(self.bits))
        elif self.bits is not None and self.quantiser != "entropy":
            raise InputError(f"--bits={self.bits} is a fraction, which needs --quantiser=entropy")

    def replace(self, **changes: Any) -> Self:
        """It drops the settings that these leave idle, and refuses one of these that is."""
        displaced = {k: v for name in changes for k, v in DISPLACES.get(name, {}).items()}
        new = Options.replace(self, **displaced | changes)
        if new.pilot_snr_db is not None and new.pilot_power_dbm is not None:
            raise InputError("--pilot_snr_db and --pilot_power_dbm both set the pilots; use one")
        while idle := new.idle().keys() - Fronthaul.fields():
            new.refuse_idle(idle & changes.keys())
            new = Options.replace(new, **{name: getattr(Scenario, name) for name in idle})
        return new

    def idle(self) -> dict[str, str]:
        quantised, estimated = self.bits is not None, self.is_estimated
        shared = estimated or self.clustering == "pilots"
        needs = [
            ("users", self.placement == "random", "--placement=random"),
            ("side_m", self.placement == "random", "--placement=random"),
            ("site_distance_m", self.side_m is None, "--side_m=none"),
            ("shadowing_distance_m", self.shadowing_db > 0, "--shadowing_db"),
            ("elevation_spread_deg", self.angular_spread_deg is not None, "--angular_spread_deg"),
            ("rrh_power_dbm", self.link == "downlink", "a downlink scenario"),
            ("power_control", self.link == "uplink", "an uplink scenario"),
            ("user_weights", self.objective == "weighted", "--objective=weighted"),
            ("quantiser", quantised, "--bits"),
            ("bit_allocation", quantised, "--bits"),
            ("fronthaul_gbps", quantised, "--bits"),
            ("reply_bits", self.signalling_bits is not None, "--signalling_bits"),
            ("last_report_bits", self.signalling_bits is not None, "--signalling_bits"),
            ("pilots", shared or self.pilot_overhead, "--pilot_snr_db"),
            ("pilot_assignment", shared, "--pilot_snr_db"),
            ("beams_from", estimated, "--pilot_snr_db"),
        ]
        return {
            k: need
            for k, met, need in needs
            if not met and getattr(self, k) != getattr(Scenario, k)
        }

    @property
    def sample_rate(self) -> float:
        return self.bandwidth_hz

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rrhs, self.antennas, self.user_count

    @property
    def user_power_dbm(self) -> float:
        """A file's users get the same power each as the scenario's, however many they are."""
        return self.power_dbm - 10 * math.log10(self.user_count if self.link == "downlink" else 1)

    @property
    def snr(self) -> float:
        """One user's transmit power over the noise power."""
        if self.snr_db is not None:
            return linear(self.snr_db)
        return linear(self.user_power_dbm - self.noise_dbm_per_hz) / self.bandwidth_hz

    @property
    def gap(self) -> float:
        return linear(self.gap_db)

    @property
    def is_estimated(self) -> bool:
        return self.pilot_snr_db is not None or self.pilot_power_dbm is not None

    def pilot_snr(self, users: int) -> float | None:
        """A pilot's energy over one data symbol's, or None for perfect CSI."""
        if self.pilot_power_dbm is not None:
            return (self.pilots or users) * linear(self.pilot_power_dbm - self.user_power_dbm)
        return None if self.pilot_snr_db is None else linear(self.pilot_snr_db)

    def pre_log(self, users: int) -> float:
        """The share of the symbols that carry data."""
        return 1 - self.pilot_overhead * (self.pilots or users) / self.coherence_symbols

    def fitted(self, shape: tuple[int, ...], typed: Container[str]) -> Self:
        too_large = self.cluster_size > shape[0] and "cluster_size" not in typed
        return Options.replace(self, cluster_size=shape[0]) if too_large else self

    def check(self, shape: tuple[int, ...], owner: str = "the scenario") -> None:
        rrhs, antennas, users = shape
        for name, count, most, things in (
            ("cluster_size", rrhs, MAX_RRHS, "radio heads"),
            ("dims", antennas, MAX_ANTENNAS, "antennas per radio head"),
        ):
            check_limit(owner, count, most, things)
            if (wanted := getattr(self, name)) > count:
                raise InputError(
                    f"--{name}={wanted}, but {owner} has {count} {things}; use {count} or fewer"
                )
        check_limit(owner, users, MAX_USERS, "users")
        check_limit(f"one draw of {owner}", self.entries(shape), MAX_DRAW_ENTRIES, "entries")
        if self.pre_log(users) <= 0:
            raise InputError(
                f"{self.pilots or users} pilots fill a block of {self.coherence_symbols} symbols; "
                "use fewer --pilots"
            )
        if self.user_weights and len(self.user_weights) != users:
            raise InputError(
                f"--user_weights has {len(self.user_weights)} values, but there are {users} users"
            )

    def entries(self, shape: tuple[int, ...]) -> int:
        """In the largest array made for one draw: a local or a central factorisation."""
        rrhs, antennas, users = shape
        inside, total = self.cluster_size * self.dims, rrhs * self.dims
        size = None if self.clustering == "pilots" else self.cluster_size
        central = {
            "shared": total * (users + total) + users * total * (total - inside),
            "over_rows": users * inside * (users + inside),
            "over_users": users * max(users * max(users, rrhs), total),
        }[projector_for(rrhs, self.dims, users, size)]
        matrices = self.elevation_spread_deg is not None or (
            self.is_estimated and self.is_directional
        )
        return max(rrhs * antennas * (users * antennas**matrices + antennas), central)


def projector_for(rrhs: int, dims: int, users: int, cluster_size: int | None) -> str:
    """The fastest of those in `kernels/projectors.py`. Unequal clusters have no size."""
    if cluster_size is None:
        return "over_users"
    inside, outside = cluster_size * dims, (rrhs - cluster_size) * dims
    few_outside = outside <= max(min(inside, FEW_ROWS), 0.45 * inside)
    if inside > users and not (few_outside and inside + outside <= max(2.5 * users, 48)):
        return "over_users"
    return "shared" if few_outside else "over_rows"


class Motion(Options):
    """How a grid's fading changes. A file of channels replaces all of this."""

    speed_kmh: float = option(3.0, "the users' speed", low=0, high=1000)
    delay_spread_ns: float = option(100.0, "root-mean-square delay spread", low=0, high=1e5)
    carrier_ghz: float = option(3.5, "carrier frequency, for the Doppler", low=0.1, high=300)


class Drawn(Propagation, Motion):
    """All that a file of channels replaces."""


class GridScenario(Motion, Scenario):
    """OFDM. A block is 12 subcarriers by 14 symbols, and a drop has many. This is `ofdm-uplink`."""

    per_entry = (*Scenario.per_entry, "bands_per_design", "slots_per_design")
    default_methods = "local-dnn,guided,held=sketch:bands_per_design=2:slots_per_design=8"
    trained_method, default_draws = "guided", 8

    slots: int = option(24, "slots in a drop", low=1, high=10**6)
    bands: int = option(12, "adjacent resource blocks in a drop", low=1, high=275)
    warm_up_slots: int = option(8, "first slots, which are run and not scored", low=0)
    round_trip_slots: int = option(2, "slots that a round trip takes", low=0, high=1000)
    bands_per_design: int | None = option(None, "bands that share a design (1)", low=1)
    slots_per_design: int | None = option(None, "slots that share a design (1; guided: 24)", low=1)
    subcarrier_khz: float = option(30.0, "subcarrier spacing", low=1, high=1e4)
    resource_blocks: int = option(51, "those of the whole carrier, for the load", low=1, high=10**4)
    coherence_symbols: int = option(168, "samples in a block", low=168, high=168)

    @property
    def grid(self) -> tuple[int, ...]:
        return self.slots, self.bands

    @property
    def report_lag(self) -> int:
        """Slots from a report of F to the beams that are made from it."""
        return self.round_trip_slots * (self.link == "downlink")

    @property
    def slot_seconds(self) -> float:
        return 15e-3 / self.subcarrier_khz

    @property
    def sample_rate(self) -> float:
        return self.resource_blocks * self.coherence_symbols / self.slot_seconds

    def check(self, shape: tuple[int, ...], owner: str = "the scenario") -> None:
        super().check(shape, owner)
        if self.warm_up_slots >= self.slots:
            raise InputError(
                f"--warm_up_slots={self.warm_up_slots} leaves none of the {self.slots} slots of "
                f"{owner} to score; use fewer"
            )

    def entries(self, shape: tuple[int, ...]) -> int:
        """One slot's, or the paths that all are made from."""
        return self.bands * max(super().entries(shape), PATHS * math.prod(shape))


_M8 = Scenario(antennas=8, cluster_size=7)
_CELL_FREE = Scenario(  # the running example of Demir, Bjornson and Sanguinetti's book
    rrhs=100,
    antennas=4,
    users=40,
    placement="random",
    side_m=1000,
    height_m=10,
    loss_at_1m_db=30.5,
    loss_per_decade_db=36.7,
    shadowing_db=4,
    shadowing_distance_m=9,
    angular_spread_deg=15,
    elevation_spread_deg=15,
    clustering="pilots",
    power_dbm=20,
    noise_dbm_per_hz=-167,
    gap_db=0,
    coherence_symbols=200,
    pilot_power_dbm=20,
    pilots=10,
    pilot_assignment="greedy",
    pilot_overhead=True,
)
SCENARIOS = {
    "m8-uplink": _M8,
    "m8-downlink": _M8.replace(link="downlink", power_dbm=42.8),
    "m32-uplink": Scenario(),
    "m32-downlink": Scenario(link="downlink", power_dbm=42.8),
    "b190-uplink": Scenario(rrhs=190),
    "b190-downlink": Scenario(rrhs=190, link="downlink", power_dbm=52.8),
    "cell-free-uplink": _CELL_FREE,
    "cell-free-downlink": _CELL_FREE.replace(link="downlink", power_dbm=43.01, rrh_power_dbm=23.01),
    "ofdm-uplink": GridScenario(),
    "ofdm-downlink": GridScenario(link="downlink", power_dbm=42.8),
}
