"""What each plot shows, as points. `drawing` turns them into pictures."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cranjax.evaluation.results import Results
from cranjax.reporting.rows import Row
from cranjax.reporting.tables import MARKS, csv_text

CDF_POINTS = 201
STEPPED = ("sketch", "subspace", "global")  # their earlier rounds are not designs to be used

Points = Mapping[str, Sequence[tuple[float, float]]]  # (x, y) by method


class Series(NamedTuple):
    label: str
    method: str  # sets the colour and the marker
    x: Sequence[Any]
    y: Sequence[float]
    ci95: Sequence[float | None] | None = None
    published: bool = False


class Chart(NamedTuple):
    name: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    log_x: bool = False

    def beside(self, published: Points) -> "Chart":
        added = [
            Series(f"{name}, published", name, [x for x, _ in xy], [y for _, y in xy], None, True)
            for name, xy in published.items()
        ]
        return self._replace(series=[*self.series, *added])

    def as_csv(self) -> str:
        points = [
            (s.label, *point)
            for s in self.series
            for point in zip(s.x, s.y, s.ci95 or itertools.repeat(None), strict=False)
        ]
        return csv_text([("method", self.x_label, self.y_label, "ci95"), *points])


def standard_charts(rows: Sequence[Row]) -> list[Chart]:
    """Distributions of rates; and for fronthaul, rates against what they cost."""
    about = rows[0].results.about
    if "budget" in about:  # a frontier has too many rows for a curve each
        return trade_offs(rows)
    mean = f"{about['rate_label']} in one draw (bit/s/Hz)"
    charts = [
        _cdf(
            "cdf_users", "One user's rate (bit/s/Hz)", rows, lambda r: r.results.user_rates(r.key)
        ),
        _cdf("cdf_draws", mean, rows, lambda r: r.results.draw_rates(r.key)[:, -1]),
    ]
    if about["system"] == "fronthaul":
        charts += [*trade_offs(rows)[:1], by_round(rows)]
    return [chart for chart in charts if chart.series]


def trade_offs(rows: Sequence[Row]) -> list[Chart]:
    """Rate against each kind of cost. A method's settings are joined into one curve."""
    costs: dict[tuple[str, str], Callable[[Row], float]] = {
        ("signalling", "Signalling (entries per radio head)"): lambda r: r.figures[
            "overhead_entries"
        ],
        ("round_trips", "Round trips"): lambda r: r.figures["round_trips"],
        ("compute", "Design time per draw (ms)"): lambda r: (
            1e3 * r.figures["seconds"] / r.results.about["draws"]
        ),
    }
    families: dict[str, list[Row]] = {}
    for row in rows:
        if row.figures["overhead_entries"] is not None:
            joined = "budget" in row.results.about
            families.setdefault(row.figures["method"] if joined else row.label, []).append(row)
    charts = []
    for (name, label), cost in costs.items():
        series = [
            _series(family, members[0], [cost(r) for r in members], [r.figures for r in members])
            for family, members in families.items()
            if name != "compute" or cost(members[0]) > 0
        ]
        charts.append(Chart(name, label, _rate_axis(rows[0].results), series, name == "compute"))
    return charts


def by_round(rows: Sequence[Row]) -> Chart:
    """Rate after each round of gradient exchange. Other methods are level lines."""
    moving = [r for r in rows if r.figures["method"] not in STEPPED and r.figures["by_round"][1:]]
    longest = max((len(row.figures["by_round"]) for row in moving), default=0)
    series = []
    for row in rows if moving else ():
        points = row.figures["by_round"] if row in moving else [row.figures] * longest
        line = _series(row.label, row, range(len(points)), points)
        series.append(line if row in moving else line._replace(ci95=None))
    return Chart("rounds", "Rounds", _rate_axis(rows[0].results), series)


def sweep_chart(over: str, runs: Mapping[str, Results]) -> Chart:
    """Each method's rate against one setting, from the runs by that setting's value."""
    try:
        points: list[tuple[Any, Results]] = [(float(value), run) for value, run in runs.items()]
        points.sort(key=lambda point: point[0])
    except ValueError:
        points = list(runs.items())
    series = []
    for label in dict.fromkeys(label for run in runs.values() for label in run.methods):
        x, having = zip(*((x, run) for x, run in points if label in run.methods), strict=True)
        figures = [run.methods[label] for run in having]
        series.append(_series(label, Row(label, having[0], label), x, figures))
    return Chart("sweep", _setting_axis(over), _rate_axis(points[0][1]), series)


def _cdf(name: str, label: str, rows: Sequence[Row], values: Callable[[Row], Any]) -> Chart:
    levels = np.linspace(0, 1, CDF_POINTS).round(3).tolist()
    series = [
        Series(
            _marked(r.label, r),
            r.figures["method"],
            np.quantile(values(r), levels).tolist(),
            levels,
        )
        for r in rows
    ]
    return Chart(name, label, "Cumulative probability", series)


def _series(label: str, row: Row, x: Sequence[Any], points: Sequence[dict]) -> Series:
    rates, intervals = ([point[key] for point in points] for key in ("mean_rate", "ci95"))
    return Series(_marked(label, row), row.figures["method"], x, rates, intervals)


def _marked(label: str, row: Row) -> str:
    return label + MARKS.get(row.figures["signalling"], "")


def _rate_axis(results: Results) -> str:
    return f"{results.about['rate_label']} (bit/s/Hz)"


def _setting_axis(name: str) -> str:
    for suffix, unit in {
        "db": "dB",
        "dbm": "dBm",
        "m": "m",
        "deg": "degrees",
        "gbps": "Gbit/s",
    }.items():
        if name.endswith(f"_{suffix}"):
            name = f"{name.removesuffix(f'_{suffix}')} ({unit})"
    words = name.replace("_", " ").replace("snr", "SNR").replace("rrh", "RRH")
    return words[0].upper() + words[1:]
