"""Writes a run's files whole or not at all, and replaces only what an earlier run wrote there."""

import contextlib
import glob
import json
import os
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from cranjax.errors import InputError

RECORD = ".cranjax.json"  # what a run wrote into its folder, and a checksum of each
CHARTS = (
    "cdf_users",
    "cdf_draws",
    "signalling",
    "round_trips",
    "compute",
    "rounds",
    "sweep",
    "plan",
)
PLOTS = tuple(f"{chart}.{suffix}" for chart in CHARTS for suffix in ("png", "pdf", "csv"))
REPORT = (
    "results.json",
    "rates.npz",
    "designs.npz",
    "report.html",
    "table.csv",
    "table.tex",
    *PLOTS,
)
MATLAB = ("results.mat", "designs.mat")


def writable(out: str | os.PathLike) -> Path:
    if re.match(r"[A-Za-z][\w+.-]+:(/|$)", os.fspath(out)):
        raise InputError(f"--out={out} is remote; write to a local or mounted folder, and copy it")
    existing = next(path for path in (Path(out), *Path(out).absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"cannot write into {existing}; choose another --out")
    return Path(out)


def replaceable(
    out: str | os.PathLike, names: Iterable[str], overwrite: bool, inputs: Iterable[Any] = ()
) -> list[Path]:
    """An earlier run's files in `out`, if files of these `names` may take their place."""
    folder = writable(out)
    earlier = _written(folder)
    for path in (folder / name for name in names):
        if os.path.lexists(path) and path not in earlier:
            raise InputError(f"{path} is not as cranjax wrote it; move it, or choose another --out")
    named = [os.fspath(path) for path in inputs if isinstance(path, str | os.PathLike)]
    sources = [file for name in named for file in glob.glob(glob.escape(name)) or glob.glob(name)]
    for path in earlier:
        if any(map(path.samefile, sources)):
            raise InputError(f"{path} is an input of this run; choose another --out")
        if not overwrite:
            raise InputError(f"{path} exists; choose another --out, or add --overwrite")
    return earlier


def check_no_run(out: str | os.PathLike) -> None:
    """Merged tables and plots must not take the place of a run's own."""
    if Path(out, "results.json").exists():
        raise InputError(f"{out} holds a run of its own; choose another --out")


def remove(earlier: list[Path]) -> None:
    """Removes files that `replaceable` gave, and then any folder that they leave empty."""
    for path in earlier:
        path.unlink()
    for folder in {path.parent for path in earlier}:
        (folder / RECORD).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            folder.rmdir()


@contextlib.contextmanager
def staged(out: str | os.PathLike, overwrite: bool, inputs: Iterable[Any] = ()) -> Iterator[Path]:
    """A scratch folder whose files replace the earlier run's in `out`, once they are all written.

    Only renames touch `out`, so a full disk or a failure leaves what was there.
    """
    folder = writable(out)
    beside = folder if folder.exists() else folder.parent
    beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cranjax-", dir=beside) as scratch:
        yield Path(scratch)
        record = {file.name: _checksum(file) for file in Path(scratch).iterdir()}
        Path(scratch, RECORD).write_text(json.dumps(record))
        for path in replaceable(folder, record, overwrite, inputs):
            path.unlink()
        folder.mkdir(exist_ok=True)
        for name in (RECORD, *sorted(record, key=REPORT[0].__eq__)):  # the last marks a whole run
            Path(scratch, name).replace(folder / name)


def _written(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError, ValueError):
        if (folder / RECORD).exists():
            record = json.loads((folder / RECORD).read_bytes())
            paths = [path for path in folder.iterdir() if path.name in record and path.is_file()]
            return sorted(path for path in paths if _checksum(path) == record[path.name])
        if (folder / "table.csv").read_bytes().startswith(b"method,draws,signalling"):  # format 1
            names = REPORT + MATLAB * (folder / MATLAB[0]).exists()
            return [folder / name for name in names if (folder / name).is_file()]
    return []


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return f"{path.stat().st_size}-{zlib.crc32(file.read(2**22)):x}"
