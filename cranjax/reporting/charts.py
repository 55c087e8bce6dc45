"""What each plot shows, as points. `drawing` turns them into pictures."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cranjax.evaluation.results import Results
from cranjax.reporting.rows import Row, merged_rows
from cranjax.reporting.tables import MARKS, csv_text
from cranjax.systems import SYSTEMS

CDF_POINTS = 201
UNITS = {"db": "dB", "dbm": "dBm", "m": "m", "deg": "degrees", "gbps": "Gbit/s"}

Points = Mapping[str, Sequence[tuple[float, float]]]  # (x, y) by method


class Series(NamedTuple):
    label: str
    method: str
    x: Sequence[Any]
    y: Sequence[float]
    ci95: Sequence[float | None] | None = None
    published: bool = False
    look: Sequence[str] | None = None  # its colour, marker and dashes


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
    """Distributions of rates; and where signalling differs, rates against what they cost."""
    about = rows[0].results.about
    if "budget" in about:  # a frontier has too many rows for a curve each
        return trade_offs(rows)
    user, mean = (
        _rate_axis(rows, name) for name in ("One user's rate", f"{about['rate_label']} in one draw")
    )
    charts = [
        _cdf("cdf_users", user, rows, lambda r: r.results.user_rates(r.key)),
        _cdf("cdf_draws", mean, rows, lambda r: r.results.draw_rates(r.key)[:, -1]),
    ]
    if "overhead_entries" in SYSTEMS[about["system"]].costs:
        charts += [*trade_offs(rows)[:1], by_round(rows)]
    return [chart for chart in charts if chart.series]


def trade_offs(rows: Sequence[Row]) -> list[Chart]:
    """Rate against each kind of cost. A method's settings are joined into one curve."""
    costs = {
        "signalling": ("Signalling (entries per radio head)", "overhead_entries"),
        "round_trips": ("Round trips", "round_trips"),
        "compute": ("Design time per draw (ms)", "seconds"),
    }

    def cost(row: Row, key: str) -> float:
        return row.figures[key] * (1e3 / row.results.about["draws"] if key == "seconds" else 1)

    families: dict[str, list[Row]] = {}
    for row in rows:
        if row.figures["overhead_entries"] is not None:
            joined = "budget" in row.results.about
            families.setdefault(row.figures["method"] if joined else row.label, []).append(row)
    charts = []
    for name, (label, key) in costs.items():
        series = [
            _series(
                family, members[0], [cost(r, key) for r in members], [r.figures for r in members]
            )
            for family, members in families.items()
            if members[0].figures[key] is not None
            and (name != "compute" or cost(members[0], key) > 0)
        ]
        charts.append(Chart(name, label, _rate_axis(rows), series, name == "compute"))
    return charts


def by_round(rows: Sequence[Row]) -> Chart:
    """Each rate at the round trip that first reaches it. A method's last rate then stays level."""
    timed = [row for row in rows if row.figures["round_trips"] is not None]
    longest, series = max((row.figures["round_trips"] for row in timed), default=0), []
    for row in timed if any(row.figures["by_round"][1:] for row in timed) else ():
        points, last = row.figures["by_round"], row.figures["round_trips"]
        level = [row.figures | {"ci95": None}] * (longest - last)
        series.append(
            _series(row.label, row, range(last + 1 - len(points), longest + 1), points + level)
        )
    return Chart("rounds", "Round trips", _rate_axis(rows), series)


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
    return Chart("sweep", _setting_axis(over), _rate_axis(merged_rows(runs)), series)


def _cdf(name: str, label: str, rows: Sequence[Row], values: Callable[[Row], Any]) -> Chart:
    levels = np.linspace(0, 1, CDF_POINTS).round(3).tolist()
    series = [
        _series(
            r.label, r, (_net_share(r.figures) * np.quantile(values(r), levels)).tolist(), []
        )._replace(y=levels, ci95=None)
        for r in rows
    ]
    return Chart(name, label, "Cumulative probability", series)


def _series(label: str, row: Row, x: Sequence[Any], points: Sequence[dict]) -> Series:
    rates, intervals = (
        [p[key] and p[key] * _net_share(p) for p in points] for key in ("mean_rate", "ci95")
    )
    label += MARKS.get(row.figures["signalling"], "")
    return Series(label, row.figures["method"], x, rates, intervals, look=row.figures["look"])


def _net_share(point: dict) -> float:
    """With a fronthaul capacity, every plot shows what is left of the rate."""
    return (
        point["net_rate"] / point["mean_rate"] if "net_rate" in point and point["mean_rate"] else 1
    )


def _rate_axis(rows: Sequence[Row], name: str = "") -> str:
    net = ", net" * any("net_rate" in row.figures for row in rows)
    return f"{name or rows[0].results.about['rate_label']}{net} (bit/s/Hz)"


def _setting_axis(name: str) -> str:
    for suffix, unit in UNITS.items():
        if name.endswith(f"_{suffix}"):
            name = f"{name.removesuffix(f'_{suffix}')} ({unit})"
    words = name.replace("_", " ").replace("snr", "SNR").replace("rrh", "RRH")
    return words[0].upper() + words[1:]
