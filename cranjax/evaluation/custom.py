"""Users' own methods: loading one from a file, and blaming it briefly when it fails."""

import contextlib
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from cranjax.settings.entries import Entry
from cranjax.settings.options import InputError


def load_custom(entry: Entry) -> Any:
    """The user's function or `Method`, or None if the entry names a built-in method."""
    if not isinstance(entry.method, str):
        return entry.method
    file, _, name = entry.method.rpartition(":")
    if not file:
        return None
    path = Path(file).resolve()
    if not path.is_file():
        raise InputError(f"there is no file {file} for the method {entry.label}")
    spec = importlib.util.spec_from_file_location(f"cranjax_user_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with blaming(entry):
        spec.loader.exec_module(module)
    if not hasattr(module, name):
        raise InputError(f"{file} defines nothing called {name}")
    return getattr(module, name)


@contextlib.contextmanager
def blaming(entry: Entry) -> Iterator[None]:
    """Reports any failure of a user's code as one sentence, with the line of theirs at fault."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        ours = (str(Path(__file__).parents[1]), sys.prefix, sys.base_prefix, "<")
        theirs = [
            f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
        ]
        where = f" at {Path(theirs[-1].filename).name}:{theirs[-1].lineno}" if theirs else ""
        reason = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        if isinstance(error, jax.errors.JAXTypeError):
            reason = "it must use jax.numpy and no Python branch on values; or score its --designs"
        raise InputError(f"the method {entry.label} failed{where} ({reason})") from error
