"""`train`: from a scenario, or a file of channels, to a checkpoint."""

import importlib
import os
from pathlib import Path
from typing import Any

from cranjax.channels.admission import open_channels
from cranjax.core import mesh
from cranjax.settings.options import InputError, choose
from cranjax.settings.requests import TrainingRequest
from cranjax.training import checkpoints
from cranjax.training.checkpoints import Checkpoint
from cranjax.training.loop import Watcher, fit


def train(
    scenario: Any,
    method: str | None = None,
    *,
    out: str | os.PathLike,
    channels: Any = None,
    watch: Watcher | None = None,
    **settings: Any,
) -> Checkpoint:
    """Trains a learned method into the folder `out`, and returns its best weights.

    Repeating a call resumes it.

    Args:
        scenario: A scenario, or its name.
        method: The learned method. By default, the scenario's main one.
        out: The checkpoint folder.
        channels: A file or an array of draws to train on, instead of fresh ones. The compact
            fronthaul networks then start from the shipped model, unless `checkpoint` names another.
        watch: Called after each step, with the stage and the progress.
        **settings: Any flag of `cranjax train`, such as `steps=500` or `field="real"`.
    """
    request = TrainingRequest.of(scenario, settings, channels is not None)
    scenario, file = open_channels(channels, request)
    training = request.training
    method = choose(
        "learned method", method or scenario.learned_methods[0], scenario.learned_methods
    )
    _check_out(Path(out))

    start = checkpoints.load_checkpoint(training.checkpoint) if training.checkpoint else None
    system = importlib.import_module(f"cranjax.training.{scenario.system}")
    task = system.make_task(method, scenario, training, file, start)
    run = {"method": method, "channels": file and file.survey.digest}
    fit(task, training, run | scenario.asdict() | training.asdict(), out, watch)
    mesh.wait_for_all()  # the writer may still be replacing the last save
    return checkpoints.load_checkpoint(out)


def _check_out(out: Path) -> None:
    """Orbax takes every numbered folder for its own, and deletes old ones."""
    strangers = [path for path in out.glob("*") if path.name.isdecimal()]
    if out.is_file() or (strangers and not (out / str(checkpoints.latest(out)) / "about").exists()):
        raise InputError(f"{out} holds something other than a checkpoint; choose another --out")
