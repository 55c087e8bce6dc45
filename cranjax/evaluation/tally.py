"""Collects one method's outcomes, chunk by chunk, and sums them up."""

from typing import Any

import numpy as np

from cranjax.core import mesh
from cranjax.core.stopwatch import Stopwatch
from cranjax.evaluation.results import Results, estimate
from cranjax.evaluation.spool import Spool
from cranjax.evaluation.system import Chunk, Context, Outcome, Runner, System
from cranjax.settings import InputError


class Tally:
    def __init__(self, label: str, name: str, runner: Runner) -> None:
        self.label, self.name, self.runner = label, name, runner
        self.stopwatch = Stopwatch()
        self._rates, self._designs = Spool(), Spool()
        self._gradients = self._draws_run = 0

    def add(self, outcome: Outcome, chunk: Chunk) -> None:
        design, rates, gradients = mesh.gather((outcome.design, outcome.rates, outcome.gradients))
        rates = np.stack(rates, 1)[: chunk.draws]
        broken = ~np.isfinite(rates).all((1, 2))
        if broken.any():
            raise InputError(
                f"{self.label} gave a design that is not finite in draw "
                f"{chunk.numbers[broken.argmax()]}; no draw is left out of a mean, so mend it"
            )
        self._rates.append(rates)
        if design is not None:
            self._designs.append(design[: chunk.draws])
        self._has_design, self._costs = design is not None, outcome.costs
        self._gradients += int(np.broadcast_to(gradients, len(chunk.numbers)).sum())
        self._draws_run += len(chunk.numbers)

    def enter(self, results: Results, system: System, context: Context) -> None:
        """Adds this method to `results`."""
        label, cost = self.label, self._costs[-1]
        results.rates[label] = self._rates.finish()
        if self._has_design:
            results.designs[label] = self._designs.finish()
        means = [estimate(r, results.about["draws_per_drop"]) for r in results.draw_rates(label).T]
        used = len(results.rates[label]) / self._draws_run  # the rest filled the last chunk
        edge, central = (used * self.stopwatch.seconds[side] for side in ("edge", "central"))
        figures: dict[str, Any] = {
            "method": self.name,
            "mean_rate": means[-1].mean,
            "ci95": means[-1].ci95,
            "rate_p5": float(np.percentile(results.user_rates(label), 5)),
            "signalling": self.runner.signalling,
            "overhead_entries": cost.entries,
            "overhead_bits": cost.bits,
            "round_trips": cost.round_trips,
            "central_gradients": self._gradients / self._draws_run,
            "seconds": edge + central,
            "edge_seconds": edge,
            "central_seconds": central,
            "settings": self.runner.details,
            "by_round": [
                {"overhead_entries": sent.entries, "mean_rate": mean.mean, "ci95": mean.ci95}
                for sent, mean in zip(self._costs, means, strict=True)
            ],
        }
        if self.runner.signalling != "declared":
            figures |= system.extras(context, cost, means[-1].mean)
        results.methods[label] = figures
