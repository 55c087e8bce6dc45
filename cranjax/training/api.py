"""`train`: from a method with weights, and a scenario or a file of channels, to a checkpoint."""

import contextlib
import functools
import json
import os
from pathlib import Path
from typing import Any

import filelock
from flax import nnx

from cranjax.core import mesh
from cranjax.core.algorithm import Checkpoint, Learned
from cranjax.core.loading import blaming, load
from cranjax.core.options import refuse_others
from cranjax.core.source import Stream
from cranjax.core.system import Scenario
from cranjax.errors import InputError
from cranjax.files.admission import open_problem
from cranjax.files.outputs import writable
from cranjax.requests import Request
from cranjax.training import checkpoints, data
from cranjax.training.loop import Task, Watcher, fit


def train(
    scenario: Scenario | str,
    method: Any = None,
    *,
    out: str | os.PathLike,
    channels: Any = None,
    watch: Watcher | None = None,
    **settings: Any,
) -> Checkpoint:
    """Trains a method into the folder `out`, or resumes it, and returns its best weights.

    Args:
        scenario: A scenario, or its name. Its quantiser, pilots and objective apply in training.
        method: A learned method's name, your own `nnx.Module` class, or `FILE.py:NAME` for one.
        out: The checkpoint folder.
        channels: A file or an array of draws to train on, instead of fresh ones.
        watch: Called after each step with the stage and the progress. True saves and stops.
        **settings: Any flag of `cranjax train`, such as `steps=500` or `field="real"`.
    """
    request = Request(scenario, method and [method], settings, channels is not None, training=True)
    lock = filelock.FileLock(writable(out) / ".cranjax-lock", blocking=False)
    with contextlib.ExitStack() as held:
        if mesh.anywhere(Path(out).exists()):  # a new folder waits for the checks
            _hold(lock, held)
        task = prepare(request, channels, out)
        _hold(lock, held)
        with blaming(request.entries[0]):
            fit(task, out, watch)
        mesh.anywhere(False)  # waits for the writer, which may still be replacing the last save
        return checkpoints.load_checkpoint(out, task.method)


def prepare(request: Request, channels: Any, out: Any = None) -> Task:
    (entry,), (problem, file) = request.entries, open_problem(channels, request)
    method, given = load(entry, request.system, problem), request.options | entry.settings
    if not isinstance(method, Learned):
        raise InputError(
            f"{entry.label} has no weights to train; name a learned method or a network"
        )
    own = {} if entry.is_built_in else method.parse(given)
    refuse_others(given.keys() - own, method.Training, where=f"training {entry.label}")
    method, settings = method.replace(**own), method.Training(**method.Training.parse(given))
    on_grid = bool(problem.scenario.grid)  # where one drop holds hundreds of blocks
    settings = settings.filled(validation_draws=2 if on_grid else 64)
    run = {"method": method.name, "channels": file and file.survey.digest} | own
    run |= request.settings | settings.asdict()

    folder = method.first_weights(problem, settings, file is not None)
    start = checkpoints.load_for(method, problem, folder) if folder else None
    before = start.about["model"] if start else {}
    if "architecture" in settings.fields():
        settings = settings.replace(
            architecture=before.get("architecture", settings.asdict()["architecture"])
        )
    steps, batch_size, rate = method.effort(settings)
    settings = settings.filled(
        steps=steps // 10 if on_grid else steps,
        batch_size=1 if on_grid else batch_size,
        learning_rate=rate * (method.fine_tuning if start else 1),
    )
    batches = method.batches(problem, settings, functools.partial(data.batches, file, settings))
    config = method.configure(problem, settings, batches.validation, before or None)
    config |= {
        "system": request.system.name,
        "method": method.name,
        "files": [*before.get("files", ()), run["channels"]],
    }
    if out and checkpoints.latest(out) is not None:  # which may be from an earlier release
        saved = checkpoints.read(out)[0]["model"]
        config = config | saved if saved["method"] == method.name else config
    with blaming(entry):
        model = method.networks(config, nnx.Rngs(Stream.WEIGHTS.key(settings.seed)))
    if start:  # which may lack some of this method's layers, and have others
        shared = {k: v for k, v in nnx.state(start.model).items() if k in nnx.state(model)}
        nnx.update(model, nnx.State(shared))
    stages = [
        stage
        for stage in method.stages(problem, settings, config, start is None)
        if stage.steps > 0
    ]
    return Task(
        method,
        model,
        stages,
        batches,
        settings,
        json.loads(json.dumps({"model": config, "run": run})),
    )


def _hold(lock: filelock.BaseFileLock, held: contextlib.ExitStack) -> None:
    with contextlib.suppress(filelock.Timeout):
        held.enter_context(lock if mesh.is_writer() else contextlib.nullcontext())
    if mesh.anywhere(mesh.is_writer() and not lock.is_locked):
        raise InputError("another run is training into this --out; wait for it, or choose another")
