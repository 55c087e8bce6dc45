"""`type1` and `type2`: 5G's codebooks under `adaptive`'s station, which is tuned for each run."""

from typing import Self

from cranjax.core.algorithm import Config, Learned, Validation, Weights
from cranjax.core.method import Method, bind
from cranjax.core.options import linear, option
from cranjax.errors import InputError
from cranjax.feedback.codes.bits import LevelScale
from cranjax.feedback.codes.nr_code import LEVEL_BITS, NrCode
from cranjax.feedback.codes.nr_codebooks import PORTS, TypeOne, TypeTwo
from cranjax.feedback.methods.adaptive import Adaptive, protocol
from cranjax.feedback.methods.references import AssumedNoise, Median
from cranjax.feedback.problem import Cells
from cranjax.feedback.station import Station
from cranjax.feedback.tuning import coordinate_ascent, station_value

PHASES = {"8psk": 8, "qpsk": 4}
TRIED = {  # from the first of each
    "assumed_spread_deg": (10, 2, 5, 20, 60),
    "assumed_error_db": (-12, -24, -21, -18, -15, -9, -6, -3),
    "assumed_noise_db": (0, -4, 4),
}


class Type1(Median, AssumedNoise, Weights):
    look = "#AA4499", "X", "--"
    assumed_spread_deg: float | None = option(
        None, "type1, type2: the angular spread that a station assumes (tuned)", low=0, high=180
    )
    assumed_error_db: float | None = option(
        None, "the same: the sin^2 that it assumes of a codeword (tuned)", low=-40, high=10
    )

    def codebook(self, problem: Cells) -> TypeOne | TypeTwo:
        return TypeOne(problem.sizes.antennas // 2)

    def resolved(self, problem: Cells) -> Self:
        _check_ports(self.name, problem)
        if (needed := _bits(self.codebook(problem))) > problem.sizes.feedback_bits:
            raise InputError(f"{self.name} needs --feedback_bits={needed} or more")
        return self

    def learned(self) -> Learned:
        return Adaptive(name="adaptive", checkpoint=self.checkpoint)

    def tuned(self, problem: Cells, validation: Validation) -> Self:
        forms = Median.tuned(self, problem, validation).forms(problem.changed(self.changes))
        free = {name: values for name, values in TRIED.items() if getattr(self, name) is None}
        if not free and len(forms) == 1:
            return forms[0]
        start: Config = {name: values[0] for name, values in free.items()}
        forms = [form.filled(**start) for form in forms]
        trials = (coordinate_ascent(x, station_value(x, problem, validation), free) for x in forms)
        return max(trials, key=lambda trial: trial[0])[1]

    def forms(self, problem: Cells) -> list[Self]:
        return [self]

    def build(self, problem: Cells) -> Method:
        if not isinstance(self.trained.model, Station):
            raise InputError(
                f"{self.checkpoint} reads only adaptive's bits; drop it for {self.name}"
            )
        assert self.median_db is not None and self.assumed_spread_deg is not None
        levels = level_scale(self.median_db, problem.scenario.fair)
        assumed = self.assumed_spread_deg, linear(self.assumed_error_db)
        code = NrCode.of(self.codebook(problem), levels, problem.scenario.polarisations, *assumed)
        read = bind(NrCode.direction, code)
        return protocol(problem, self.trained.model, code, read, True, self.assumed_noise_db)


class Type2(Type1):
    """With `beams` given, it sends the bits that those need, even if they are more than B."""

    look = "#882255", "p", "-."
    beams: int | None = option(None, "type2: beams L (the best that fits)", low=2, high=4)
    phases: str | None = option(
        None, "type2: its phases (the best that fits)", choices=("qpsk", "8psk")
    )

    def codebook(self, problem: Cells) -> TypeTwo:
        return TypeTwo(problem.sizes.antennas // 2, self.beams or 2, PHASES[self.phases or "qpsk"])

    def resolved(self, problem: Cells) -> Self:
        _check_ports(self.name, problem)
        if (self.beams or 2) > (elements := problem.sizes.antennas // 2):
            raise InputError(f"--beams={self.beams}, but each polarisation has {elements} elements")
        return self if self.beams else super().resolved(problem)

    def forms(self, problem: Cells) -> list[Self]:
        """For each alphabet, the most beams that fit, since they can do all that fewer can."""
        sizes, fitting = problem.sizes, {}
        for beams in [self.beams] if self.beams else range(2, min(sizes.antennas // 2, 4) + 1):
            for phases in [self.phases] if self.phases else PHASES:
                form = self.replace(beams=beams, phases=phases)
                if _bits(form.codebook(problem)) <= sizes.feedback_bits:
                    fitting[phases] = form
        finest = fitting.get("8psk")
        forms = [
            x for x in fitting.values() if x is finest or not finest or x.beams != finest.beams
        ]
        return forms or [self.filled(phases="8psk")]


def level_scale(median_db: float, fair: bool) -> LevelScale:
    return LevelScale(LEVEL_BITS, median_db + 4 * (not fair), 7)


def _bits(codebook: TypeOne | TypeTwo) -> int:
    return sum(codebook.widths) + LEVEL_BITS


def _check_ports(name: str, problem: Cells) -> None:
    if (ports := problem.sizes.antennas) not in PORTS:
        listed = ", ".join(map(str, PORTS))
        raise InputError(f"a station has {ports} antennas, but {name} is defined for {listed}")
