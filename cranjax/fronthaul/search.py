"""Finds the method, K, bits and signalling bits that give the most rate within a capacity.

A design changes slowly with the bit depths. So each candidate is run once for each K and few bits,
and a sample of its blocks is scored again at many depths. Only the best are then run in full.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from cranjax.core import driver, mesh
from cranjax.core.algorithm import Algorithm, Config
from cranjax.core.entries import Entry
from cranjax.core.problem import Drops
from cranjax.fronthaul.link.load import Load
from cranjax.fronthaul.link.scoring import score
from cranjax.fronthaul.scenario import MAX_BITS
from cranjax.numerics.precision import precision

REPORT_BITS = range(4, 19)  # per real component of F. Other reports get 4 fewer, and at least 5
USUAL_REPORT_BITS = 11
DESIGN_BITS = 3  # the spacing of the depths at which designs are made
SAMPLED_SLOTS = 2  # of each drop
FINALISTS, FINAL_MARGIN = 3, 0.1  # how many are run as they would be used, and how near the best
MOST_EXTRA = 3  # times the capacity, up to which a rival's need is sought


class Choice(NamedTuple):
    value: float  # the objective, on validation drops
    candidate: Any
    settings: Config  # the bit depths

    @property
    def entry(self) -> Entry:
        entry = self.candidate.entry
        return entry._replace(settings=entry.settings | self.settings)


class Candidate:
    """One method at one K."""

    def __init__(self, search: "Search", entry: Entry) -> None:
        self.search, self.entry = search, entry
        self.algorithm = search.ready(
            entry._replace(settings=entry.settings | _depths(8, USUAL_REPORT_BITS))
        )
        self.method = self.algorithm.build(self._problem({}))
        self.ledger, self._samples = functools.cache(self._ledger), functools.cache(self._sample)
        self._rescored = functools.cache(self._rescore)

    def best(self, capacity: float) -> Choice | None:
        """The best share of the capacity between the samples and the reports, as estimated."""
        designed = DESIGN_BITS * max(
            round(self._most_bits(capacity, USUAL_REPORT_BITS) / DESIGN_BITS), 1
        )

        def value(report_bits: int) -> float:
            bits = self._most_bits(capacity, report_bits)
            return self._rescored(designed, bits, report_bits) if bits else -math.inf

        if self.search.problem.scenario.quantiser == "entropy":
            usual = (
                r for r in REPORT_BITS if r <= USUAL_REPORT_BITS and self._most_bits(capacity, r)
            )
            report_bits = _climb(value, next(iter(sorted(usual, reverse=True)), 4), REPORT_BITS)
        else:  # whole bits leave some over, which go to the reports
            report_bits = max(
                {self._most_bits(capacity, r): r for r in REPORT_BITS}.values(), key=value
            )
        return self.fitted(capacity, report_bits, lambda _: value(report_bits))

    def fitted(
        self, capacity: float, report_bits: int, value: Callable[[Config], float]
    ) -> Choice | None:
        bits = report_bits in REPORT_BITS and self._most_bits(capacity, report_bits)
        return (
            Choice(value(settings := _depths(bits, report_bits)), self, settings) if bits else None
        )

    def run(self, settings: Config, record: Any = None) -> float:
        problem = self._problem(settings)
        runs = self.search.map(
            lambda drops: problem.run(self.method, drops, record=record).rates[-1]
        )
        return _value(problem, runs)

    def _problem(self, settings: Config) -> Any:
        return self.search.problem.changed(self.algorithm.changes | settings)

    def _ledger(self, report_bits: int) -> driver.Ledger:
        problem, drops = self._problem(_depths(8, report_bits)), self.search.drops[0]
        return precision(drops.double)(problem.ledger)(self.method, drops)

    def _most_bits(self, capacity: float, report_bits: int) -> float:
        """For the samples, or 0 if not even one fits."""
        problem, sent = self._problem(_depths(8, report_bits)), self.ledger(report_bits).total.bits
        load = Load.of(problem.scenario, problem.field, sent)
        per_bit = (
            Load.of(problem.scenario.replace(bits=9), problem.field, sent).samples - load.samples
        )
        steps = 100 if problem.scenario.quantiser == "entropy" else 1
        bits = math.floor(
            steps * (8 + (1e9 * capacity - load.signalling - load.samples) / per_bit) - 1e-9
        )
        return min(bits / steps, MAX_BITS) if bits >= steps else 0

    def _sample(self, bits: int) -> list[list[tuple]]:
        """For each chunk, (W, F, blocks) in a few scored slots."""
        problem = self._problem(_depths(bits, USUAL_REPORT_BITS + 2))

        def sample(drops: Drops) -> list[tuple]:
            made: dict[str, list] = {"": [], ".f": []}
            problem.run(self.method, drops, record=lambda suffix, x: made[suffix].append(x))
            first, count = getattr(problem.scenario, "warm_up_slots", 0), len(drops.slots)
            middles = first + (np.arange(SAMPLED_SLOTS) + 0.5) * (count - first) / SAMPLED_SLOTS
            return [problem.sample_of(made, drops, slot) for slot in sorted(set(map(int, middles)))]

        return self.search.map(sample)

    def _rescore(self, designed: int, bits: float, report_bits: int) -> float:
        problem, samples = self._problem(_depths(bits, report_bits)), iter(self._samples(designed))
        rules = problem.scenario.bit_allocation, "estimate", problem.takes_rows_as_given

        def rates(drops: Drops) -> Any:
            known = (
                (w, driver.sent(f, report_bits, None), blocks) for w, f, blocks in next(samples)
            )
            most = problem.most_bits(self.ledger(report_bits))
            return jnp.concatenate(
                [score(w, f, most, b, problem.link, *rules) for w, f, b in known]
            )

        return _value(problem, self.search.map(rates))


class Search:
    """`ready(entry)` loads a method. Without `entries`, every method's own `plans` are tried."""

    def __init__(
        self,
        problem: Any,
        ready: Callable[[Entry], Algorithm],
        drops: list[Drops],
        entries: Sequence[Entry],
        rivals: Sequence[Entry],
        dims: int | None,
        most_trips: float,
    ) -> None:
        self.problem, self.ready, self.drops, self.most_trips = problem, ready, drops, most_trips
        self.entries, self.rivals = entries, rivals
        rrhs, _, users = problem.shape
        self._dims = range(dims, dims + 1) if dims else range(1, min(problem.shape[1:]) + 1)
        self._usual = min(self._dims, key=lambda k: abs(k - math.ceil(users / rrhs)))
        self._candidates: dict[tuple, Candidate] = {}

    def map(self, function: Callable[[Drops], Any]) -> list:
        return [precision(drops.double)(function)(drops) for drops in self.drops]

    def winner(self, capacity: float) -> Choice | None:
        allowed = [entry for entry in self.entries if self._trips(entry) <= self.most_trips]
        choices = self._choices(allowed, capacity)
        finalists = [c for c in choices[:FINALISTS] if c.value > choices[0].value - FINAL_MARGIN]
        tried = (
            c.candidate.fitted(capacity, c.settings["last_report_bits"] + more, c.candidate.run)
            for c in finalists
            for more in (0, 1)[: 1 + (c.candidate.ledger(USUAL_REPORT_BITS).round_trips > 0)]
        )
        return max(filter(None, tried), key=lambda choice: choice.value, default=None)

    def rival(self, name: str, capacity: float) -> Choice | None:
        named = [entry for entry in self.rivals if entry.method == name]
        return next(iter(self._choices(named, capacity)), None)

    def need(self, name: str, capacity: float, winner: Choice) -> float | None:
        """The least capacity at which a rival matches the winner, unless that is far more."""
        here = self.rival(name, capacity)  # whose full run shows how far its estimates are off
        target = winner.value - (here.candidate.run(here.settings) - here.value if here else 0)

        def reaches(capacity: float) -> bool:
            return (
                choice := self.rival(name, capacity)
            ) is not None and choice.value >= target - 1e-4

        steps = (x for x in capacity * np.geomspace(1, MOST_EXTRA, 5) if reaches(float(x)))
        if (high := float(next(steps, 0))) == 0:
            return None
        low = high / MOST_EXTRA**0.25 if high > capacity else capacity / 2
        while high / low > 1.01:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if reaches(middle) else (middle, high)
        return high

    def _choices(self, entries: Sequence[Entry], capacity: float) -> list[Choice]:
        """Each entry at its best K, best first. Round trips only ever lower the best K."""
        found: list[Choice] = []
        for entry in sorted(entries, key=lambda entry: self._trips(entry)):
            local = [c for c in found if not c.candidate.ledger(USUAL_REPORT_BITS).round_trips]
            start = max(local, key=_worth).entry.settings["dims"] if local else self._usual
            central = local and self._trips(entry)
            allowed = range(self._dims.start, start + 1) if central else self._dims
            at = functools.cache(lambda dims, e=entry: self._candidate(e, dims).best(capacity))
            fitting = (k for k in range(start, self._dims.start - 1, -1) if at(k))
            best = _climb(lambda dims, at=at: _worth(at(dims)), next(fitting, start), allowed)
            found += filter(None, [at(best)])
        return sorted(found, key=_worth, reverse=True)

    def _trips(self, entry: Entry) -> int:
        method = self._candidate(entry, self._usual).method
        return sum(exchange.repeats for exchange in method.exchanges)

    def _candidate(self, entry: Entry, dims: int) -> Candidate:
        if (key := (str(entry), dims)) not in self._candidates:
            entry = entry._replace(settings=entry.settings | {"dims": dims})
            self._candidates[key] = Candidate(self, entry)
        return self._candidates[key]


def _depths(bits: float, report_bits: int) -> Config:
    first = min(max(report_bits - 4, 5), 14)
    return {
        "bits": bits if bits % 1 else int(bits),
        "signalling_bits": first,
        "last_report_bits": report_bits,
    }


def _value(problem: Any, rates: list) -> float:
    return float(problem.utility(jnp.asarray(np.concatenate(mesh.gather(rates)), np.float32)))


def _worth(choice: Choice | None) -> float:
    return choice.value if choice else -math.inf


def _climb(value: Callable[..., float], start: int, allowed: range) -> int:
    """A local maximum, reached by steps that each gain more than rounding."""
    for step in (1, -1):
        at = start
        while at + step in allowed and value(at + step) > value(at) + 1e-3:
            at += step
        if at != start:
            return at
    return start
