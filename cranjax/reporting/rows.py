"""The rows of a report: one method in one run, under a label that is unique in the report."""

import collections
from collections.abc import Mapping
from typing import Any, NamedTuple

from cranjax.evaluation.results import Results


class Row(NamedTuple):
    label: str
    results: Results
    key: str  # its label in `results`

    @property
    def figures(self) -> dict[str, Any]:
        return self.results.methods[self.key]


def rows_of(results: Results) -> list[Row]:
    return [Row(label, results, label) for label in results.methods]


def merged_rows(runs: Mapping[str, Results]) -> list[Row]:
    """Rows of several named runs. A label that more than one has gets the run's name."""
    uses = collections.Counter(label for results in runs.values() for label in results.methods)
    return [
        Row(label if uses[label] == 1 else f"{label} ({name})", results, label)
        for name, results in runs.items()
        for label in results.methods
    ]
