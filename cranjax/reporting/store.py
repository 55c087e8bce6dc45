"""Saves results to a folder, and loads them again.

- results.json: `format_version`, the settings, versions and seed, and each method's figures.
- rates.npz: `LABEL` [draw, round, user], and `LABEL.entries` [round], the entries sent so far.
- designs.npz: `LABEL`, each draw's `w` or `v`, and on a grid `LABEL.f`, the F of its beams.
"""

import json
import os
import zipfile
from pathlib import Path

import numpy as np

from cranjax.core import mesh
from cranjax.core.entries import Entry, check_labels
from cranjax.core.loading import load
from cranjax.errors import InputError
from cranjax.evaluation.results import FORMAT_VERSION, Results, spread_figures
from cranjax.files.outputs import staged
from cranjax.reporting.archives import write_mat, write_npz
from cranjax.reporting.pages import pages
from cranjax.systems import SYSTEMS


def save(
    results: Results,
    out: str | os.PathLike,
    *,
    overwrite: bool = False,
    mat: bool = False,
    timings: bool = False,
) -> None:
    """Writes the results, tables, plots and report into `out`.

    `mat` adds MATLAB files, and `timings` adds the times to the LaTeX table.
    """
    if not mesh.is_writer():
        return
    check_labels(list(results.methods))
    summary = results.about | {"methods": results.methods}
    entries = {
        f"{label}.entries": np.array([r["overhead_entries"] for r in figures["by_round"]], float)
        for label, figures in results.methods.items()
    }
    with staged(out, overwrite, results.inputs) as folder:
        (folder / "results.json").write_text(json.dumps(summary, indent=1) + "\n")
        write_npz(folder / "rates.npz", entries | results.rates)
        write_npz(folder / "designs.npz", results.designs)
        if mat:
            write_mat(folder / "results.mat", {"results": summary, "rates": results.rates})
            write_mat(folder / "designs.mat", results.designs)
        for name, content in pages(results, timings).items():
            (folder / name).write_bytes(content)


def load_results(folder: str | os.PathLike, *, designs: bool = True) -> Results:
    """The results that `save` or a command wrote into `folder`, with or without the designs."""
    folder = Path(folder)
    if not (folder / "results.json").is_file():
        raise InputError(f"{folder} has no results.json; give the --out of a `cranjax evaluate`")
    try:
        about = json.loads((folder / "results.json").read_bytes())
        if about["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"the results in {folder} have format {about['format_version']}, but this cranjax "
                f"reads up to {FORMAT_VERSION}; upgrade cranjax"
            )
        methods = about.pop("methods")
        if about["format_version"] == 1:
            _migrate(about, methods)
        with np.load(folder / "rates.npz") as rates:
            results = Results(about, methods, {label: rates[label] for label in methods}, {})
        for label in (label for label in methods if "served" not in methods[label]):
            methods[label] = spread_figures(results, label) | methods[label]
        if designs:
            with np.load(folder / "designs.npz") as saved:
                results.designs = dict(saved)
        return results
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"the results in {folder} are damaged ({error}); run them again"
        ) from error


def _migrate(about: dict, methods: dict) -> None:
    """Adds what format 1 left to the code that drew it."""
    system = SYSTEMS[about["system"]]
    about |= {"format_version": 2, "field": about["settings"].get("field", "complex"), "unread": []}
    for name in system.propagation.fields() if about["channels"] else ():
        about["settings"].pop(name, None)
    for figures in methods.values():
        name = figures["method"]
        look = load(Entry(name, name, {}), system).look if name in system.methods else None
        figures |= {"look": look and list(look), "trained_on_these_channels": False}
