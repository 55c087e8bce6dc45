"""Orbax checkpoints that carry their configuration and a format version.

A checkpoint folder holds numbered saves, of which the highest counts. A save has:
- `about`: JSON with `format_version`, `model` (what rebuilds the networks), `run` (what was
  trained, and how), `progress`, and a digest of each group of arrays;
- `weights`: the best weights so far;
- `resume`: the current weights and the optimiser's state, until training has finished.
Arrays are saved from and restored to the host, so the devices that wrote them do not matter.
"""

import functools
import hashlib
import itertools
import os
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax import nnx
from jaxtyping import PyTree

from cranjax.core import mesh
from cranjax.core.algorithm import Checkpoint, Config, Learned
from cranjax.core.entries import Entry
from cranjax.core.loading import load
from cranjax.core.problem import Problem
from cranjax.errors import InputError, brief, reworded
from cranjax.systems import SYSTEMS

FORMAT_VERSION = 2
SCRATCH = ".cranjax-saving"  # where Orbax writes, since it deletes numbered folders as it likes

Folder = str | os.PathLike
Arrays = dict[str, np.ndarray]

_SHIPPED: dict[tuple, Checkpoint] = {}


def load_checkpoint(folder: Folder, method: Any = None) -> Checkpoint:
    """The best model that training has found. For a network of your own, give its class too."""
    about, arrays = read(folder, "weights")
    system, name = SYSTEMS[about["model"]["system"]], about["model"]["method"]
    if method is None and name not in system.methods:
        raise InputError(f"{folder} holds your own {name}; give its class as the second argument")
    learned: Any = load(Entry(name, method or name, {}), system)
    return _rebuilt(learned, about["model"], about, arrays["weights"], folder)


def load_for(learned: Learned, problem: Problem, folder: Folder | None) -> Checkpoint:
    """The model in `folder`, or else the shipped one, if it suits this method and problem."""
    path = folder or learned.shipped(problem)
    about, arrays = read(path, "weights") if folder else _read_shipped(Path(path))
    config = about["model"]
    if config["system"] != problem.system.name or config["method"] not in (
        learned.name,
        *learned.reads,
    ):
        raise InputError(
            f"{folder} holds a model for {config['method']}, not {learned.name}; give each method "
            "its own, as in --methods=NAME:checkpoint=DIR"
        )
    config = learned.fitted(problem, config, str(folder or "the package"))
    models, key = {} if folder else _SHIPPED, (path, type(learned).networks, repr(config))
    if key not in models:
        models[key] = _rebuilt(learned, config, about, arrays["weights"], folder)
    return models[key]


@functools.cache
def _read_shipped(folder: Path) -> tuple[Config, dict[str, Arrays]]:
    return read(folder, "weights")


def _rebuilt(
    learned: Learned, config: Config, about: Config, arrays: Arrays, folder: Any
) -> Checkpoint:
    model = nnx.eval_shape(lambda: learned.networks(config, nnx.Rngs(0)))
    graph, shapes = nnx.split(model)
    with _blame(folder, f"does not fit {learned.name} at these sizes"):
        return Checkpoint(nnx.merge(graph, restore(shapes, arrays, about)), about)


def latest(folder: Folder) -> int | None:
    """The number of the last save. Users' own numbered folders are not saves."""
    steps = ocp.utils.checkpoint_steps(Path(folder).resolve()) if Path(folder).is_dir() else []
    return max(
        (n for n in steps if Path(folder, str(n), "_CHECKPOINT_METADATA").exists()), default=None
    )


def read(folder: Folder, *groups: str) -> tuple[Config, dict[str, Arrays]]:
    """The last save's `about`, and those of the named groups of arrays that it has."""
    if (number := latest(folder)) is None:
        raise InputError(f"{folder} holds no checkpoint; give the --out of a `cranjax train`")
    with _blame(folder, "is damaged"), _manager(folder) as manager:
        about = manager.restore(number, args=ocp.args.Composite(about=ocp.args.JsonRestore()))[
            "about"
        ]
        if about["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"the checkpoint in {folder} has format {about['format_version']}, but this "
                f"cranjax reads up to {FORMAT_VERSION}; upgrade cranjax"
            )
        wanted = {name: ocp.args.PyTreeRestore() for name in groups if name in about["digests"]}
        arrays = wanted and dict(manager.restore(number, args=ocp.args.Composite(**wanted)).items())
        if any(_digest(arrays[name]) != about["digests"][name] for name in wanted):
            raise ValueError("its arrays have changed since they were saved")
        if about["format_version"] == 1:
            run = about["run"]
            about["model"] |= {
                "method": run["method"],
                "rounds": run.get("rounds"),
                "files": [run["channels"]],
            }
            if run["channels"]:  # it was rewritten to suit the file's sizes
                del run["power_dbm"]
    return about, arrays


def write(folder: Folder, about: Config, **groups: PyTree) -> None:
    """Adds a save and then removes the one before, so that a whole one is always there."""
    arrays = {name: _flatten(mesh.gather(tree)) for name, tree in groups.items()}
    if not mesh.is_writer():
        return
    items: dict[str, Any] = {name: ocp.args.PyTreeSave(group) for name, group in arrays.items()}
    about = {
        "format_version": FORMAT_VERSION,
        **about,
        "digests": {k: _digest(v) for k, v in arrays.items()},
    }
    scratch, before = Path(folder, SCRATCH).resolve(), latest(folder)
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        with _manager(scratch) as manager:
            manager.save(0, args=ocp.args.Composite(about=ocp.args.JsonSave(about), **items))
    except ValueError as error:  # how the storage layer reports a full disk
        raise OSError(f"cannot save in {folder} ({brief(error)}); its last save stands") from error
    paths = (Path(folder, str(number)) for number in itertools.count((before or 0) + 1))
    (scratch / "0").rename(next(path for path in paths if not os.path.lexists(path)))
    if before is not None:
        Path(folder, str(before)).rename(scratch / "old")
    shutil.rmtree(scratch)


def restore(like: PyTree, arrays: Arrays, about: Config) -> PyTree:
    """The tree `like`, with the saved arrays as its leaves.

    Since format 1, layers have gained inputs and outputs. Zero weights leave those without effect.
    """

    def saved(path: Any, leaf: Any) -> np.ndarray:
        array = np.asarray(arrays[_name(path)])
        if about["format_version"] == 1 and array.shape != leaf.shape:
            array = np.pad(array, [(0, n) for n in np.subtract(leaf.shape, array.shape)])
        if array.shape != leaf.shape:
            raise ValueError(f"{_name(path)} has shape {array.shape}, not {leaf.shape}")
        return array

    return jax.tree.map_with_path(saved, like)


def _flatten(tree: PyTree) -> Arrays:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-").removesuffix("-value")


def _digest(arrays: Arrays) -> str:
    return hashlib.sha256(
        b"".join(np.asarray(arrays[k]).tobytes() for k in sorted(arrays))
    ).hexdigest()


def _manager(folder: Folder) -> Any:
    me = jax.process_index()  # each process reads alone, and one writes alone
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    options = ocp.CheckpointManagerOptions(
        create=False, enable_async_checkpointing=False, multiprocessing_options=alone
    )
    return ocp.CheckpointManager(Path(folder).resolve(), options=options)


def _blame(folder: Folder, fault: str) -> Any:
    return reworded(f"the checkpoint in {folder} {fault}", "; restore it or train again")
