"""The check on `--out` that comes before any work."""

import os
from collections.abc import Sequence
from pathlib import Path

from cranjax.settings.options import InputError

# Every file that a report may consist of. The first marks a finished run, so it is moved in last.
OURS = ("results.json", "results.mat", "rates.npz", "designs.npz", "designs.mat", "report.html")
CHARTS = ("cdf_users", "cdf_draws", "signalling", "round_trips", "compute", "rounds", "sweep")
REPORT_FILES = (
    *OURS,
    "table.csv",
    "table.tex",
    *(f"{chart}.{suffix}" for chart in CHARTS for suffix in ("png", "pdf", "csv")),
)


def check_free(folder: str | os.PathLike, names: Sequence[str], overwrite: bool) -> None:
    """Refuses, before any work is done, a folder that cannot take these files."""
    folder = Path(folder)
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write into {existing}; choose another --out")
    for name in names:
        if (folder / name).exists() and not overwrite:
            raise InputError(f"{folder / name} exists; choose another --out, or add --overwrite")
