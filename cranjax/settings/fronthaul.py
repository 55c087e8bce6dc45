"""The C-RAN scenarios, and the settings of the methods that compress their fronthaul."""

import dataclasses
import math
from typing import ClassVar, Self

from cranjax.settings.limits import MAX_ANTENNAS, MAX_RRHS, check_cran
from cranjax.settings.options import InputError, Options, option
from cranjax.settings.runs import Axes, FronthaulTraining

METHODS = (
    "single-cell",
    "evd",
    "modified-evd",
    "local-mmse",
    "local-dnn",
    "gd",
    "adam",
    "rmsprop",
    "meta-gru",
    "sketch",
    "subspace",
    "global",
)
QUANTISERS = ("uniform", "entropy", "bfp", "paper")
OBJECTIVES = ("sum", "weighted", "proportional-fair", "max-min")
MAX_BITS = 16


@dataclasses.dataclass(frozen=True)
class MethodSettings(Options):
    """Each method reads the fields that concern it. None leaves the choice to the method."""

    rounds: int | None = option(
        None, "rounds of gradient feedback (4; subspace: 1)", low=0, high=1000
    )
    sketch_rows: int | None = option(
        None, "rows L in the first report of sketch and subspace", low=1, high=MAX_ANTENNAS
    )
    central_steps: int | None = option(
        None, "gradient evaluations in one central optimisation", low=1, high=100_000
    )
    step_size: float | None = option(
        None, "step of gd, adam and rmsprop (tuned on validation draws)", low=0, high=1e6
    )
    regulariser: float | None = option(
        None, "local-mmse's lambda, in noise powers (10 at M = 32, 100 at 8)", low=1e-6, high=1e12
    )
    checkpoint: str | None = option(None, "folder of a trained model (the shipped one)")
    start: str = option(
        "local-dnn", "where gd, adam and rmsprop start", choices=("local-dnn", "local-mmse")
    )
    network_gains: bool = option(
        True, "let the compact networks read other radio heads' large-scale gains"
    )
    packed: bool = option(True, "send channel reports in triangular form, which is lossless")


@dataclasses.dataclass(frozen=True)
class Problem:
    """All that the rates and the objective depend on besides the channel, in linear units."""

    link: str
    gap: float = 1.0
    objective: str = "sum"
    user_weights: tuple[float, ...] | None = None
    quantiser: str = "uniform"
    bits: int | None = None
    rrh_limit: float | None = None  # in units of one user's share of the downlink power


@dataclasses.dataclass(frozen=True)
class Scenario(Options):
    """A C-RAN: its layout, propagation and radio constants. The defaults are `m32-uplink`."""

    system: ClassVar[str] = "fronthaul"
    methods: ClassVar[tuple[str, ...]] = METHODS
    default_methods: ClassVar[str] = "evd,local-mmse,local-dnn,meta-gru,sketch,global"
    learned_methods: ClassVar[tuple[str, ...]] = ("meta-gru", "local-dnn")
    method_settings: ClassVar[type[Options]] = MethodSettings
    training_settings: ClassVar[type[Options]] = FronthaulTraining
    axes: ClassVar[Axes] = Axes(
        names=("rrh", "antenna", "user"),
        antennas=("antenna",),
        layouts={
            "sionna": "draw rrh antenna user 1 symbol subcarrier",
            "cell-free-book": "(rrh antenna) draw user",
        },
    )
    # Checked against a file's sizes instead of the scenario's, when there is a file.
    sized_by_file: ClassVar[tuple[str, ...]] = ("dims", "cluster_size")

    link: str = option("uplink", "direction of the data", choices=("uplink", "downlink"))
    field: str = option("complex", "number field of the channels", choices=("complex", "real"))
    rrhs: int = option(19, "radio heads B, one per cell", low=1, high=MAX_RRHS)
    users_per_cell: int = option(2, "users dropped in each cell", low=1, high=1024)
    antennas: int = option(32, "antennas M per radio head or station", low=1, high=MAX_ANTENNAS)
    dims: int = option(2, "compressed dimensions K per radio head", low=1, high=MAX_ANTENNAS)
    cluster_size: int = option(17, "radio heads that serve each user", low=1, high=MAX_RRHS)

    placement: str = option("hexagonal", "radio heads' sites", choices=("hexagonal", "random"))
    site_distance_m: float = option(150.0, "distance between cell centres", low=1, high=1e5)
    height_m: float = option(30.0, "antennas' height above the users", low=0.1, high=1e4)
    loss_at_1m_db: float = option(41.74, "path loss at one metre", low=0, high=200)
    loss_per_decade_db: float = option(29.0, "path loss per tenfold distance", low=0, high=80)
    shadowing_db: float = option(0.0, "standard deviation of the shadowing", low=0, high=30)
    angular_spread_deg: float | None = option(
        None, "local scattering's angular standard deviation (uncorrelated)", low=0, high=180
    )
    rician_factor_db: float | None = option(
        None, "line-of-sight over scattered power (Rayleigh)", low=-100, high=100
    )

    power_dbm: float = option(
        23.0, "uplink: each user's power; downlink: the total", low=-200, high=200
    )
    noise_dbm_per_hz: float = option(-169.0, "noise density", low=-300, high=0)
    bandwidth_hz: float = option(20e6, "bandwidth, and fronthaul sample rate", low=1, high=1e12)
    snr_db: float | None = option(
        None, "one user's transmit power over the noise (from the powers)", low=-600, high=600
    )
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

    bits: int | None = option(
        None, "bits per real component of each dimension (unquantised)", low=1, high=MAX_BITS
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
    coherence_symbols: int = option(10_000, "symbols in a coherence block", low=1, high=10**12)
    fronthaul_gbps: float | None = option(
        None, "each radio head's fronthaul capacity, for the net rate", low=0, high=1e6
    )

    pilot_snr_db: float | None = option(
        None, "a pilot's SNR relative to one data symbol's (perfect CSI)", low=-200, high=200
    )
    pilots: int | None = option(None, "orthogonal pilots that users share (one each)", low=1)
    beams_from: str = option(
        "estimate", "the channel that the beamformers are given", choices=("estimate", "truth")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_sizes("the scenario", self.rrhs, self.antennas, self.users, vars(self))
        quantised, estimated = self.bits is not None, self.pilot_snr_db is not None
        needs = [
            ("rrh_power_dbm", self.link == "downlink", "a downlink scenario"),
            ("power_control", self.link == "uplink", "an uplink scenario"),
            ("user_weights", self.objective == "weighted", "--objective=weighted"),
            ("quantiser", quantised, "--bits"),
            ("bit_allocation", quantised, "--bits"),
            ("fronthaul_gbps", quantised, "--bits"),
            ("reply_bits", self.signalling_bits is not None, "--signalling_bits"),
            ("last_report_bits", self.signalling_bits is not None, "--signalling_bits"),
            ("pilots", estimated, "--pilot_snr_db"),
            ("beams_from", estimated, "--pilot_snr_db"),
        ]
        for name, met, need in needs:
            if not met and getattr(self, name) != getattr(Scenario, name):
                raise InputError(f"--{name} has no effect without {need}; use both or neither")
        if self.objective == "weighted" and not any(self.user_weights or ()):
            raise InputError("--objective=weighted needs --user_weights, not all of them zero")

    @property
    def users(self) -> int:
        return self.rrhs * self.users_per_cell

    @property
    def user_power_dbm(self) -> float:
        sharing = self.users if self.link == "downlink" else 1
        return self.power_dbm - 10 * math.log10(sharing)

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
    def problem(self) -> Problem:
        limit = self.rrh_power_dbm
        return Problem(
            link=self.link,
            gap=self.gap,
            objective=self.objective,
            user_weights=self.user_weights,
            quantiser=self.quantiser,
            bits=self.bits,
            rrh_limit=None if limit is None else linear(limit - self.user_power_dbm),
        )

    @property
    def inherited(self) -> dict[str, float]:
        """What a file of channels does not say, by the flag that changes it."""
        snr_db = round(10 * math.log10(self.snr), 2)
        sizes = {"dims": self.dims, "cluster_size": self.cluster_size}
        return {"snr_db": snr_db, "gap_db": self.gap_db} | sizes

    def on_file(self, name: str, shape: tuple[int, ...], field: str, **wanted: int) -> Self:
        """This scenario with a file's sizes and field. Each user's power stays as it was."""
        rrhs, antennas, users = shape
        self._check_sizes(name, rrhs, antennas, users, wanted)
        resized = self.replace(rrhs=rrhs, antennas=antennas, field=field, **wanted)
        shift_db = self.user_power_dbm - resized.user_power_dbm
        return resized.replace(power_dbm=self.power_dbm + shift_db)

    def check_users(self, users: int) -> None:
        """The number of users is a file's when there is one, so it is checked late."""
        if self.user_weights and len(self.user_weights) != users:
            raise InputError(
                f"--user_weights has {len(self.user_weights)} values, but there are {users} users"
            )

    @staticmethod
    def _check_sizes(owner: str, rrhs: int, antennas: int, users: int, sizes: dict) -> None:
        for name, most, things in (
            ("cluster_size", rrhs, "radio heads"),
            ("dims", antennas, "antennas per radio head"),
        ):
            if sizes[name] > most:
                raise InputError(
                    f"--{name}={sizes[name]}, but {owner} has {most} {things}; use {most} or fewer"
                )
        check_cran(owner, rrhs, antennas, users, sizes["dims"], sizes["cluster_size"])


def linear(db: float) -> float:
    return 10 ** (db / 10)


_M8 = Scenario(antennas=8, cluster_size=7)
SCENARIOS = {
    "m8-uplink": _M8,
    "m8-downlink": _M8.replace(link="downlink", power_dbm=42.8),
    "m32-uplink": Scenario(),
    "m32-downlink": Scenario(link="downlink", power_dbm=42.8),
    "b190-uplink": Scenario(rrhs=190),
    "b190-downlink": Scenario(rrhs=190, link="downlink", power_dbm=52.8),
}
