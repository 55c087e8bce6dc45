"""Saves results to a folder, and loads them again.

- results.json: `format_version`, the settings, versions and seed, and each method's figures.
- rates.npz: `LABEL` [draw, round, user], and `LABEL.entries` [round], the entries sent so far.
- designs.npz: `LABEL`, each draw's `w` or `v`.
"""

import json
import os
import zipfile
from pathlib import Path

import numpy as np

from cranjax.core import mesh
from cranjax.evaluation.results import FORMAT_VERSION, Results
from cranjax.reporting.archives import write_mat, write_npz
from cranjax.reporting.pages import pages
from cranjax.reporting.staging import staged
from cranjax.settings import InputError
from cranjax.settings.folders import REPORT_FILES


def save(
    results: Results, out: str | os.PathLike, *, overwrite: bool = False, mat: bool = False
) -> None:
    """Writes the results, tables, plots and report into `out`; with `mat`, MATLAB files too."""
    if not mesh.is_writer():
        return
    summary = results.about | {"methods": results.methods}
    entries = {
        f"{label}.entries": np.array([r["overhead_entries"] for r in figures["by_round"]], float)
        for label, figures in results.methods.items()
    }
    with staged(out, REPORT_FILES, overwrite) as folder:
        (folder / "results.json").write_text(json.dumps(summary, indent=1) + "\n")
        write_npz(folder / "rates.npz", entries | results.rates)
        write_npz(folder / "designs.npz", results.designs)
        if mat:
            write_mat(folder / "results.mat", {"results": summary, "rates": results.rates})
            write_mat(folder / "designs.mat", results.designs)
        for name, content in pages(results).items():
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
        with np.load(folder / "rates.npz") as rates, np.load(folder / "designs.npz") as saved:
            return Results(
                about, methods, {k: rates[k] for k in methods}, dict(saved) if designs else {}
            )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"the results in {folder} are damaged ({error}); run them again"
        ) from error
