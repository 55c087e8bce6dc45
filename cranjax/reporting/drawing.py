"""Draws a chart at a journal's column width. A method has one look in every plot."""

import io
import itertools
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cranjax.reporting.chart import Chart, Series

COLUMN_INCHES = 3.5
# For methods with no look of their own. All stay apart in grey, and for colour-blind readers.
SPARE_LOOKS = (
    ("#CC3311", "4", "-"),
    ("#AA4499", "X", "--"),
    ("#117733", ">", "-."),
    ("#EE3377", "d", ":"),
    ("#33BBEE", "8", "-"),
    ("#663333", "+", "--"),
    ("#EE7733", "3", "-."),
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
    "lines.markeredgewidth": 0.7,
    "markers.fillstyle": "none",  # which hides no curve
    "text.parse_math": False,  # labels are users' text
    "text.usetex": False,
    "pdf.fonttype": 42,
}


def render(chart: Chart) -> dict[str, bytes]:
    """The chart as PNG and PDF, by file name."""
    files = {}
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
    labels += ["shaded: published"] * (len(labels) < len(chart.series))
    columns = int(np.clip(54 // (max(map(len, labels)) + 6), 1, 3))
    height = 2.3 + 0.15 * -(-len(labels) // columns)
    figure = Figure(figsize=(COLUMN_INCHES, height), layout="constrained")
    axes = figure.subplots()
    lines = []
    for number, (series, look) in enumerate(zip(chart.series, _looks(chart.series), strict=True)):
        colour, marker, dashes = look
        style: dict[str, Any] = {
            "color": colour,
            "marker": marker * (not series.is_line),
            "linestyle": dashes,
        }
        if series.published or len(series.x) == 1:
            style["linestyle"] = "none"
        if series.published:
            style |= {"fillstyle": "full", "markersize": 8, "alpha": 0.3, "zorder": 1}
        apart = len(series.x) // 7  # so that curves which coincide show their markers in turn
        every = (apart * (number + 1) // (len(chart.series) + 1), apart) if apart > 2 else None
        lines += axes.plot(series.x, series.y, markevery=every, **style)
        if series.ci95 is not None:
            spread = [width or 0 for width in series.ci95]
            axes.errorbar(series.x, series.y, spread, fmt="none", color=colour, linewidth=0.7)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.set(**{k: v for k, v in (("xlim", chart.x_limits), ("ylim", chart.y_limits)) if v})
    axes.xaxis.label.set_wrap(True)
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


def _looks(series: Sequence[Series]) -> list[Sequence[str]]:
    """A method's own look for its first series, and a spare one for any other."""
    own: dict[str, Any] = {s.method: s.look for s in series if s.look}
    unused = [look for look in SPARE_LOOKS if look not in map(tuple, own.values())]
    free, spare = dict(own), itertools.cycle(unused or SPARE_LOOKS)
    return [
        (own.get(s.method) if s.published else free.pop(s.method, None)) or next(spare)
        for s in series
    ]
