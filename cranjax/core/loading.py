"""From an entry to its method, built in or a user's own; and a brief word when theirs fails."""

import contextlib
import dataclasses
import importlib.util
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from cranjax.core import programs
from cranjax.core.algorithm import Algorithm, Checkpoint, Config, Learned
from cranjax.core.entries import Entry
from cranjax.core.method import Method
from cranjax.core.problem import Problem
from cranjax.core.system import System
from cranjax.errors import InputError


def load(entry: Entry, system: System, problem: Problem | None = None) -> Algorithm:
    """The entry's method, with its default options. Only a user's own needs the problem."""
    found = entry.method.model if isinstance(entry.method, Checkpoint) else entry.method
    with blaming(entry):
        if isinstance(found, str):
            file, _, name = system.methods.get(found, found).rpartition(":")
            package = f"cranjax.{system.folder.parent.name}.{system.folder.name}."
            module = importlib.import_module(package + file) if entry.is_built_in else _run(file)
            if not hasattr(module, name):
                raise InputError(f"{file} defines nothing called {name}")
            found = getattr(module, name)
        name = (
            entry.method if entry.is_built_in else getattr(found, "__name__", type(found).__name__)
        )
        if isinstance(found, type) and issubclass(found, Algorithm):
            found = found()
        elif isinstance(found, type):
            found = OwnNetwork(kind=found)
        elif not isinstance(found, Algorithm):
            assert problem is not None
            found = problem.adopt(found)
    return dataclasses.replace(found, name=found.name or name)


def _run(file: str) -> Any:
    if not Path(file).is_file():
        raise InputError(f"there is no file {file}")
    programs.keep_in(None)
    spec = importlib.util.spec_from_file_location(
        f"cranjax_user_{Path(file).stem}", Path(file).resolve()
    )
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class OwnNetwork(Learned):
    """A user's `nnx.Module` class. Once it has weights, it is adopted like any other object."""

    kind: Any

    def networks(self, config: Config, rngs: Any) -> Any:
        from flax import nnx  # slow to import, and most users' methods have no weights

        model = self.kind(types.SimpleNamespace(**config["sizes"]), rngs=rngs)
        nnx.pop(model, nnx.RngState)  # randomness comes from `local.key`, and is not saved
        return model

    def build(self, problem: Problem) -> Method:
        return problem.adopt(self.trained.model).build(problem)


@contextlib.contextmanager
def blaming(entry: Entry) -> Iterator[None]:
    """Reports any failure of a user's code as one sentence, with the line of theirs at fault."""
    try:
        yield
    except Exception as error:
        if entry.is_built_in or isinstance(error, OSError):
            raise
        if isinstance(error, InputError):
            raise InputError(f"the method {entry.label}: {error}") from error
        ours = (str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<")
        theirs = [
            f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
        ]
        where = f" at {Path(theirs[-1].filename).name}:{theirs[-1].lineno}" if theirs else ""
        reason = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        if isinstance(error, jax.errors.JAXTypeError):
            reason = "it must use jax.numpy and no Python branch on values; or score its --designs"
        raise InputError(f"the method {entry.label} failed{where} ({reason})") from error
