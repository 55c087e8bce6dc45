"""Draws a chart at a journal's column width. A method has one look in every plot."""

import io
import itertools
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cranjax.reporting.charts import Chart, Series
from cranjax.settings import SCENARIOS

COLUMN_INCHES = 3.5
# Colours that stay apart for colour-blind readers; markers and dashes tell them apart in grey.
LOOKS = (
    ("#777777", "x", ":"),
    ("#E69F00", "v", "--"),
    ("#997700", "^", "-."),
    ("#56B4E9", "<", "--"),
    ("#0072B2", "s", "-"),
    ("#999933", "1", ":"),
    ("#CC79A7", "P", "--"),
    ("#44AA99", "2", "-."),
    ("#D55E00", "o", "-"),
    ("#009E73", "D", "-"),
    ("#882255", "p", "-"),
    ("#000000", "*", "-."),
)
SPARE_LOOKS = (
    ("#332288", "h", "-"),
    ("#AA4499", "X", "--"),
    ("#117733", ">", "-."),
    ("#EE3377", "d", ":"),
)
STYLE: Any = {
    "font.size": 8,
    "legend.fontsize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e5e5e5",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.0,
    "lines.markersize": 4,
    "text.parse_math": False,  # labels are users' text
    "text.usetex": False,
    "pdf.fonttype": 42,
}


def render(chart: Chart) -> dict[str, bytes]:
    """The chart as PNG, PDF and CSV, by file name."""
    files = {f"{chart.name}.csv": chart.as_csv().encode()}
    with matplotlib.rc_context(STYLE):
        figure = _draw(chart)
        for suffix in ("png", "pdf"):
            image = io.BytesIO()
            figure.savefig(image, format=suffix, dpi=250)
            figure.set_layout_engine("none")  # the first pass has laid it out
            files[f"{chart.name}.{suffix}"] = image.getvalue()
    return files


def _draw(chart: Chart) -> Figure:
    labels = [series.label for series in chart.series if not series.published]
    labels += ["hollow: published"] * (len(labels) < len(chart.series))
    columns = int(np.clip(54 // (max(map(len, labels)) + 6), 1, 3))
    height = 2.3 + 0.15 * -(-len(labels) // columns)
    figure = Figure(figsize=(COLUMN_INCHES, height), layout="constrained")
    axes = figure.subplots()
    lines = []
    for series, (colour, marker, dashes) in zip(chart.series, _looks(chart.series), strict=True):
        style: dict[str, Any] = {"color": colour, "marker": marker, "linestyle": dashes}
        if series.published or len(series.x) == 1:
            style["linestyle"] = "none"
        if series.published:
            style |= {"fillstyle": "none", "markersize": 7, "markeredgewidth": 0.7}
        every = (len(series.x) // 20, len(series.x) // 7) if len(series.x) > 20 else None
        lines += axes.plot(series.x, series.y, markevery=every, **style)
        if series.ci95 is not None:
            spread = [width or 0 for width in series.ci95]
            axes.errorbar(series.x, series.y, spread, fmt="none", color=colour, linewidth=0.7)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    if chart.log_x:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
    elif all(not isinstance(x, str) and x == int(x) for s in chart.series for x in s.x):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 4, 5, 10]))
    figure.legend(
        lines[: len(labels)], labels, loc="outside lower center", ncols=columns, frameon=False
    )
    return figure


def _looks(series: Sequence[Series]) -> list[tuple[str, str, str]]:
    """A built-in method's own look for its first series, and a spare one for any other."""
    own = {
        method: look
        for scenario in SCENARIOS.values()
        for method, look in zip(scenario.methods, LOOKS, strict=False)
    }
    free, spare = dict(own), itertools.cycle(SPARE_LOOKS + LOOKS[::-1])
    return [
        (own.get(s.method) if s.published else free.pop(s.method, None)) or next(spare)
        for s in series
    ]
