"""Draws charts, here or in a second process that has loaded Matplotlib while the first worked."""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence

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
    from cranjax.reporting.drawing import render

    return {name: image for chart in charts for name, image in render(chart).items()}


if __name__ == "__main__":
    pictures([Chart("", "x", "y", [Series("loads the fonts", "", [0], [0])])])
    pickle.dump(pictures(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
