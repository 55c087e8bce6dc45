"""Finds the method, K and shortlist of most rate within a capacity, and what the rivals need."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from cranjax.core.algorithm import Algorithm, Config
from cranjax.core.entries import Entry
from cranjax.core.problem import Drops
from cranjax.fronthaul.planning.candidate import Candidate, Choice, climb

FINALISTS, FINAL_MARGIN = 3, 0.1  # how many are run in full, and how near the best estimate
RUNG, RUNGS = 3**0.25, 4  # a rival's need is sought up to RUNG^RUNGS times the capacity
SHORTLISTS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
USUAL_SHORTLIST = 48  # where the search starts, if there are many more users


class Search:
    """`ready(entry)` loads a method, and `drops` are validation drops."""

    def __init__(
        self, problem: Any, ready: Callable[[Entry], Algorithm], drops: list[Drops], fixed: Config
    ) -> None:
        dims, listed = fixed.get("dims"), fixed.get("reported_users")
        self._make = functools.partial(Candidate, problem=problem, ready=ready, drops=drops)
        rrhs, antennas, users = problem.shape
        self._dims = range(dims, dims + 1) if dims else range(1, min(antennas, users) + 1)
        self._usual = min(self._dims, key=lambda k: abs(k - math.ceil(users / rrhs)))
        self._most_central = self._dims[-1]  # for a rival: one above the best K without round trips
        lists = [size for size in SHORTLISTS if 3 * size <= 2 * users]
        self._lists: list[int | None] = [listed] if listed else [*lists, None]
        self._usual_list = min(len(self._lists) - 1, SHORTLISTS.index(USUAL_SHORTLIST))
        self._candidates: dict[str, Candidate] = {}

    def winner(self, entries: Sequence[Entry], capacity: float, trips: float) -> Choice | None:
        self._most_central = self._dims[-1]
        choices = self._choices([e for e in entries if self._trips(e) <= trips], capacity)
        local = [choice for choice in choices if not choice.candidate.method.round_trips]
        self._most_central = (
            min(local[0].entry.settings["dims"] + 1, self._dims[-1]) if local else self._dims[-1]
        )
        finalists = [c for c in choices[:FINALISTS] if c.value > choices[0].value - FINAL_MARGIN]
        # An estimate does not see what finer reports do for a central design, so they are tried.
        for choice in [c for c in finalists if c.candidate.method.round_trips]:
            if bits := choice.candidate.most_bits(capacity, choice.report_bits + 1):
                finalists.append(choice._replace(bits=bits, report_bits=choice.report_bits + 1))
        return max(map(Choice.run, finalists), key=_worth, default=None)

    def rival(self, entries: Sequence[Entry], capacity: float) -> Choice | None:
        return next(iter(self._choices(entries, capacity)), None)

    def need(self, entries: Sequence[Entry], capacity: float, winner: Choice) -> float | None:
        """The least capacity at which a rival matches the winner, unless that is far more."""
        rough = self._need(entries, capacity, winner, capacity)
        return (
            self._need(entries, capacity, winner, rough)
            if rough and rough > 1.1 * capacity
            else rough
        )

    def _need(
        self, entries: Sequence[Entry], capacity: float, winner: Choice, near: float
    ) -> float | None:
        here = self.rival(entries, near)  # whose full run shows how far its estimates are off
        target = winner.value - (here.run().value - here.value if here else 0) - 1e-4

        def reaches(capacity: float) -> bool:
            return _worth(self.rival(entries, capacity)) >= target

        high = next(filter(reaches, (capacity * RUNG**n for n in range(RUNGS + 1))), None)
        low = high and high / RUNG
        while high and low and high / low > 1.01:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if reaches(middle) else (middle, high)
        return high

    def _choices(self, entries: Sequence[Entry], capacity: float) -> list[Choice]:
        """Each entry at its best K, best first, with the shortlist that suits the leader."""
        at = functools.cache(lambda n: self._listing(entries, capacity, self._lists[n]))
        if (start := next(filter(at, range(self._usual_list, -1, -1)), None)) is None:
            return []
        leader = at(start)[0].candidate.entry

        def value(n: int) -> float:
            return _worth(self._candidate(leader, reported_users=self._lists[n]).best(capacity))

        best = climb(functools.cache(value), start, range(len(self._lists)))
        return max(at(start), at(best), key=lambda found: _worth(next(iter(found), None)))

    def _listing(self, entries: Sequence[Entry], capacity: float, listed: Any) -> list[Choice]:
        """Round trips only ever lower the best K."""
        found: list[Choice] = []
        for entry in sorted(entries, key=self._trips):
            local = [choice for choice in found if not choice.candidate.method.round_trips]
            start = max(local, key=_worth).entry.settings["dims"] if local else self._usual
            allowed = (
                range(self._dims.start, start + 1) if local and self._trips(entry) else self._dims
            )
            if not local and self._trips(entry):
                start, allowed = (
                    min(start, self._most_central),
                    range(allowed.start, self._most_central + 1),
                )
            entry = entry._replace(settings={"reported_users": listed} | entry.settings)
            found += filter(None, [self._at_best_dims(entry, capacity, start, allowed)])
        return sorted(found, key=_worth, reverse=True)

    def _at_best_dims(
        self, entry: Entry, capacity: float, start: int, allowed: range
    ) -> Choice | None:
        at = functools.cache(lambda dims: self._candidate(entry, dims=dims).best(capacity))
        fitting = filter(at, range(start, allowed.start - 1, -1))
        return at(climb(lambda dims: _worth(at(dims)), next(fitting, start), allowed))

    def _trips(self, entry: Entry) -> int:
        usual = {"dims": self._usual, "reported_users": self._lists[self._usual_list]}
        return self._candidate(entry, **usual).method.round_trips

    def _candidate(self, entry: Entry, **settings: Any) -> Candidate:
        settings = {k: v for k, v in sorted((entry.settings | settings).items()) if v is not None}
        if (key := str(entry := entry._replace(settings=settings))) not in self._candidates:
            self._candidates[key] = self._make(entry)
        return self._candidates[key]


def _worth(choice: Choice | None) -> float:
    return choice.value if choice else -math.inf
