"""`plan`: the settings that give the most rate within each fronthaul capacity."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from cranjax.core.entries import Entry, Methods
from cranjax.core.loading import load
from cranjax.core.options import Options, command_line, flag_list, option
from cranjax.core.problem import Drops
from cranjax.core.source import Stream
from cranjax.core.system import Scenario
from cranjax.errors import InputError
from cranjax.evaluation.api import Comparison, ready
from cranjax.evaluation.chunks import VALIDATION_DRAWS, chunk_size, chunks
from cranjax.evaluation.results import Results
from cranjax.files.admission import open_problem
from cranjax.numerics.lapack import single_threaded_blas
from cranjax.requests import Request

CHOSEN = ("bits", "signalling_bits", "reply_bits", "last_report_bits")
LEAST_DROPS = 2  # of a grid, to search on


class Wanted(Options):
    fronthaul_gbps: tuple[float, ...] = option((), "capacities", low=1e-9, high=1e6)
    max_round_trips: int | None = option(None, "most round trips", low=0)


def plan(
    scenario: Scenario | str,
    fronthaul_gbps: float | Sequence[float] | str,
    methods: Methods | None = None,
    *,
    channels: Any = None,
    max_round_trips: int | None = None,
    **settings: Any,
) -> Results:
    """For each capacity per radio head, the best method, K, shortlist, bits and schedule.

    It searches on validation drops, and scores each winner, its rivals and no compression on the
    test drops. `about["plans"]` has each capacity's figures, and the `flags` that repeat them.
    `methods` replaces those that it tries, and `dims` and `reported_users` fix those.
    """
    *_, results = Planner(scenario, fronthaul_gbps, methods, channels, max_round_trips, settings)
    return results


class Planner:
    """Making one checks every input. Iterating gives the results so far, after each capacity."""

    def __init__(
        self,
        scenario: Any,
        gbps: Any,
        methods: Any,
        channels: Any,
        trips: int | None,
        settings: dict,
    ) -> None:
        gbps = gbps if isinstance(gbps, str) else np.ravel(gbps)
        self.wanted = Wanted(fronthaul_gbps=gbps, max_round_trips=trips)
        for name in settings.keys() & CHOSEN:
            raise InputError(f"plan chooses --{name} itself; leave it out")
        base = Request(scenario, [], {}, True)
        if not base.system.yardsticks or not self.wanted.fronthaul_gbps:
            raise InputError("plan needs a fronthaul scenario, and --fronthaul_gbps=X,Y,...")
        self.scenario, self.settings = scenario, settings
        self.request = request = Request(
            scenario, methods or [], settings | {"bits": 8}, channels is not None
        )
        self.problem: Any
        self.problem, self.file = open_problem(channels, request)
        self.reference, *self.rivals = request.system.yardsticks
        self._searched = self._held_out()
        self._uncompressed = self._comparison([Entry(self.reference, self.reference, {})], None)
        flags = request.flags | {
            "fronthaul_gbps": self.wanted.fronthaul_gbps,
            "max_round_trips": trips,
        }
        flags |= {"methods": ",".join(map(str, request.entries)) or None, "channels": channels}
        self.about = self._uncompressed.about | {"command": command_line("plan", flags | settings)}
        self.about |= {
            "unread": [],
            "searched_on_these_drops": self._searched is None and bool(self.file),
        }
        self.watch: Callable[[str, int, int], None] = lambda what, done, total: None

    def __iter__(self) -> Iterator[Results]:
        capacities, plans = sorted(set(self.wanted.fronthaul_gbps)), list[dict]()
        trips = math.inf if self.wanted.max_round_trips is None else self.wanted.max_round_trips
        named = {name: self._plans(Entry(name, name, {})) for name in self.request.system.methods}
        tried = [each for entry in self.request.entries for each in self._plans(entry) or [entry]]
        tried = tried or [each for own in named.values() for each in own]
        rival_entries = {name: named[name] for name in self.rivals}
        fixed = self.problem.scenario.parse(self.settings)
        search = self.problem.search(self._ready, self._drops(), fixed)
        results = self._uncompressed.run(keep_designs=False)
        results.about, before = results.about | self.about | {"plans": plans}, None
        for done, gbps in enumerate(capacities):
            self.watch(f"planning for {gbps:g} Gbit/s", done, len(capacities))
            with single_threaded_blas():
                if (winner := search.winner(tried, gbps, trips)) is None:
                    raise InputError(f"no design fits in --fronthaul_gbps={gbps:g}; give more")
                rivals = {name: search.rival(own, gbps) for name, own in rival_entries.items()}
                needs = {
                    name: search.need(own, gbps, winner) for name, own in rival_entries.items()
                }
            label, entry = f"plan at {gbps:g}", winner.entry
            entries = [c.entry._replace(label=f"{k} at {gbps:g}") for k, c in rivals.items() if c]
            run = self._comparison([entry._replace(label=label), *entries], gbps).run(
                keep_designs=False
            )
            value = float(self.problem.utility(run.user_rates(label)))
            if before and value < before[0]:  # what fitted in less fits in more
                value, entry, earlier = before
                run.methods[label] = results.methods[earlier]
                run.rates[label] = results.rates[earlier]
            before = value, entry, label
            results.rates |= run.rates
            results.methods |= {k: _gross(figures) for k, figures in run.methods.items()}
            plans.append(self._summary(gbps, entry, results, needs))
            yield dataclasses.replace(results, about=results.about | {"plans": list(plans)})

    def _summary(self, gbps: float, entry: Entry, results: Results, needs: dict) -> dict:
        figures, request = results.methods[label := f"plan at {gbps:g}"], self.request
        flags = request.flags | {"channels": self.file and self.file.store.given} | self.settings
        flags |= (
            {"methods": str(entry._replace(settings={}))}
            | entry.settings
            | {"fronthaul_gbps": gbps}
        )
        kept = ("mean_rate", "ci95", "fronthaul_bit_per_s", "signalling_bit_per_s")
        return (
            {"fronthaul_gbps": gbps, "label": label}
            | {key: figures[key] for key in kept}
            | {
                "flags": flag_list({k: v for k, v in flags.items() if k not in ("draws", "seed")}),
                "share_of_uncompressed": figures["mean_rate"]
                / (results.mean(self.reference).mean or 1),
                "cut_set_rate": self.problem.cut_set_rate(gbps),
                "rivals_need_gbps": needs,
            }
        )

    def _comparison(self, entries: list[Entry], gbps: float | None) -> Comparison:
        settings = self.settings | {"fronthaul_gbps": gbps, "bits": 8}
        if self._searched is not None and self.file:
            settings = {"draws": int(self._searched[0])} | settings
        request = Request(self.scenario, [], settings, self.file is not None)
        request.entries = [e._replace(settings={"bits": None} | e.settings) for e in entries]
        return Comparison(request, self.file)

    def _held_out(self) -> np.ndarray | None:
        """The draws of a file's last drops, which are searched on and not scored."""
        if not (file := self.file) or file.drops < 2:
            return None
        wanted = LEAST_DROPS if file.on_grid else VALIDATION_DRAWS
        if file.pool is not None:
            return (self.request.draws.draws or self.problem.scenario.default_draws) + np.arange(
                wanted
            )
        first = (file.drops - min(wanted, max(file.drops // 4, 1))) * file.draws_per_drop
        if (self.request.draws.draws or 0) > first:
            raise InputError(
                f"plan searches on the last of {file.name}; use --draws={first} or fewer"
            )
        return np.unique(np.linspace(first, file.draws - 1, wanted).astype(int))

    def _drops(self) -> list[Drops]:
        """In chunks of the test drops' size, so that they share its compiled code."""
        problem, file, key = self.problem, self.file, Stream.VALIDATION.key(self.request.draws.seed)
        wanted = LEAST_DROPS if problem.scenario.grid else VALIDATION_DRAWS
        source = problem.source(key)
        if file:
            first = np.unique(np.linspace(0, file.draws - 1, wanted).astype(int))
            numbers = first if self._searched is None else self._searched
            source, wanted = lambda n: file.read(numbers[n % len(numbers)]), len(numbers)
        size = chunk_size(problem, self._uncompressed.draws)
        count = size * min(-(-wanted // size), 4)
        return [chunk.drops for chunk in chunks(problem, source, key, count, size)]

    def _plans(self, entry: Entry) -> list[Entry]:
        tried = load(entry, self.request.system, self.problem).plans(self.problem)
        return [entry._replace(settings=own | entry.settings) for own in tried]

    def _ready(self, entry: Entry) -> Any:
        method = ready(entry, self.request.options, self.problem)
        return method.tuned(self.problem, self._uncompressed.validation)


def _gross(figures: dict) -> dict:
    """Every load fits, so the net rate is the rate."""
    return {key: value for key, value in figures.items() if key != "net_rate"}
