"""What the commands show on the terminal. Users' text is never read as markup."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

LOG_SECONDS = 30  # between lines of progress when there is no terminal to draw a bar on


def _is_writer() -> bool:
    from cranjax.core import mesh  # which loads JAX

    return mesh.is_writer()


def say(*lines: str) -> None:
    for line in lines if _is_writer() else ():
        print(_printable(line), flush=True)


def show_rows(rows: Sequence) -> None:
    from cranjax.reporting import tables

    cells = tables.cells(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for number, heading in enumerate(cells[0]):
        table.add_column(heading, justify="right" if number else "left", no_wrap=True)
    for line in cells[1:]:
        table.add_row(*(Text(_printable(cell)) for cell in line))
    if _is_writer():
        Console(width=1000).print("", table, "", sep="")  # never cut a number short
    say(*tables.footnotes(rows))


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """A function of (what, done, total) that draws a bar on stderr."""
    console, last = Console(stderr=True), time.monotonic()
    columns = ("{task.description}", progress.BarColumn(), progress.TaskProgressColumn())
    live = console.is_terminal and _is_writer()
    with progress.Progress(
        *columns, progress.TimeRemainingColumn(), console=console, transient=True, disable=not live
    ) as bar:
        task = bar.add_task("compiling", total=None)

        def show(what: str, done: int, total: int) -> None:
            nonlocal last
            bar.update(task, description=what, completed=done, total=total)
            if not live and _is_writer() and time.monotonic() - last > LOG_SECONDS:
                last = time.monotonic()
                print(f"{what}: {done / total:.0%}", file=sys.stderr, flush=True)

        yield show


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)
