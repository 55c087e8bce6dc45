"""The commands. Each checks what it can first, and only then imports JAX and what it needs."""

import functools
import time
import urllib.parse
from pathlib import Path
from typing import Any

from cranjax import settings
from cranjax.cli.flags import Arguments, Own
from cranjax.cli.runtime import start_jax
from cranjax.settings.commands import command_line
from cranjax.settings.folders import REPORT_FILES, check_free
from cranjax.settings.options import InputError, route
from cranjax.settings.requests import EvaluationRequest, TrainingRequest
from cranjax.settings.runs import DrawSettings, FileSettings


def evaluate(arguments: Arguments) -> None:
    own, given, _ = arguments
    out = _begin_comparing(own, given)
    from cranjax.evaluation.api import Comparison

    _conclude(
        _run(Comparison(own.scenario, own.methods, own.channels, own.designs, given)), out, own
    )


def frontier(arguments: Arguments) -> None:
    own, given, _ = arguments
    out = _begin_comparing(own, given)
    from cranjax.evaluation.studies import name_best, plan_frontier

    results = _run(plan_frontier(own.scenario, own.budget, own.channels, given))
    _conclude(name_best(results), out, own)


def sweep(arguments: Arguments) -> None:
    own, given, _ = arguments
    if not own.over or not own.values:
        raise InputError("a sweep needs --over=SETTING and --values=X,Y,...")
    out = _begin_comparing(own, given | {own.over: own.values[0]})
    folders = [out / f"{own.over}={urllib.parse.quote(v, safe='')}" for v in own.values]
    for folder in folders:
        check_free(folder, REPORT_FILES, own.overwrite)
    from cranjax.evaluation.studies import plan_sweep
    from cranjax.reporting.store import save

    runs = []
    plans = plan_sweep(own.scenario, own.methods, own.over, own.values, own.channels, given)
    for comparison, folder in zip(plans, folders, strict=True):
        runs.append(_run(comparison))
        save(runs[-1], folder, overwrite=own.overwrite, mat=own.mat)
    _merge(runs, out, own)


def plot(arguments: Arguments) -> None:
    out = _out(arguments.own, "plot")
    start_jax(arguments.own)
    _merge(arguments.paths, out, arguments.own)


def train(arguments: Arguments) -> None:
    own, given, _ = arguments
    TrainingRequest.of(own.scenario, given, own.channels is not None)
    if not own.out:
        raise InputError("training needs --out=DIR for its checkpoint")
    start_jax(own)
    from cranjax.cli.display import progress_bar, say
    from cranjax.training.api import train

    with progress_bar() as show:

        def watch(stage: Any, progress: Any) -> None:
            show(f"{stage.name}, best validation {progress.best:.3f}", progress.step, stage.steps)

        trained = train(
            own.scenario, own.method, out=own.out, channels=own.channels, watch=watch, **given
        )
    progress = trained.about["progress"]
    flags = {
        "scenario": own.scenario,
        "methods": trained.about["run"]["method"],
        "checkpoint": own.out,
    }
    reading = (*settings.scenario(own.scenario).names(), *FileSettings.names())
    flags |= {"channels": own.channels and "OTHER_DRAWS" + Path(own.channels).suffix}
    flags |= {name: value for name, value in given.items() if name in reading}
    say(
        f"Trained for {progress['seconds']:.0f} s, to {progress['best']:.3f} on validation draws.",
        f"Try it with: {command_line('evaluate', flags)}",
    )


def inspect(arguments: Arguments) -> None:
    own, given, paths = arguments
    if len(paths) != 1:
        raise InputError("name one file: cranjax inspect FILE")
    request = EvaluationRequest.of(own.scenario, None, given, has_file=True)
    start_jax(own)
    from cranjax.channels.inspection import inspection
    from cranjax.cli.display import say

    for line in inspection(paths[0], request):
        say(line)


def generate(arguments: Arguments) -> None:
    own, given, _ = arguments
    base = settings.scenario(own.scenario)
    changes, draws = route(given, type(base), DrawSettings)
    scenario, draw_settings = base.replace(**changes), DrawSettings(**draws)
    if not own.out:
        raise InputError("name the file to write with --out=FILE.npz or --out=FILE.mat")
    start_jax(own)
    from cranjax.cli.display import say
    from cranjax.reporting.generate import generate

    shape = generate(scenario, draw_settings, own.out, own.overwrite)
    flags = {"scenario": own.scenario, "channels": own.out, "seed": draws.get("seed")} | changes
    say(f"Wrote h {list(shape)} and gain.", f"Read them with: {command_line('evaluate', flags)}")


def _out(own: Own, name: str) -> Path:
    out = Path(own.out or Path("runs", f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"))
    check_free(out, REPORT_FILES, own.overwrite)
    return out


def _begin_comparing(own: Own, given: dict[str, Any]) -> Path:
    EvaluationRequest.of(own.scenario, own.methods, given, own.channels is not None)
    for file in (own.channels, own.designs):
        if file is not None and not Path(file).is_file():
            raise InputError(f"there is no file {file}")
    out = _out(own, own.scenario)
    start_jax(own)
    return out


def _run(comparison: Any) -> Any:
    from cranjax.cli.display import progress_bar, say
    from cranjax.reporting import notes

    say(notes.title(comparison.about), *notes.assumptions(comparison.about))
    with progress_bar() as show:
        return comparison.run(functools.partial(show, "evaluating"))


def _conclude(results: Any, out: Path, own: Own) -> None:
    from cranjax.cli.display import say
    from cranjax.reporting import notes
    from cranjax.reporting.rows import rows_of
    from cranjax.reporting.store import save

    try:  # shown even if saving fails, and saved even if nothing reads the output
        save(results, out, overwrite=own.overwrite, mat=own.mat)
    finally:
        _show(rows_of(results))
    say(*notes.findings(results), f"Saved in {out}; open {out / 'report.html'}.")


def _merge(runs: list, out: Path, own: Own) -> None:
    from cranjax.cli.display import say
    from cranjax.reporting.merge import plot

    _show(plot(runs, out, overwrite=own.overwrite))
    say(f"Saved in {out}.")


def _show(rows: list) -> None:
    from cranjax.cli.display import say, show_table
    from cranjax.reporting import tables

    show_table(tables.cells(rows))
    say(*tables.footnotes(rows))
