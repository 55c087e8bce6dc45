"""Orbax checkpoints that carry their configuration and a format version.

A checkpoint folder holds numbered saves, of which the highest counts. A save has:
- `about`: JSON with `format_version`, `model` (what rebuilds the networks), `run` (what was
  trained, and how), `progress`, and a digest of each group of arrays;
- `weights`: the best weights so far;
- `resume`: the current weights and the optimiser's state, until training has finished.
Arrays are saved from and restored to the host, so the devices that wrote them do not matter.
"""

import contextlib
import hashlib
import importlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax import nnx
from jaxtyping import PyTree

from cranjax.core import mesh
from cranjax.settings.options import InputError, choose

FORMAT_VERSION = 1
PRETRAINED = Path(__file__).parents[1] / "pretrained"

Arrays = dict[str, np.ndarray]


class Checkpoint(NamedTuple):
    """A trained model with its configuration."""

    model: nnx.Module
    about: dict[str, Any]


def load_checkpoint(folder: str | os.PathLike) -> Checkpoint:
    """The best model that the training run in `folder` has found."""
    about, arrays = read(folder, "weights")
    with _blame(folder):
        system = choose("system", about["model"]["system"], ("fronthaul", "feedback"))
        build = importlib.import_module(f"cranjax.training.{system}").build_model
        graph, shapes = nnx.split(nnx.eval_shape(lambda: build(about["model"], nnx.Rngs(0))))
        return Checkpoint(nnx.merge(graph, restore(shapes, arrays["weights"])), about)


def latest(folder: str | os.PathLike) -> int | None:
    """The number of the last complete save. Orbax gives a save its number only when it is whole."""
    saves = Path(folder).glob("*") if Path(folder).is_dir() else ()
    return max((int(save.name) for save in saves if save.name.isdecimal()), default=None)


def read(folder: str | os.PathLike, *groups: str) -> tuple[dict[str, Any], dict[str, Arrays]]:
    """The last save's `about`, and those of the named groups of arrays that it has."""
    number = latest(folder)
    if number is None:
        raise InputError(f"{folder} holds no checkpoint; give the --out of a `cranjax train`")
    with _blame(folder), _manager(folder) as manager:
        about = manager.restore(number, args=ocp.args.Composite(about=ocp.args.JsonRestore()))[
            "about"
        ]
        if about["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"the checkpoint in {folder} has format {about['format_version']}, but this "
                f"cranjax reads up to {FORMAT_VERSION}; upgrade cranjax"
            )
        wanted = {name: ocp.args.PyTreeRestore() for name in groups if name in about["digests"]}
        arrays = dict(manager.restore(number, args=ocp.args.Composite(**wanted)).items())
        if any(_digest(arrays[name]) != about["digests"][name] for name in wanted):
            raise ValueError("its arrays have changed since they were saved")
    return about, arrays


def write(folder: str | os.PathLike, about: dict[str, Any], **groups: PyTree) -> None:
    """Adds a save and then removes the one before, so that a whole one is always there."""
    arrays = {name: _flatten(mesh.gather(tree)) for name, tree in groups.items()}
    if not mesh.is_writer():
        return
    digests = {name: _digest(group) for name, group in arrays.items()}
    items: dict[str, Any] = {name: ocp.args.PyTreeSave(group) for name, group in arrays.items()}
    about = {"format_version": FORMAT_VERSION, **about, "digests": digests}
    Path(folder).mkdir(parents=True, exist_ok=True)
    with _manager(folder, max_to_keep=1, cleanup_tmp_directories=True) as manager:
        saved = ocp.args.Composite(about=ocp.args.JsonSave(about), **items)
        try:
            manager.save((latest(folder) or 0) + 1, args=saved)
        except ValueError as error:  # how the storage layer reports a full disk
            raise OSError(
                f"cannot save in {folder} ({_brief(error)}); its last save stands"
            ) from error


def restore(like: PyTree, arrays: Arrays) -> PyTree:
    """The tree `like`, with the saved arrays as its leaves."""

    def saved(path: Any, leaf: Any) -> np.ndarray:
        array = np.asarray(arrays[_name(path)])
        if array.shape != leaf.shape:
            raise ValueError(f"{_name(path)} has shape {array.shape}, not {leaf.shape}")
        return array

    return jax.tree.map_with_path(saved, like)


def _flatten(tree: PyTree) -> Arrays:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="-").removesuffix("-value")


def _digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.asarray(arrays[name]).tobytes())
    return digest.hexdigest()


def _manager(folder: str | os.PathLike, **options: Any) -> Any:
    me = jax.process_index()  # each process reads alone, and one writes alone
    alone = ocp.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    settings = ocp.CheckpointManagerOptions(
        create=False, enable_async_checkpointing=False, multiprocessing_options=alone, **options
    )
    return ocp.CheckpointManager(Path(folder).resolve(), options=settings)


@contextlib.contextmanager
def _blame(folder: str | os.PathLike) -> Iterator[None]:
    """Orbax and its storage layers raise many kinds of error for a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"the checkpoint in {folder} is damaged ({_brief(error)}); restore it or train again"
        ) from error


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:120]
