"""`adaptive`: the mixture code at the users, and the learned station. One model serves any B."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Complex

from cranjax.core.algorithm import PRETRAINED, Batches, Config, Stage, Validation
from cranjax.core.method import Method, bind
from cranjax.core.options import option
from cranjax.core.problem import Drops
from cranjax.core.settings import TrainingSettings
from cranjax.errors import InputError
from cranjax.feedback.codes.mixture_code import MixtureCode, kinds_met
from cranjax.feedback.codes.mixture_plan import USUAL_KINDS, USUAL_MEDIAN_DB, Policy
from cranjax.feedback.methods.learned import LearnedScheme
from cranjax.feedback.methods.references import Median
from cranjax.feedback.methods.steering import Steering
from cranjax.feedback.problem import Cells
from cranjax.feedback.scheme import Scheme, median_db
from cranjax.feedback.station import Setting, Station

WIDTH = 32
SURE_MEDIAN_DB = 18


class StationTraining(TrainingSettings):
    mix: bool = option(False, "adaptive: train on many codes, channels and numbers of users")


class Adaptive(LearnedScheme, Median):
    look, Training = ("#009E73", "D", "-"), StationTraining
    kinds: tuple[float, ...] | None = option(
        None, "adaptive: how often each of its 8 kinds of fading is met (measured)", low=0
    )
    few_ports: bool | None = option(
        None, "adaptive: describe independent fading on the first few ports (where that gains)"
    )

    def resolved(self, problem: Cells) -> Self:
        if self.kinds is not None and (len(self.kinds) != len(USUAL_KINDS) or not any(self.kinds)):
            raise InputError(f"--kinds must be {len(USUAL_KINDS)} shares, not all of them zero")
        return self

    def tuned(self, problem: Cells, validation: Validation) -> Self:
        if isinstance(self.trained.model, Steering):
            return self
        kinds = self.kinds or _kinds(problem, validation.map)
        met: Any = super().tuned(problem, validation).replace(kinds=kinds)
        # The policy's rule is for cells that interfere. Against noise, array gain counts for more.
        sure = problem.sizes.cells > 1 and met.median_db >= SURE_MEDIAN_DB
        if sure or self.few_ports is not None or not met.policy(problem).few_ports:
            return met
        return max((met.replace(few_ports=few) for few in (True, False)), key=validation.value)

    def policy(self, problem: Cells) -> Policy:
        met: Any = self.filled(**self.trained.about["model"]["met"])
        (_, users, _, _, bits), fair = problem.sizes, problem.scenario.fair
        return Policy.suiting(bits, users, met.median_db, met.kinds, fair, self.few_ports)

    def build(self, problem: Cells) -> Method:
        if isinstance(self.trained.model, Steering):
            return super().build(problem)
        *_, tx, bits = problem.sizes
        code = MixtureCode.of(bits, tx, problem.scenario.polarisations, self.policy(problem))
        return protocol(problem, self.trained.model, code, bind(_mean, code, antennas=tx), False)

    def networks(self, config: Config, rngs: Any) -> Any:
        return (Steering if "fits" in config else Station)(**config["sizes"], rngs=rngs)

    def shipped(self, problem: Cells) -> Path:
        return PRETRAINED / "feedback" / "adaptive"

    def fitted(self, problem: Cells, config: Config, owner: str) -> Config:
        return super().fitted(problem, config, owner) if "fits" in config else config

    def first_weights(self, problem: Cells, settings: Any, on_file: bool) -> str | Path | None:
        return settings.checkpoint or (None if settings.mix else self.shipped(problem))

    def effort(self, settings: Any) -> tuple[int, int, float]:
        return (20_000 if settings.mix else 500), 8, 3e-3

    def configure(
        self, problem: Cells, settings: Any, validation: list[Drops], start: Config | None
    ) -> Config:
        if settings.mix and start and "fits" in start:
            raise InputError("--mix cannot start from a model for one B; drop --checkpoint")
        config = start or {"architecture": "compact", "sizes": {"width": WIDTH}}
        if settings.mix:
            return config | {"met": {"median_db": USUAL_MEDIAN_DB, "kinds": USUAL_KINDS}}

        def each(function: Callable) -> list:
            return list(map(function, validation))

        return config | {"met": {"median_db": median_db(each), "kinds": _kinds(problem, each)}}

    def batches(self, problem: Cells, settings: Any, data: Callable[..., Batches]) -> Batches:
        from cranjax.feedback.methods import mix

        return mix.batches(problem, settings, data) if settings.mix else data(problem)

    def stages(self, problem: Cells, settings: Any, config: Config, fresh: bool) -> list[Stage]:
        from cranjax.feedback.methods import mix

        (stage,) = super().stages(problem, settings, config, fresh)
        return [stage._replace(loss=mix.loss, score=mix.value) if settings.mix else stage]


def protocol(
    problem: Cells, station: Station, code: Any, read: Callable, fixed: bool, noise_db: Any = 0.0
) -> Method:
    """Any `code` that reads into beliefs, under the station, which may assume more noise."""
    cells, _, _, tx, _ = problem.sizes
    setting = Setting(problem.scenario.fair, cells > 1, fixed)
    precode = bind(_precode, station, code, setting, noise_db, antennas=tx)
    return Scheme(bind(type(code).write, code), precode, read).method(cells)


def _kinds(problem: Cells, batches: Callable) -> tuple[float, ...]:
    return kinds_met(batches, problem.sizes.antennas, problem.scenario.polarisations)


def _precode(
    station: Station,
    code: Any,
    setting: Setting,
    noise_db: Array,
    bits: Bool[Array, "user bit"],
    *,
    antennas: int,
) -> Complex[Array, "user tx 1"]:
    beliefs = jax.vmap(code.read)(bits)
    v = station(beliefs._replace(level_db=beliefs.level_db - noise_db), setting)
    return jnp.pad(v, ((0, 0), (0, antennas - v.shape[1]), (0, 0)))


def _mean(code: MixtureCode, bits: Bool[Array, " bit"], *, antennas: int) -> Complex[Array, " tx"]:
    mean = code.read(bits).mean
    return jnp.pad(mean, (0, antennas - len(mean)))
