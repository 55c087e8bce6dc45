"""One table of results, as text cells, CSV and LaTeX."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from cranjax.reporting.rows import Row
from cranjax.systems import SYSTEMS

MARKS = {"reference": "*", "declared": "+"}
FOOTNOTES = {
    "reference": "* An idealised reference, which is given more than any message carries.",
    "declared": "+ Designed elsewhere. Its signalling is declared, not counted.",
}
_LATEX = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}", "±": r"$\pm$"}  # `[` and `*` would join the \\ of the row above
)


class Column(NamedTuple):
    key: str  # in results.json and the CSV
    heading: str
    format: str
    scale: float = 1.0
    per_draw: bool = False


COLUMNS = (
    Column("mean_rate", "rate", ".3f"),
    Column("ci95", "± 95%", ".3f"),
    Column("rate_p5", "5th pct", ".2f"),
    Column("net_rate", "net rate", ".3f"),
    Column("overhead_entries", "entries", ".0f"),
    Column("overhead_bits", "bits", ".0f"),
    Column("round_trips", "trips", ".0f"),
    Column("central_gradients", "grads", ".0f"),
    Column("fronthaul_bit_per_s", "Gbit/s", ".3f", 1e-9),
    Column("edge_seconds", "edge ms", ".2f", 1e3, per_draw=True),
    Column("central_seconds", "centre ms", ".2f", 1e3, per_draw=True),
)


def cells(rows: Sequence[Row]) -> list[list[str]]:
    """The headings, and then a line for each row."""

    def cell(row: Row, column: Column) -> str:
        value = row.figures.get(column.key)
        draws = row.results.about["draws"] if column.per_draw else 1
        return "-" if value is None else format(value * column.scale / draws, column.format)

    columns = _columns(rows)
    return [["method", *(column.heading for column in columns)]] + [
        [row.label + MARKS.get(row.figures["signalling"], ""), *(cell(row, c) for c in columns)]
        for row in rows
    ]


def footnotes(rows: Sequence[Row]) -> list[str]:
    about = rows[0].results.about
    meaning = SYSTEMS[about["system"]].caption
    kinds = {row.figures["signalling"] for row in rows}
    first = f"{about['rate_label']} in bit/s/Hz. {meaning} Times are per draw, without compilation."
    return [first, *(note for kind, note in FOOTNOTES.items() if kind in kinds)]


def as_csv(rows: Sequence[Row]) -> str:
    keys = ["signalling", *(c.key for c in COLUMNS if any(c.key in row.figures for row in rows))]
    lines = ([r.label, r.results.about["draws"], *map(r.figures.get, keys)] for r in rows)
    return csv_text([["method", "draws", *keys], *lines])


def csv_text(lines: Iterable[Sequence[Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def inert(value: Any) -> Any:
        return (
            f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@") else value
        )

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, line) for line in lines)
    return text.getvalue()


def as_latex(rows: Sequence[Row]) -> str:
    head, *body = (" & ".join(c.translate(_LATEX) for c in line) + r" \\" for line in cells(rows))
    begin = rf"\begin{{tabular}}{{l{'r' * len(_columns(rows))}}}"
    notes = [f"% {note}" for note in footnotes(rows)]
    lines = [*notes, begin, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _columns(rows: Sequence[Row]) -> list[Column]:
    """Those that say something about these rows."""
    hidden = {key for system in SYSTEMS.values() for key in system.costs}
    hidden -= set(SYSTEMS[rows[0].results.about["system"]].costs)
    if any(
        (r.results.about["settings"] | r.figures["settings"]).get("signalling_bits") for r in rows
    ):
        hidden.discard("overhead_bits")
    return [c for c in COLUMNS if c.key not in hidden and any(c.key in r.figures for r in rows)]
