"""Draws charts, here or in a second process that has loaded Matplotlib while the first worked."""

import atexit
import contextlib
import multiprocessing
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence

from cranjax.reporting.chart import Chart, Series

_waiting: list[subprocess.Popen] = []


def start() -> None:
    """The process ends with this one, or with the first charts that it is given."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    _waiting.append(child)
    atexit.register(child.kill)


def pictures(charts: Sequence[Chart]) -> dict[str, bytes]:
    """PNG and PDF, by file name."""
    with contextlib.suppress(IndexError, EOFError):  # a fault shows itself below
        return pickle.loads(_waiting.pop().communicate(pickle.dumps(charts))[0])
    return _drawn(map, charts)


def _drawn(each: Callable, charts: Sequence[Chart]) -> dict[str, bytes]:
    from cranjax.reporting.drawing import render

    return {name: image for files in each(render, charts) for name, image in files.items()}


if __name__ == "__main__":
    _drawn(map, [Chart("", "x", "y", [Series("loads the fonts", "", [0], [0])])])
    given = pickle.load(sys.stdin.buffer)
    with multiprocessing.get_context("fork").Pool(min(len(given), os.cpu_count() or 1)) as pool:
        pickle.dump(_drawn(pool.map, given), sys.stdout.buffer)
