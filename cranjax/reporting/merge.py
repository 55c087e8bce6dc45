"""Redraws saved runs together, without computing again."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from cranjax.core import mesh
from cranjax.errors import InputError
from cranjax.evaluation.results import Results
from cranjax.files.outputs import check_no_run, staged
from cranjax.reporting.charts import Points, standard_charts, sweep_chart
from cranjax.reporting.pages import exhibits
from cranjax.reporting.rows import Row, merged_rows
from cranjax.reporting.store import load_results

Run = Results | str | os.PathLike


def plot(
    runs: Sequence[Run],
    out: str | os.PathLike,
    *,
    beside: Mapping[str, Points] | None = None,
    overwrite: bool = False,
) -> list[Row]:
    """Writes one table and one set of plots for `runs`, and returns the table's rows.

    A run is a `Results`, its folder, or a folder of such folders. Runs that differ in exactly one
    setting give a curve over it. Any others are drawn side by side. `beside` adds published
    points to the plots that it names: `{"sweep": {"evd": [(6, 6.2), (7, 6.7)]}}`.
    """
    named = _load(runs)
    if len({results.about["system"] for results in named.values()}) > 1:
        raise InputError("these runs are of two systems, with different measures; plot them apart")
    if (swept := _swept(list(named.values()))) is None:
        rows = merged_rows(named)
        charts = standard_charts(rows)
    else:
        over, by_value = swept
        rows = merged_rows({f"{over}={value}": results for value, results in by_value.items()})
        charts = [sweep_chart(over, by_value)]
    charts = [chart.beside((beside or {}).get(chart.name, {})) for chart in charts]
    if mesh.is_writer():
        check_no_run(out)
        with staged(out, overwrite) as folder:
            for name, content in exhibits(rows, charts).items():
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
