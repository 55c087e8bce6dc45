"""One plot, as points."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

Points = Mapping[str, Sequence[tuple[float, float]]]  # (x, y) by method


class Series(NamedTuple):
    label: str
    method: str
    x: Sequence[Any]
    y: Sequence[float]
    ci95: Sequence[float | None] | None = None
    published: bool = False
    look: Sequence[str] | None = None  # its colour, marker and dashes
    is_line: bool = False  # a level or a bound, which has no markers


class Chart(NamedTuple):
    name: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_x: bool = False
    x_limits: Any = None
    y_limits: Any = None

    def beside(self, published: Points) -> "Chart":
        added = [
            Series(f"{name}, published", name, [x for x, _ in xy], [y for _, y in xy], None, True)
            for name, xy in published.items()
        ]
        return self._replace(series=[*self.series, *added])
