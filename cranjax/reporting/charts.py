"""What each plot shows, as points. `drawing` turns them into pictures."""

import contextlib
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cranjax.core.options import choose
from cranjax.errors import InputError
from cranjax.reporting.chart import Chart, Series
from cranjax.reporting.rows import Row
from cranjax.reporting.tables import COLUMNS, INTERVALS, csv_text, mark
from cranjax.systems import SYSTEMS

CDF_POINTS = 201
PLAN_LOOK = "#332288", "D", "-"
UNITS = {"db": "dB", "dbm": "dBm", "m": "m", "deg": "degrees", "gbps": "Gbit/s", "kmh": "km/h"}
UNITS |= {"ns": "ns", "per_hz": "dBm/Hz", "hz": "Hz", "khz": "kHz", "ghz": "GHz"}


def points_csv(chart: Chart) -> str:
    points = [
        (s.label, *point)
        for s in chart.series
        for point in zip(s.x, s.y, s.ci95 or itertools.repeat(None), strict=False)
    ]
    return csv_text([("method", chart.x_label, chart.y_label, "ci95"), *points])


def standard_charts(rows: Sequence[Row]) -> list[Chart]:
    """Distributions of rates; and where signalling differs, rates against what they cost."""
    about = rows[0].results.about
    if about.get("plans"):
        return [plan_chart(rows)]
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
            families.setdefault(_family(row) if joined else row.label, []).append(row)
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


def xy_chart(rows: Sequence[Row], x: str, y: str) -> Chart:
    """A figure against a setting or another figure. A reference beside a sweep is a level line."""

    def at(row: Row, key: str) -> Any:
        value = COLUMNS[key].value(row) if key in COLUMNS else row.value(key)
        with contextlib.suppress(TypeError, ValueError):
            return float(value)  # type: ignore[arg-type]
        return value

    known = {
        k for r in rows for k in (*r.results.about["settings"], *r.results.about["method_settings"])
    }
    known |= {key for row in rows for key in row.figures["settings"]}
    present = [key for key in COLUMNS if any(row.figures.get(key) is not None for row in rows)]
    choose("--x", x, [*present, *sorted(known)])
    choose("--y", y, present)
    placed = [row for row in rows if not row.level and at(row, x) is not None]
    places = list(dict.fromkeys(at(row, x) for row in placed))
    if not places:
        raise InputError(f"none of these methods has a value of --x={x}; choose another")
    numeric = all(isinstance(place, float) for place in places)
    places = sorted(places) if numeric else places
    families: dict[str, list[Row]] = {}
    for row in (row for row in rows if at(row, y) is not None):
        families.setdefault(row.label if row.level else _family(row), []).append(row)
    series = []
    for name, members in families.items():
        across = members[0].level or at(members[0], x) is None
        members = (
            members[:1] * 2 if across else sorted(members, key=lambda r: places.index(at(r, x)))
        )
        where = [places[0], places[-1]] if across else [at(row, x) for row in members]
        line = _series(
            name,
            members[0],
            where if numeric else list(map(str, where)),
            [r.figures for r in members],
        )
        if y != "mean_rate":
            intervals = [row.figures.get(INTERVALS.get(y, "")) for row in members]
            line = line._replace(y=[at(row, y) for row in members], ci95=intervals)
        series.append(line._replace(ci95=None, is_line=True) if across else line)
    title = COLUMNS[x].name if x in COLUMNS else setting_axis(x, rows[0])
    return Chart("sweep", title, _rate_axis(rows) if y == "mean_rate" else COLUMNS[y].name, series)


def plan_chart(rows: Sequence[Row]) -> Chart:
    """Rate against capacity for the winners and their rivals, under two bounds."""
    results, series = rows[0].results, []
    plans = results.about["plans"]
    (reference, *rivals) = SYSTEMS[results.about["system"]].yardsticks
    titles = ("cranjax plan", f"{rivals[0]}, best K and bits", f"{rivals[1]}, the paper's method")
    by_key = {row.key: row for row in rows}
    for name, title in zip(("plan", *rivals), titles, strict=True):
        keys = {plan["fronthaul_gbps"]: f"{name} at {plan['fronthaul_gbps']:g}" for plan in plans}
        if found := {gbps: by_key[key] for gbps, key in keys.items() if key in by_key}:
            line = _series(
                title, next(iter(found.values())), list(found), [r.figures for r in found.values()]
            )
            series.append(line._replace(method=name, look=PLAN_LOOK) if name == "plan" else line)
    top, last = results.mean(reference).mean, plans[-1]["fronthaul_gbps"] * 1.05
    slope = plans[0]["cut_set_rate"] / plans[0]["fronthaul_gbps"]
    end = min(1.05 * top / slope, last)
    series += [
        Series(
            reference,
            reference,
            [0, last],
            [top] * 2,
            look=results.methods[reference]["look"],
            is_line=True,
        ),
        Series(
            "cut-set bound", "", [0, end], [0, slope * end], look=("#777777", "", ":"), is_line=True
        ),
    ]
    return Chart("plan", "Fronthaul capacity per radio head (Gbit/s)", _rate_axis(rows), series)


def _family(row: Row) -> str:
    """A frontier's settings of one method make one curve."""
    return row.figures["method"] if "budget" in row.results.about else row.name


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
    label += mark(row)
    return Series(label, row.figures["method"], x, rates, intervals, look=row.figures["look"])


def _net_share(point: dict) -> float:
    """With a fronthaul capacity, every plot shows what is left of the rate."""
    return (
        point["net_rate"] / point["mean_rate"] if "net_rate" in point and point["mean_rate"] else 1
    )


def _rate_axis(rows: Sequence[Row], name: str = "") -> str:
    net = ", net" * any("net_rate" in row.figures for row in rows)
    return f"{name or rows[0].results.about['rate_label']}{net} (bit/s/Hz)"


def setting_axis(name: str, row: Row) -> str:
    """The start of the setting's help text, and its unit."""
    system = SYSTEMS[row.results.about["system"]]
    kinds = (*system.method_options(), *system.scenarios.values())
    helps = {key: field.metadata["help"] for kind in kinds for key, field in kind.fields().items()}
    text = re.split(r" \(|;", helps.get(name, name.replace("_", " ")))[0].rpartition(": ")[2]
    text = text.split(", ")[0].removeprefix("the ").removeprefix("a ")
    unit = next((f" ({unit})" for end, unit in UNITS.items() if name.endswith(f"_{end}")), "")
    return text[0].upper() + text[1:] + unit
