"""The files that people read: tables, plots and a self-contained HTML report."""

import base64
import importlib.resources
from collections.abc import Sequence

import jinja2

from cranjax.evaluation.results import Results
from cranjax.reporting import notes, tables
from cranjax.reporting.charts import Chart, standard_charts
from cranjax.reporting.drawing import render
from cranjax.reporting.rows import Row, rows_of


def exhibits(rows: Sequence[Row], charts: Sequence[Chart]) -> dict[str, bytes]:
    """The table and the plots, by file name."""
    files = {"table.csv": tables.as_csv(rows).encode(), "table.tex": tables.as_latex(rows).encode()}
    for chart in charts:
        files |= render(chart)
    return files


def pages(results: Results) -> dict[str, bytes]:
    """One run's exhibits, and the report that holds them all."""
    rows = rows_of(results)
    charts = standard_charts(rows)
    files = exhibits(rows, charts)
    source = (importlib.resources.files(__package__) / "report.html").read_text(encoding="utf-8")
    report = jinja2.Template(source, autoescape=True).render(
        title=notes.title(results.about),
        cells=tables.cells(rows),
        notes=tables.footnotes(rows) + notes.assumptions(results.about) + notes.findings(results),
        images=[(c, base64.b64encode(files[f"{c.name}.png"]).decode()) for c in charts],
        about=results.about,
        methods=results.methods,
    )
    return files | {"report.html": report.encode(errors="replace")}
