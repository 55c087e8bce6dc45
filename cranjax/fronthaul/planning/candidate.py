"""One method at one K, and its best bit depths for a capacity.

A design changes slowly with the bit depths. So it is made only every few bits, and a sample of its
blocks is scored again at many depths.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from cranjax.core import driver, mesh
from cranjax.core.algorithm import Algorithm, Config
from cranjax.core.entries import Entry
from cranjax.core.problem import Drops
from cranjax.fronthaul.link.load import Load
from cranjax.fronthaul.link.scoring import score
from cranjax.fronthaul.link.shortlist import shortened
from cranjax.fronthaul.scenario import MAX_BITS
from cranjax.numerics.precision import precision

REPORT_BITS = range(4, 19)  # per real component of F. Other reports get 4 fewer, and at least 5
USUAL_BITS, USUAL_REPORT_BITS = 8, 11
DESIGN_BITS = 3  # the spacing of the depths at which designs are made
LEAST_GAIN = 0.015  # bit/s/Hz
SAMPLED_SLOTS = 2  # of each drop


class Choice(NamedTuple):
    value: float  # the objective, on validation drops
    candidate: "Candidate"
    bits: float
    report_bits: int

    @property
    def entry(self) -> Entry:
        entry = self.candidate.entry
        return entry._replace(settings=entry.settings | _depths(self.bits, self.report_bits))

    def run(self) -> "Choice":
        """With the value of a full run, in place of an estimate."""
        return self._replace(value=self.candidate.run(self.bits, self.report_bits))


class Candidate:
    def __init__(
        self, entry: Entry, problem: Any, ready: Callable[[Entry], Algorithm], drops: list[Drops]
    ) -> None:
        usual = _depths(USUAL_BITS, USUAL_REPORT_BITS)
        algorithm = ready(entry._replace(settings=entry.settings | usual))
        self.entry, self.drops, self.problem = entry, drops, problem.changed(algorithm.changes)
        self.method = algorithm.build(self.problem)
        self._ledger, self._samples = functools.cache(self._count), functools.cache(self._sample)
        self._estimate = functools.cache(self._rescore)

    def best(self, capacity: float) -> Choice | None:
        """The best share of the capacity between the samples and the reports, as estimated."""
        most = functools.partial(self.most_bits, capacity)
        designed = DESIGN_BITS * max(round(most(USUAL_REPORT_BITS) / DESIGN_BITS), 1)
        designed = USUAL_BITS if self.problem.scenario.grid else designed  # where a run is long

        def value(report_bits: int) -> float:
            bits = most(report_bits)
            return self._estimate(designed, bits, report_bits) if bits else -math.inf

        if self.problem.scenario.quantiser == "entropy":
            fitting = filter(most, range(USUAL_REPORT_BITS, REPORT_BITS.start, -1))
            best = climb(value, next(fitting, REPORT_BITS.start), REPORT_BITS)
        else:  # whole bits leave some over, which go to the reports
            best = max({most(bits): bits for bits in REPORT_BITS}.values(), key=value)
        return Choice(value(best), self, most(best), best) if most(best) else None

    def most_bits(self, capacity: float, report_bits: int) -> float:
        """For the samples, or 0 if not even one fits."""
        if report_bits not in REPORT_BITS:
            return 0
        s, sent = self.problem.scenario, self._ledger(report_bits).total.bits
        one, two = (Load.of(s.replace(bits=bits), self.problem.field, sent) for bits in (1, 2))
        bits = 1 + (1e9 * capacity - one.signalling - one.samples) / (two.samples - one.samples)
        steps = 100 if s.quantiser == "entropy" else 1
        return min(math.floor(steps * bits) / steps, MAX_BITS) * (bits >= 1)

    def run(self, bits: float, report_bits: int) -> float:
        problem = self.problem.changed(_depths(bits, report_bits))
        return self._value(self._map(lambda drops: problem.run(self.method, drops).rates[-1]))

    def _count(self, report_bits: int) -> driver.Ledger:
        problem = self.problem.changed(_depths(USUAL_BITS, report_bits))
        return precision(self.drops[0].double)(problem.ledger)(self.method, self.drops[0])

    def _sample(self, bits: int) -> list[list[tuple]]:
        """For each chunk, (W, F, blocks) in a few scored slots."""
        problem = self.problem.changed(_depths(bits, USUAL_REPORT_BITS + 2))

        def sample(drops: Drops) -> list[tuple]:
            made: dict[str, list] = {"": [], ".f": []}
            problem.run(self.method, drops, record=lambda suffix, x: made[suffix].append(x))
            first, count = getattr(problem.scenario, "warm_up_slots", 0), len(drops.slots)
            middles = first + (np.arange(SAMPLED_SLOTS) + 0.5) * (count - first) / SAMPLED_SLOTS
            return [problem.sample_of(made, drops, slot) for slot in sorted(set(map(int, middles)))]

        return self._map(sample)

    def _rescore(self, designed: int, bits: float, report_bits: int) -> float:
        problem = self.problem.changed(_depths(bits, report_bits))
        most, samples = problem.most_bits(self._ledger(report_bits)), iter(self._samples(designed))
        rules = (
            problem.link,
            problem.scenario.bit_allocation,
            "estimate",
            problem.takes_rows_as_given,
        )

        def rates(w: Any, f: Any, blocks: Any) -> Any:
            f = shortened(problem.link.shortlist, f, blocks.gain)
            return score(w, driver.sent(f, report_bits, None), most, blocks, *rules)

        return self._value(self._map(lambda _: jnp.concatenate([rates(*x) for x in next(samples)])))

    def _map(self, function: Callable[[Drops], Any]) -> list:
        return [precision(drops.double)(function)(drops) for drops in self.drops]

    def _value(self, rates: list) -> float:
        return float(self.problem.utility(np.concatenate(mesh.gather(rates), dtype=np.float32)))


def climb(value: Callable[[int], float], start: int, allowed: range) -> int:
    """A local maximum, reached by steps that are each worth taking."""
    for step in (1, -1):
        at = start
        while at + step in allowed and value(at + step) > value(at) + LEAST_GAIN:
            at += step
        if at != start:
            return at
    return start


def _depths(bits: float, report_bits: int) -> Config:
    bits, first = bits if bits % 1 else int(bits), min(max(report_bits - 4, 5), 14)
    return {"bits": bits, "signalling_bits": first, "last_report_bits": report_bits}
