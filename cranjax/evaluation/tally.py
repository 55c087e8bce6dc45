"""Runs one method chunk by chunk, and sums up its outcomes."""

import collections
from typing import Any

import numpy as np

from cranjax.core import mesh
from cranjax.core.algorithm import Algorithm
from cranjax.core.problem import Problem
from cranjax.core.stopwatch import Stopwatch
from cranjax.errors import InputError
from cranjax.evaluation.chunks import Chunk
from cranjax.evaluation.declared import Declared
from cranjax.evaluation.results import Results, estimate, spread_figures
from cranjax.evaluation.spool import Spool
from cranjax.numerics.precision import precision


class Tally:
    def __init__(self, label: str, method: Algorithm, problem: Problem) -> None:
        self.label, self.method, self.stopwatch = label, method, Stopwatch()
        self.problem, self._rates = problem.changed(method.changes), Spool()
        self._designs: dict[str, Spool] = collections.defaultdict(
            lambda: Spool(problem.scenario.grid)
        )
        self._sums: dict[str, float] = collections.defaultdict(float)
        self._draws_run = 0

    def add(self, chunk: Chunk, keep_designs: bool, openings: dict) -> None:
        def record(suffix: str, designs: Any) -> None:
            if keep_designs:
                self._designs[suffix].append(mesh.gather(designs), chunk.draws)

        with precision(chunk.drops.double):
            if isinstance(self.method, Declared):
                outcome = self.method.outcome(chunk, record)
            else:
                stopwatch = self.stopwatch.sharing(openings)
                outcome = self.method.run(
                    chunk.drops, every_round=True, stopwatch=stopwatch, record=record
                )
        by_round, self._ledgers, gradients, figures = mesh.gather(outcome)
        rates = np.stack(by_round, 1)[: chunk.draws]
        if (broken := ~np.isfinite(rates).all((1, 2))).any():
            raise InputError(
                f"{self.label} is not finite in draw {chunk.numbers[broken.argmax()]}, and no draw "
                "is left out of a mean; mend its design, or check --snr_db"
            )
        self._rates.append(rates)
        for name, values in ({"central_gradients": gradients} | (figures or {})).items():
            self._sums[name] += np.broadcast_to(values, len(chunk.numbers))[: chunk.draws].sum(
                dtype=float
            )
        self._draws_run += len(chunk.numbers)

    def enter(self, results: Results, name: str) -> None:
        """Adds this method to `results`."""
        label, method, ledgers = self.label, self.method, self._ledgers
        results.rates[label], by_round = self._rates.finish(), []
        means = {name: total / len(results.rates[label]) for name, total in self._sums.items()}
        results.designs |= {label + k: spool.finish() for k, spool in self._designs.items()}
        for ledger, rates in zip(ledgers, results.draw_rates(label).T, strict=True):
            mean = estimate(rates, results.about["draws_per_drop"])
            point: dict[str, Any] = {"mean_rate": mean.mean, "ci95": mean.ci95}
            point |= {"overhead_entries": ledger.total.entries, "overhead_bits": ledger.total.bits}
            point |= {"entries_up": ledger.up.entries, "round_trips": ledger.round_trips}
            if isinstance(method, Declared):
                point |= dict.fromkeys(list(point)[2:]) | {"overhead_entries": method.entries}
            by_round.append(point | self.problem.load(ledger, point | means))
        used = len(results.rates[label]) / self._draws_run  # the rest filled the last chunk
        edge, central = (used * self.stopwatch.seconds[side] for side in ("edge", "central"))
        model = method.trained.about["model"] if method.trained else {}
        file = results.about["channels"]
        results.methods[label] = {
            "method": name,
            **by_round[-1],
            **spread_figures(results, label),
            "signalling": method.signalling,
            **means,
            "seconds": edge + central,
            "edge_seconds": edge,
            "central_seconds": central,
            "settings": method.asdict()
            | method.changes
            | {k: model[k] for k in ("architecture",) if k in model},
            "trained_on_these_channels": bool(file) and file["digest"] in model.get("files", ()),
            "look": method.look and list(method.look),
            "by_round": by_round,
        }
