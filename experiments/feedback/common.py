"""What the second paper's experiments share. Each script takes `quick` or `full`, and a folder."""

import sys
from pathlib import Path
from typing import Any

import cranjax as cj

SIZE, OUT = sys.argv[1], Path(sys.argv[2])
FULL = {"quick": False, "full": True}[SIZE]
DRAWS = 1000 if FULL else 64
PAPER_METHODS = ("data-driven", "gcn-wmmse", "adu", "adu-vib")
UNTRAINED = ("rvq-wmmse", "best-user", "zero-forcing")
VALIDATION = {"validate_every": 500, "validation_draws": 256}


def trained(method: str, **settings: Any) -> str:
    """The `--methods` entry of a model trained with these settings. A second call reuses it."""
    name = ",".join([method, *(f"{key}={value}" for key, value in settings.items())])
    folder = OUT.parent / "models" / name.replace(",", "_").replace("=", "-")
    cj.train("nine-cell", method, out=folder, **VALIDATION | settings)
    return f"{method}:checkpoint={folder}"


def compare(learned: list[str], **scenario: Any) -> cj.Results:
    return cj.evaluate("nine-cell", [*UNTRAINED, *learned], draws=DRAWS, **scenario)


def finish(runs: list[cj.Results]) -> None:
    """Draws the figure, and prints its rates."""
    for row in cj.plot(runs, OUT, overwrite=True):
        print(f"{row.label:40} {row.results.mean(row.key)}")
