"""The results of one comparison, and their statistics."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

from cranjax.evaluation.spool import blocks

FORMAT_VERSION = 2
SERVED_RATE = 0.01  # bit/s/Hz


class Estimate(NamedTuple):
    mean: float
    ci95: float | None  # half the width of the interval; None from a single drop

    def __str__(self) -> str:
        return f"{self.mean:.3f}" + ("" if self.ci95 is None else f" ± {self.ci95:.3f}")


def estimate(values: Float[np.ndarray, " draw"], draws_per_drop: int = 1) -> Estimate:
    """The mean, and Student's 95% interval over drops, since a drop's draws are not independent."""
    values = np.asarray(values, np.float64)
    deviations = np.bincount(np.arange(len(values)) // draws_per_drop, values - values.mean())
    drops = len(deviations)
    if drops < 2:
        return Estimate(float(values.mean()), None)
    error = np.sqrt(drops / (drops - 1) * (deviations**2).sum()) / len(values)
    return Estimate(float(values.mean()), float(special.stdtrit(drops - 1, 0.975) * error))


@dataclasses.dataclass(eq=False)
class Results:
    """Each dict is keyed by the methods' labels, in the order that they were given.

    Attributes:
        about: The settings, versions, seed and notes, as in results.json.
        methods: Each method's figures, such as `mean_rate`, `ci95` and `overhead_entries`.
        rates: Every user's rate, [draw, round, user]. The last round is the method's result.
        designs: `w` or `v` for every draw.
    """

    about: dict[str, Any]
    methods: dict[str, dict[str, Any]]
    rates: dict[str, np.ndarray] = dataclasses.field(repr=False)
    designs: dict[str, np.ndarray] = dataclasses.field(repr=False)
    inputs: tuple[Any, ...] = dataclasses.field(default=(), repr=False)  # never to be overwritten

    def user_rates(self, label: str) -> Float[np.ndarray, "draw user"]:
        """Every user's rate after the last round."""
        return np.concatenate([block[:, -1].copy() for block in blocks(self.rates[label])])

    def draw_rates(self, label: str) -> Float[np.ndarray, "draw round"]:
        """Each draw's rate, in the measure of `mean_rate`."""
        means = [block.mean(-1, dtype=np.float64) for block in blocks(self.rates[label])]
        return self.about["rate_scale"] * np.concatenate(means)

    def mean(self, label: str, round: int = -1) -> Estimate:
        return estimate(self.draw_rates(label)[:, round], self.about["draws_per_drop"])

    def difference(self, label: str, other: str) -> Estimate:
        """The paired difference in mean rate. `label` beats `other` if it exceeds its interval."""
        return Estimate(*difference_figures(self, label, self, other).values())


def difference_figures(results: Results, label: str, other: Results, baseline: Any) -> dict:
    """The paired difference from a method that ran on the same draws."""
    gaps = results.draw_rates(label)[:, -1] - other.draw_rates(baseline)[:, -1]
    mean, ci95 = estimate(gaps, results.about["draws_per_drop"])
    return {"difference": mean, "difference_ci95": ci95}


def spread_figures(results: Results, label: str) -> dict[str, float]:
    rates = results.user_rates(label)
    return {
        "rate_p5": float(np.percentile(rates, 5)),
        "served": float((rates > SERVED_RATE).mean()),
    }
