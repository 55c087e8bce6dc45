"""Idealised methods. Their stations get more than B real bits carry, so every table marks them."""

import dataclasses
import math
from typing import Any, ClassVar, Self

import jax.numpy as jnp
from jax.random import wrap_key_data
from jaxtyping import Array, Complex, Int

from cranjax.core.algorithm import Algorithm, Validation
from cranjax.core.driver import Ledger, Traffic
from cranjax.core.method import Bound, Local, Method, Step, bind
from cranjax.core.options import linear, option
from cranjax.core.problem import Drops, Outcome
from cranjax.core.tuning import best_step_size
from cranjax.errors import InputError
from cranjax.feedback.codes.bits import LevelScale, decibels
from cranjax.feedback.codes.rvq import rvq
from cranjax.feedback.problem import Cells
from cranjax.feedback.scheme import Precoded, Scheme, User, median_db
from cranjax.feedback.tuning import station_value
from cranjax.feedback.wmmse import coordinated_wmmse, wmmse
from cranjax.numerics.linalg import abs2, energy

LEAKAGES = (0.0, 1e-3, 1e-2)


class AssumedNoise(Algorithm[Cells]):
    assumed_noise_db: float | None = option(
        None, "noise that a station assumes, over what its users hear (tuned)", low=-30, high=90
    )

    def tuned(self, problem: Cells, validation: Validation) -> Self:
        def at(signal_scale: float) -> Any:
            return self.replace(assumed_noise_db=round(-10 * math.log10(signal_scale), 2))

        if self.assumed_noise_db is not None:
            return self
        value = station_value(at(1), problem, validation)
        return at(best_step_size(lambda scale: value(at(scale))))


class Median(Algorithm[Cells]):
    median_db: float | None = option(
        None, "the median SINR, about which users report levels (measured)", low=-200, high=200
    )

    def tuned(self, problem: Cells, validation: Validation) -> Self:
        return self.replace(median_db=median_db(validation.map)) if self.median_db is None else self


class Levels(Median):
    """Some of a user's bits give its SINR, on a scale about the median user's."""

    fourth_bit: ClassVar[int] = 20  # from this B up; below it there are 3
    level_bits: int | None = option(
        None, "best-user and zero-forcing: the bits that report SINR (3 or 4)", low=1, high=8
    )

    def resolved(self, problem: Cells) -> Self:
        bits = problem.sizes.feedback_bits
        if (self.level_bits or 0) >= bits:
            raise InputError(
                f"--level_bits={self.level_bits} leaves none of {bits} bits for the direction"
            )
        return self.filled(level_bits=min(3 + (bits >= self.fourth_bit), bits // 2))

    def levels(self, problem: Cells) -> LevelScale:
        assert self.level_bits is not None and self.median_db is not None
        return LevelScale(self.level_bits, self.median_db + 6 * (not problem.scenario.fair), 7)


class Nominal(Algorithm[Cells]):
    """A user sends its random codeword itself, and is charged the B bits of its index."""

    signalling = "reference"

    def run(self, drops: Drops, **options: Any) -> Outcome:
        bits = drops.problem.sizes.feedback_bits
        return super().run(drops, **options)._replace(ledgers=[Ledger(Traffic(bits, bits))])


class Coordinated(Algorithm[Cells]):
    """WMMSE over the whole network, at a centre that knows every link."""

    look, signalling = ("#E69F00", "v", "--"), "reference"
    iterations: int = option(
        20, "iterations of an untrained WMMSE; perfect-csi takes 10", low=1, high=10_000
    )

    def build(self, problem: Cells) -> Method:
        options = {"iterations": self.iterations, "fair": problem.scenario.fair}
        return Method(_all_links, finish=bind(_coordinate, cells=problem.sizes.cells, **options))


class PerfectCsi(AssumedNoise, Coordinated):
    """WMMSE in each cell alone, on its users' exact channels."""

    look = "#777777", "x", ":"
    iterations: int = dataclasses.field(
        default=10, metadata=Coordinated.fields()["iterations"].metadata
    )

    def build(self, problem: Cells) -> Method:
        station = _station(self, problem, 0.0, "best")
        return Scheme(User.channel, station, jnp.asarray).method(problem.sizes.cells)


class RvqWmmse(AssumedNoise, Nominal, Coordinated):
    """The same on directions from a random codebook of 2^B. The gains are given free."""

    look = "#997700", "^", "-."
    leakage: float | None = option(
        None, "rvq-wmmse: more assumed noise, per unit of the strongest gain (tuned)", low=0, high=1
    )

    def tuned(self, problem: Cells, validation: Validation) -> Self:
        free = self.leakage is None and self.assumed_noise_db is None
        trials = [
            AssumedNoise.tuned(self.filled(leakage=x), problem, validation)
            for x in LEAKAGES[: None if free else 1]
        ]
        return max(trials, key=validation.value) if free else trials[0]

    def build(self, problem: Cells) -> Method:
        report = bind(_rvq_channel, bits=problem.sizes.feedback_bits)
        station = _station(self, problem, self.leakage, "matched")
        return Scheme(report, station, jnp.asarray).method(problem.sizes.cells)


class BestUser(Levels, Nominal):
    """Users report an RVQ beam and its SINR level. The station serves the best of them alone."""

    look = "#56B4E9", "<", "--"

    def build(self, problem: Cells) -> Method:
        levels = self.levels(problem)
        report = bind(
            _beam_and_level, bits=problem.sizes.feedback_bits - levels.bits, levels=levels
        )
        return Scheme(report, _serve_best, _direction).method(problem.sizes.cells)


def _station(method: PerfectCsi | RvqWmmse, problem: Cells, leakage: Any, start: str) -> Bound:
    options = {"iterations": method.iterations, "start": start, "fair": problem.scenario.fair}
    return bind(_wmmse, linear(method.assumed_noise_db), leakage, **options)


def _wmmse(noise: Array, leakage: Array, h: Complex[Array, "user rx tx"], **options: Any) -> Array:
    return wmmse(h, snr=1 / (noise * (1 + leakage * energy(h, (-2, -1)).max())), **options)


def _rvq_channel(user: User, *, bits: int) -> Complex[Array, "rx tx"]:
    channel = user.channel()
    entries = channel.ravel()
    return (jnp.sqrt(energy(entries)) * rvq(wrap_key_data(user.seed), entries, bits)).reshape(
        channel.shape
    )


def _beam_and_level(
    user: User, *, bits: int, levels: LevelScale
) -> tuple[Complex[Array, " tx"], Int[Array, ""]]:
    channel = user.strongest_mode()
    beam = rvq(wrap_key_data(user.seed), channel, bits).conj()
    sinr = abs2(jnp.sum(channel * beam))
    return beam, jnp.where(sinr > 0, levels.index(decibels(sinr)), -1)


def _direction(report: tuple[Array, Array]) -> Complex[Array, " tx"]:
    return report[0].conj()


def _serve_best(
    reports: tuple[Complex[Array, "user tx"], Int[Array, " user"]],
) -> Complex[Array, "user tx 1"]:
    beams, levels = reports
    served = (jnp.arange(len(levels)) == jnp.argmax(levels)) & (levels >= 0)
    return jnp.where(served[:, None], beams, 0)[..., None]


def _all_links(local: Local) -> Step:
    return Step(design=None, report=local.h.links)


def _coordinate(central: Any, state: Any, links: Array, *, cells: int, **options: Any) -> Precoded:
    return Precoded(coordinated_wmmse(links.reshape(cells, -1, *links.shape[1:]), **options))
