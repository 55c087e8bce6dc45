import csv
import errno
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
import scipy.io

import cranjax as cj
from cranjax.reporting import charts, rows, store
from tests import plain

STORED = Path(__file__).parents[1] / "data" / "format-1"
HOSTILE = r"=1+<b>_$\input{x}$ & 50% [red]"


@pytest.fixture(scope="module")
def results():
    methods = {"evd": "evd", HOSTILE: "gd:start=local-mmse:step_size=0.01:rounds=2"}
    return cj.evaluate(plain.small(field="real"), methods, draws=8)


@pytest.fixture(scope="module")
def saved(results, tmp_path_factory):
    out = tmp_path_factory.mktemp("saved") / "run"
    cj.save(results, out, mat=True)
    return out


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_results_come_back_whole(results, saved):
    loaded = cj.load_results(saved)
    assert (loaded.about, loaded.methods) == (results.about, results.methods)
    jax.tree.map(
        np.testing.assert_array_equal,
        (loaded.rates, loaded.designs),
        (results.rates, results.designs),
    )
    assert np.load(saved / "rates.npz")[f"{HOSTILE}.entries"].tolist() == [28, 84, 140]
    matlab = scipy.io.loadmat(saved / "results.mat", simplify_cells=True)
    assert matlab["results"]["methods"]["evd"]["mean_rate"] == results.mean("evd").mean
    np.testing.assert_array_equal(
        scipy.io.loadmat(saved / "designs.mat")["evd"], results.designs["evd"]
    )


def test_names_stay_text(saved):
    page = (saved / "report.html").read_text()
    assert "<b>_" not in page and "=1+&lt;b&gt;_" in page
    assert page.count("data:image/png") == 4 and "http" not in page.replace("http-equiv", "")
    assert (
        r"=1+\textless{}b\textgreater{}\_\$\textbackslash{}input\{x\}\$ \& 50\% {[}red]"
        in (saved / "table.tex").read_text()
    )
    for name in ("table.csv", "rounds.csv"):
        assert list(csv.reader((saved / name).read_text().splitlines()))[-1][0] == f"'{HOSTILE}"


@pytest.mark.parametrize(
    "mishap", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()]
)
def test_a_failed_save_loses_nothing(results, saved, monkeypatch, mishap):
    def fail(results, timings):
        raise mishap

    before = contents(saved.parent)
    monkeypatch.setattr(store, "pages", fail)
    for out in (saved, saved.parent / "new"):
        with pytest.raises(type(mishap)):
            cj.save(results, out, overwrite=True)
    assert contents(saved.parent) == before and list(saved.parent.iterdir()) == [saved]


def test_overwriting_is_explicit_and_spares_other_files(results, saved, tmp_path, monkeypatch):
    out = shutil.copytree(saved, tmp_path / "run")
    (out / "notes.txt").write_text("mine")
    with pytest.raises(cj.InputError, match="--overwrite"):
        cj.save(results, out)
    monkeypatch.setattr(store, "pages", lambda results, timings: {})
    cj.save(results, out, overwrite=True)
    assert sorted(p.name for p in out.iterdir()) == [
        ".cranjax.json",
        "designs.npz",
        "notes.txt",
        "rates.npz",
        "results.json",
    ]


def test_newer_and_damaged_results(saved, tmp_path):
    out = shutil.copytree(saved, tmp_path / "run")
    (out / "rates.npz").write_bytes(b"PK")
    with pytest.raises(cj.InputError, match="damaged"):
        cj.load_results(out)
    (out / "results.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(cj.InputError, match="upgrade cranjax"):
        cj.load_results(out)


def test_format_1_still_opens(tmp_path):
    """A checkpoint, and the results that it gave, as the first release stored them."""
    stored = cj.load_results(STORED / "results")
    assert stored.mean("meta-gru").mean == pytest.approx(stored.methods["meta-gru"]["mean_rate"])
    assert stored.designs["meta-gru"].shape == (8, 7, 2, 8)
    assert [row.label for row in cj.plot([STORED / "results"], tmp_path)] == ["evd", "meta-gru"]
    scenario = plain.small("downlink", field="real")
    again = cj.evaluate(
        scenario,
        "meta-gru",
        channels=STORED / "channels.npz",
        checkpoint=STORED / "checkpoint",
        rounds=2,
    )
    np.testing.assert_allclose(again.rates["meta-gru"], stored.rates["meta-gru"], atol=0.01)


def test_a_format_1_run_can_be_overwritten(results, saved, tmp_path):
    out = shutil.copytree(saved, tmp_path / "run")
    (out / ".cranjax.json").unlink()
    cj.save(results, out, overwrite=True)
    assert not (out / "designs.mat").exists()


def test_a_point_stands_at_the_round_trip_that_reaches_it():
    results = cj.evaluate(
        plain.small(field="real"), "evd,gd,sketch", draws=8, start="local-mmse", **plain.QUICK
    )
    evd, gd, sketch = charts.by_round(rows.rows_of(results)).series
    assert [list(series.x) for series in (evd, gd, sketch)] == [[0, 1, 2], [0, 1, 2], [1, 2]]
    assert gd.y == [results.mean("gd", t).mean for t in range(3)]
    assert sketch.y == [results.mean("sketch").mean] * 2
