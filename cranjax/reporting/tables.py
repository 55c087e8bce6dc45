"""One table of results, as text cells, CSV and LaTeX."""

import csv
import io
import re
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
    heading: str  # on the terminal
    name: str  # in a paper, with its unit
    format: str
    scale: float = 1.0
    per_draw: bool = False

    def value(self, row: Row) -> float | None:
        value, draws = row.figures.get(self.key), row.results.about["draws"] if self.per_draw else 1
        return None if value is None else value * self.scale / draws

    def text(self, row: Row) -> str:
        return "-" if (value := self.value(row)) is None else format(value, self.format)


COLUMNS = {
    column.key: column
    for column in (
        Column("mean_rate", "rate", "Rate (bit/s/Hz)", ".3f"),
        Column("ci95", "± 95%", "95% interval (bit/s/Hz)", ".3f"),
        Column("difference", "difference", "Paired difference (bit/s/Hz)", "+.3f"),
        Column("difference_ci95", "± 95%", "Its 95% interval (bit/s/Hz)", ".3f"),
        Column("rate_p5", "5th pct", "5th percentile (bit/s/Hz)", ".2f"),
        Column("served", "served %", "Users served (%)", ".0f", 100),
        Column("cos2", "cos2", "Squared cosine similarity", ".3f"),
        Column("net_rate", "net rate", "Net rate (bit/s/Hz)", ".3f"),
        Column("overhead_entries", "entries", "Signalling (entries)", ".0f"),
        Column("overhead_bits", "bits", "Signalling (bits)", ".0f"),
        Column("round_trips", "trips", "Round trips", ".0f"),
        Column("central_gradients", "grads", "Central gradients", ".3g"),
        Column("fronthaul_bit_per_s", "Gbit/s", "Fronthaul load (Gbit/s)", ".3f", 1e-9),
        Column("edge_seconds", "edge ms", "Edge time (ms)", ".2f", 1e3, per_draw=True),
        Column("central_seconds", "centre ms", "Central time (ms)", ".2f", 1e3, per_draw=True),
    )
}
INTERVALS = {"mean_rate": "ci95", "difference": "difference_ci95"}
RATES = ("mean_rate", "difference", "rate_p5", "served", "net_rate")  # whose best is set in bold


def cells(rows: Sequence[Row]) -> list[list[str]]:
    """The headings, and then a line for each row."""
    columns = _columns(rows)
    lines = [[row.label + mark(row), *(column.text(row) for column in columns)] for row in rows]
    return [["method", *(column.heading for column in columns)], *lines]


def mark(row: Row) -> str:
    return MARKS.get(row.figures["signalling"], "")


def footnotes(rows: Sequence[Row]) -> list[str]:
    about = rows[0].results.about
    meaning = SYSTEMS[about["system"]].caption
    kinds = {row.figures["signalling"] for row in rows}
    first = f"{about['rate_label']} in bit/s/Hz. {meaning} Times are per draw, without compilation."
    return [first, *(note for kind, note in FOOTNOTES.items() if kind in kinds)]


def as_csv(rows: Sequence[Row]) -> str:
    keys = ["signalling", *(key for key in COLUMNS if any(key in row.figures for row in rows))]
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


def as_latex(rows: Sequence[Row], timings: bool = False) -> str:
    """It needs the booktabs package. The best of the rows that are no reference is in bold."""
    shown = [
        c for c in _columns(rows) if c.key not in INTERVALS.values() and (timings or not c.per_draw)
    ]
    names = [re.fullmatch(r"(.*?)(?: (\(.*\)))?", column.name) for column in shown]
    head = [
        [first, *((name[i] or "") for name in names if name)]
        for i, first in ((1, "Method"), (2, ""))
    ]
    columns = [_in_latex(column, rows) for column in shown]
    return _tabular(rows, head, [row.label + mark(row) for row in rows], columns)


def pivoted_latex(rows: Sequence[Row], over: str, title: str, y: str) -> str:
    """A line for each method, and a column for each value of the setting `over`."""
    names = {row.name: row for row in rows}
    values = dict.fromkeys(row.value(over) for row in rows if not row.level)
    columns = []
    for value in values:
        here = [row for row in rows if row.level or row.value(over) == value]
        texts = dict(zip((row.name for row in here), _in_latex(COLUMNS[y], here), strict=True))
        columns.append([texts.get(name, "--") for name in names])
    spanning = f"{COLUMNS[y].name}, by {title[0].lower()}{title[1:]}".translate(_LATEX)
    top = rf" & \multicolumn{{{len(values)}}}{{c}}{{{spanning}}} \\"
    top += rf" \cmidrule(l){{2-{len(values) + 1}}}"
    labels = [name + mark(row) for name, row in names.items()]
    return _tabular(rows, [["Method", *map(str, values)]], labels, columns, top)


def _in_latex(column: Column, rows: Sequence[Row]) -> list[str]:
    rivals = [row for row in rows if row.figures["signalling"] != "reference"]
    values = [
        (column.value(row), column.text(row)) for row in rivals if column.value(row) is not None
    ]
    best = max(values)[1] if values and column.key in RATES else None

    def text(row: Row) -> str:
        if column.value(row) is None:
            return "--"
        interval = COLUMNS[INTERVALS[column.key]].text(row) if column.key in INTERVALS else "-"
        bold = column.text(row) == best and row.figures["signalling"] != "reference"
        number = rf"\mathbf{{{column.text(row)}}}" if bold else column.text(row)
        return f"${number}$" if interval == "-" else rf"${number} \pm {interval}$"

    return list(map(text, rows))


def _tabular(
    rows: Sequence[Row],
    head: list[list[str]],
    labels: list[str],
    columns: list[list[str]],
    *top: str,
) -> str:
    head = [[cell.translate(_LATEX) for cell in line] for line in head]
    body = zip((label.translate(_LATEX) for label in labels), *columns, strict=True)
    lines = [f"% {note}" for note in (r"Needs \usepackage{booktabs}.", *footnotes(rows))]
    lines += [rf"\begin{{tabular}}{{l{'r' * len(columns)}}}", r"\toprule", *top]
    lines += [*(" & ".join(line) + r" \\" for line in head), r"\midrule"]
    lines += [*(" & ".join(line) + r" \\" for line in body), r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _columns(rows: Sequence[Row]) -> list[Column]:
    """Those that say something about these rows."""
    hidden = {key for system in SYSTEMS.values() for key in system.costs}
    hidden -= set(SYSTEMS[rows[0].results.about["system"]].costs)
    if any(row.value("signalling_bits") for row in rows):
        hidden.discard("overhead_bits")
    if "served" not in hidden and all(row.figures["rate_p5"] < 0.005 for row in rows):
        hidden.add("rate_p5")
    return [c for k, c in COLUMNS.items() if k not in hidden and any(k in r.figures for r in rows)]
