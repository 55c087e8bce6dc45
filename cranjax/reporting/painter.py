"""Draws charts, here or in a second process that has loaded Matplotlib while the first worked."""

import atexit
import contextlib
import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any

from cranjax.reporting.chart import Chart, Series

_children: list[Any] = []


def start() -> None:
    """The process ends with this one."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    _children.append(child)
    atexit.register(child.kill)


def pictures(charts: Sequence[Chart]) -> dict[str, bytes]:
    """PNG and PDF, by file name."""
    with contextlib.suppress(IndexError, EOFError, OSError):  # a fault shows itself below
        child = _children.pop()  # and is not used again if it fails or is interrupted
        pickle.dump(charts, child.stdin)
        child.stdin.flush()
        files = pickle.load(child.stdout)
        _children.append(child)
        return files
    return _drawn(map, charts)


def _drawn(each: Callable, charts: Sequence[Chart]) -> dict[str, bytes]:
    from cranjax.reporting.drawing import render

    return {name: image for files in each(render, charts) for name, image in files.items()}


if __name__ == "__main__":
    gc.disable()  # only its forks make much garbage
    _drawn(map, [Chart("", "x", "y", [Series("loads the fonts", "", [0], [0])])])
    while given := pickle.load(sys.stdin.buffer):
        forks = min(len(given), os.process_cpu_count() or 1)
        with multiprocessing.get_context("fork").Pool(forks) as pool:
            pickle.dump(_drawn(pool.map, given), sys.stdout.buffer)
        sys.stdout.flush()
