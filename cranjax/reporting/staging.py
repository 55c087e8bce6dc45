"""Writes files whole or not at all, and over earlier ones only when told to."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from cranjax.core.signals import stop_requests
from cranjax.settings.folders import check_free


@contextlib.contextmanager
def staged(folder: str | os.PathLike, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """A scratch folder whose files replace all of `names` in `folder`, once they are all written.

    Only renames touch `folder`, so a full disk or a failure leaves what was there.
    """
    folder = Path(folder)
    check_free(folder, names, overwrite)
    beside = folder if folder.exists() else folder.parent
    beside.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cranjax-", dir=beside) as scratch:
        stage = Path(scratch, "files")
        stage.mkdir()
        yield stage
        check_free(folder, names, overwrite)  # another run may have finished meanwhile
        with stop_requests():  # too late to stop: the files are whole, and must all go in
            if not folder.exists():
                stage.rename(folder)
                return
            for name in names if len(names) > 1 else ():
                (folder / name).unlink(missing_ok=True)
            for file in sorted(stage.iterdir(), key=lambda file: file.name == names[0]):
                file.replace(folder / file.name)
