"""Redraws saved runs together, without computing again."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cranjax.core import mesh
from cranjax.core.settings import View
from cranjax.errors import InputError
from cranjax.evaluation.results import Results
from cranjax.files.outputs import check_no_run, staged
from cranjax.reporting import notes, tables
from cranjax.reporting.chart import Points
from cranjax.reporting.charts import setting_axis, standard_charts, xy_chart
from cranjax.reporting.pages import report
from cranjax.reporting.rows import Row, merged_rows
from cranjax.reporting.store import load_results

Run = Results | str | os.PathLike


def plot(
    runs: Sequence[Run],
    out: str | os.PathLike,
    *,
    beside: Mapping[str, Points] | None = None,
    overwrite: bool = False,
    timings: bool = False,
    **settings: Any,
) -> list[Row]:
    """Writes one table, one set of plots and a report for `runs`, and returns the table's rows.

    A run is a `Results`, its folder, or a folder of such folders. Runs that differ in exactly one
    setting give a curve over it, and any run beside a sweep is a line across it. Others are drawn
    side by side. `beside` adds published points to the plots that it names:
    `{"sweep": {"evd": [(6, 6.2), (7, 6.7)]}}`. `settings` are the flags of `cranjax plot`.
    """
    view, named = View().replace(**settings), _load(runs)
    if len({results.about["system"] for results in named.values()}) > 1:
        raise InputError("these runs are of two systems, with different measures; plot them apart")
    points = [run for run in named.values() if "sweep" in run.about] or list(named.values())
    over, by_value = _swept(points) or ("", {})
    others = {name: run for name, run in named.items() if not over or run not in points}
    rows = merged_rows({f"{over}={value}": run for value, run in by_value.items()} | others, view)
    rows = [row._replace(level=bool(over) and row.results not in points) for row in rows]
    x = view.x or over or ("overhead_entries" if view.y != "mean_rate" else "")
    charts = [xy_chart(rows, x, view.y)] if x else standard_charts(rows)
    titles = {k: v for k, v in view.asdict().items() if k.endswith(("_label", "_limits")) and v}
    charts = [c.beside((beside or {}).get(c.name, {}))._replace(**titles) for c in charts]
    latex, finding = tables.as_latex(rows, timings), notes.finding(rows)
    if over and not all(row.level for row in rows):
        latex = tables.pivoted_latex(rows, over, setting_axis(over, rows[0]), view.y)
        finding = notes.sweep_finding(rows, over)
    if mesh.is_writer():
        check_no_run(out)
        with staged(out, overwrite) as folder:
            for name, content in report(rows, charts, latex, finding).items():
                (folder / name).write_bytes(content)
    return rows


def _load(runs: Sequence[Run]) -> dict[str, Results]:
    named: dict[str, Results] = {}
    for number, run in enumerate(runs, 1):
        if isinstance(run, Results):
            named[f"run {number}"] = run
            continue
        inner = [] if Path(run, "results.json").exists() else Path(run).glob("*/results.json")
        for folder in sorted(file.parent for file in inner) or [Path(run)]:
            name = folder.resolve().name
            named[str(folder) if name in named else name] = load_results(folder, designs=False)
    if not named:
        raise InputError("there is nothing to plot; name one or more folders of results")
    return named


def _swept(runs: list[Results]) -> tuple[str, dict[str, Results]] | None:
    """The one setting in which every run differs, and the runs by its value."""
    settings = [run.about["settings"] | run.about["method_settings"] for run in runs]
    varying = {
        name for one in settings for name in one if any(s.get(name) != one[name] for s in settings)
    }
    sweeps = [run.about.get("sweep", {}) for run in runs]
    if len(overs := {sweep.get("over") for sweep in sweeps}) == 1 and None not in overs:
        order = sorted(zip(sweeps, runs, strict=True), key=lambda pair: pair[0]["position"])
        over, by_value = overs.pop(), {sweep["value"]: run for sweep, run in order}
    elif len(varying) == 1 and set.intersection(*(set(run.methods) for run in runs)):
        (over,) = varying
        by_value = {str(s.get(over)): run for s, run in zip(settings, runs, strict=True)}
    else:
        return None
    return (over, by_value) if len(by_value) == len(runs) and varying <= {over} else None
