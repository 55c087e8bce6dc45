"""The rows of a report: one method in one run, under a label that is unique in the report."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from cranjax.core.options import choose
from cranjax.core.settings import View
from cranjax.errors import InputError
from cranjax.evaluation.results import Results, difference_figures


class Row(NamedTuple):
    label: str
    results: Results
    key: str  # its label in `results`
    figures: dict[str, Any]
    name: str  # which it shares with the same method in other runs
    level: bool = False  # whether it is a reference beside a sweep

    def value(self, name: str) -> Any:
        """A figure, or else a setting."""
        about = self.results.about
        swept = {about["sweep"]["over"]: about["sweep"]["value"]} if "sweep" in about else {}
        settings = about["settings"] | about["method_settings"] | swept
        own = {k: v for k, v in self.figures["settings"].items() if k not in swept}
        return (settings | own | self.figures).get(name)


def rows_of(results: Results) -> list[Row]:
    return [
        Row(label, results, label, figures, label) for label, figures in results.methods.items()
    ]


def merged_rows(runs: Mapping[str, Results], view: View) -> list[Row]:
    """Rows of several named runs. A label that more than one has gets the run's name."""
    uses = collections.Counter(label for results in runs.values() for label in results.methods)
    chosen = [choose("label in --methods", label, uses) for label in view.methods or uses]
    if view.labels and len(view.labels) != len(chosen):
        raise InputError(f"--labels must give one name for each of {', '.join(chosen)}")
    names = dict(zip(chosen, view.labels or chosen, strict=True))
    rows = [
        Row(name if uses[key] == 1 else f"{name} ({run})", results, key, results.methods[key], name)
        for run, results in runs.items()
        for key, name in names.items()
        if key in results.methods
    ]
    if not view.baseline:
        return rows
    choose("--baseline", view.baseline, uses)
    return [_paired(row, view.baseline, list(runs.values())) for row in rows]


def _paired(row: Row, baseline: str, runs: Sequence[Results]) -> Row:
    """With its difference from the baseline in its own run, or else in one on the same draws."""

    def draws(results: Results) -> list:
        about = results.about
        file = about["channels"] and about["channels"]["digest"]
        return [file, *(about[key] for key in ("scenario", "seed", "draws", "sizes", "field"))]

    having = [run for run in runs if baseline in run.methods and draws(run) == draws(row.results)]
    own = [run for run in having if run is row.results] or having
    figures = dict.fromkeys(("difference", "difference_ci95"))
    if len(own) == 1:
        figures = difference_figures(row.results, row.key, own[0], baseline)
    return row._replace(figures=row.figures | figures)
