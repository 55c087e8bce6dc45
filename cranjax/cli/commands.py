"""The commands. Each checks what it can first, and only then imports JAX and what it needs."""

import contextlib
import functools
import glob
import time
import urllib.parse
from pathlib import Path
from typing import Any

from cranjax.cli import runtime
from cranjax.cli.display import progress_bar, say, show_rows
from cranjax.cli.flags import Arguments, Own
from cranjax.core.options import command_line
from cranjax.core.settings import View
from cranjax.errors import InputError
from cranjax.files import outputs
from cranjax.requests import Request


def evaluate(arguments: Arguments) -> None:
    own, given, _ = arguments
    request, out = _begin(own, given)
    from cranjax.evaluation.api import Comparison

    _conclude(_run(Comparison(request, own.channels, own.designs)), out, own)


def frontier(arguments: Arguments) -> None:
    own, given, _ = arguments
    _, out = _begin(own, given)
    from cranjax.evaluation.studies import name_best, plan_frontier

    _conclude(
        name_best(_run(plan_frontier(own.scenario, own.budget, own.channels, given))), out, own
    )


def sweep(arguments: Arguments) -> None:
    own, given, _ = arguments
    if not own.over or not own.values:
        raise InputError("a sweep needs --over=SETTING and --values=X,Y,...")
    _, out = _begin(own, given | {own.over: own.values[0]})
    outputs.check_no_run(out)
    folders = [out / f"{own.over}={urllib.parse.quote(v, safe='')}" for v in own.values]
    points = [f.parent for f in out.glob("*=*/results.json") if b'"sweep": {' in f.read_bytes()]
    earlier = [file for folder in {out, *folders, *points} for file in _replaceable(folder, own)]
    from cranjax.evaluation.studies import plan_sweep
    from cranjax.reporting.store import save

    runs: list = []
    plans = plan_sweep(own.scenario, own.methods, own.over, own.values, own.channels, given)
    try:
        for comparison, folder in zip(plans, folders, strict=True):
            results = _run(comparison)
            outputs.remove([] if runs else earlier)  # so that no two sweeps' points mix
            save(results, folder, mat=own.mat, timings=own.timings)
            runs.append(results)
    finally:  # a stopped sweep draws what it finished
        if runs:
            _merge(runs, out, own, {})


def plan(arguments: Arguments) -> None:
    own, given, _ = arguments
    capacities = given.pop("fronthaul_gbps", ())
    _, out = _begin(own, given | {"bits": given.get("bits", 8)} if capacities else given)
    from cranjax.evaluation.planning import Planner
    from cranjax.reporting import notes, store

    planner = Planner(
        own.scenario, capacities, own.methods, own.channels, own.max_round_trips, given
    )
    say(notes.title(planner.about), *notes.assumptions(planner.about))
    with progress_bar() as planner.watch:
        for done, results in enumerate(planner):  # each capacity is saved as it is finished
            store.save(
                results, out, overwrite=own.overwrite or done > 0, mat=own.mat, timings=own.timings
            )
            say("", *notes.answer(results.about["plans"][-1]))
    say("", f"Saved in {out}; open {out / 'report.html'}.")


def plot(arguments: Arguments) -> None:
    own, given, paths = arguments
    View(**given)
    out = _out(own, "plot")
    runtime.start_painter()
    runtime.start_jax(own)
    _merge(paths, out, own, given)


def train(arguments: Arguments) -> None:
    own, given, _ = arguments
    request = Request(
        own.scenario, own.method and [own.method], given, own.channels is not None, training=True
    )
    if not own.out:
        raise InputError("training needs --out=DIR for its checkpoint")
    outputs.writable(own.out)
    runtime.start_jax(own)
    runtime.keep_memory()
    from cranjax.training.api import train

    with progress_bar() as show, contextlib.ExitStack() as running:
        # Until the first step there is nothing to save, and a signal ends the command at once.
        stop = functools.cache(lambda: running.enter_context(runtime.stop_requests()))

        def watch(stage: Any, progress: Any) -> bool:
            show(f"{stage.name}, best validation {progress.best:.3f}", progress.step, stage.steps)
            return stop().is_set()

        trained = train(
            own.scenario, own.method, out=own.out, channels=own.channels, watch=watch, **given
        )
    progress, entry = trained.about["progress"], request.entries[0]
    flags = {
        "scenario": own.scenario,
        "methods": entry.method if entry.is_built_in else str(entry),
        "checkpoint": own.out,
    }
    flags |= {"channels": own.channels and "OTHER_DRAWS" + Path(own.channels).suffix}
    flags |= {name: value for name, value in given.items() if name not in request.options}
    say(
        f"Trained for {progress['seconds']:.0f} s, to {progress['best']:.3f} on validation draws.",
        f"Try it with: {command_line('evaluate', flags)}",
    )


def inspect(arguments: Arguments) -> None:
    own, given, paths = arguments
    if len(paths) != 1:
        raise InputError("name one file, or quote a pattern: cranjax inspect 'station_*.npy'")
    request = Request(own.scenario, [], given, has_file=True)
    runtime.start_jax(own)
    from cranjax.files.inspection import inspection

    for line in inspection(paths[0], request):
        say(line)


def generate(arguments: Arguments) -> None:
    own, given, _ = arguments
    request = Request(own.scenario, [], given, has_file=False)
    if not own.out:
        raise InputError("name the file to write with --out=FILE.npz or --out=FILE.mat")
    runtime.start_jax(own)
    from cranjax.reporting.generate import generate

    shape = generate(request, own.out, own.overwrite)
    flags = {"scenario": own.scenario, "channels": own.out} | given | {"draws": None}
    say(f"Wrote h {list(shape)} and gain.", f"Read them with: {command_line('evaluate', flags)}")


def _replaceable(folder: str | Path, own: Own) -> list[Path]:
    names = outputs.REPORT + outputs.MATLAB * own.mat
    return outputs.replaceable(folder, names, own.overwrite, (own.channels, own.designs))


def _out(own: Own, name: str) -> Path:
    out = own.out or f"runs/{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    _replaceable(out, own)
    return Path(out)


def _begin(own: Own, given: dict[str, Any]) -> tuple[Request, Path]:
    methods = "" if own.methods is None and own.designs else own.methods
    request = Request(own.scenario, methods, given, own.channels is not None)
    for file in (own.channels, own.designs):
        if file is not None and not (Path(file).is_file() or glob.glob(file)):
            raise InputError(f"there is no file {file}")
    out = _out(own, own.scenario)
    runtime.start_painter()
    runtime.start_jax(own)
    return request, out


def _run(comparison: Any) -> Any:
    from cranjax.reporting import notes

    say(notes.title(comparison.about), *notes.assumptions(comparison.about))
    with progress_bar() as show:
        return comparison.run(functools.partial(show, "evaluating"))


def _conclude(results: Any, out: Path, own: Own) -> None:
    from cranjax.reporting import notes, rows, store

    try:  # shown even if saving fails, and saved even if nothing reads the output
        store.save(results, out, overwrite=own.overwrite, mat=own.mat, timings=own.timings)
    finally:
        show_rows(rows.rows_of(results))
    say(*notes.findings(results), f"Saved in {out}; open {out / 'report.html'}.")


def _merge(runs: list, out: Path, own: Own, view: dict[str, Any]) -> None:
    from cranjax.reporting.merge import plot

    show_rows(plot(runs, out, overwrite=own.overwrite, timings=own.timings, **view))
    say(f"Saved in {out}; open {out / 'report.html'}.")
