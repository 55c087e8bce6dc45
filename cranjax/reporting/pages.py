"""The files that people read: tables, plots and a self-contained HTML report."""

import base64
import importlib.resources
from collections.abc import Sequence

import jinja2

from cranjax.evaluation.results import Results
from cranjax.reporting import notes, painter, tables
from cranjax.reporting.chart import Chart
from cranjax.reporting.charts import points_csv, standard_charts
from cranjax.reporting.rows import Row, rows_of


def pages(results: Results, timings: bool = False) -> dict[str, bytes]:
    """One run's, by file name."""
    rows = rows_of(results)
    return report(rows, standard_charts(rows), tables.as_latex(rows, timings), notes.finding(rows))


def report(
    rows: Sequence[Row], charts: Sequence[Chart], latex: str, finding: str
) -> dict[str, bytes]:
    """The tables, the plots, and the page that holds them all."""
    files = {"table.csv": tables.as_csv(rows).encode(), "table.tex": latex.encode()}
    files |= {f"{chart.name}.csv": points_csv(chart).encode() for chart in charts}
    files |= painter.pictures(charts)
    runs = list({id(row.results): row.results for row in rows}.values())
    remarks = [note for run in runs for note in notes.assumptions(run.about) + notes.findings(run)]
    source = (importlib.resources.files(__package__) / "report.html").read_text(encoding="utf-8")
    page = jinja2.Template(source, autoescape=True).render(
        finding=finding,
        title=notes.title(runs[0].about) if len(runs) == 1 else f"{len(runs)} runs",
        cells=tables.cells(rows),
        notes=tables.footnotes(rows) + [note for note in dict.fromkeys(remarks) if note != finding],
        images=[(c, base64.b64encode(files[f"{c.name}.png"]).decode()) for c in charts],
        commands=[run.about["command"] for run in runs],
        about=runs[0].about,
        methods={row.label: row.figures for row in rows},
    )
    return files | {"report.html": page.encode(errors="replace")}
