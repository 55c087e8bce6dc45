import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import cranjax as cj
from cranjax.evaluation import chunks
from cranjax.evaluation.results import estimate
from cranjax.evaluation.tuning import best_step_size
from tests import plain

SCENARIO = plain.small(field="real")


def test_interval_is_students():
    values = np.random.default_rng(0).normal(size=12)
    low, high = stats.t.interval(0.95, 11, values.mean(), stats.sem(values))
    assert estimate(values) == pytest.approx(((low + high) / 2, (high - low) / 2))
    assert estimate(values.repeat(5), 5) == pytest.approx(estimate(values))
    assert estimate(values, 12).ci95 is None


def test_chunking_changes_no_draw(monkeypatch):
    whole = cj.evaluate(SCENARIO, "evd", draws=19, pilot_snr_db=5)
    monkeypatch.setattr(chunks, "CPU_ENTRIES", 10_000)
    assert chunks.chunk_size(1232, 19) == 8
    parts = cj.evaluate(SCENARIO, "evd", draws=19, pilot_snr_db=5)
    np.testing.assert_allclose(parts.rates["evd"], whole.rates["evd"], atol=1e-3)


def test_step_sizes_are_tuned_without_the_test_draws():
    assert best_step_size(lambda step: -abs(np.log(step / 0.0123))) == pytest.approx(
        0.0123, rel=0.08
    )
    methods = "gd,half=gd:step_size=0.001,huge=gd:step_size=1"
    results = cj.evaluate(SCENARIO, methods, draws=8, start="local-mmse", rounds=2)
    assert results.mean("gd").mean > max(results.mean("half").mean, results.mean("huge").mean)


def test_own_functions_and_designs_join_the_comparison():
    def first_antennas(local, dims):
        return 3 * jnp.eye(dims, len(local.h))

    channels = plain.drawn(SCENARIO, 8)
    w = 5 * np.eye(2, 8) * np.ones((8, 7, 1, 1))
    results = cj.evaluate(
        SCENARIO,
        ["evd", first_antennas],
        channels=channels,
        designs={"evd": w},
        declared_entries=28,
    )
    assert list(results.methods) == ["evd", "first_antennas", "my-evd"]
    for label, kind in (("first_antennas", "counted"), ("my-evd", "declared")):
        assert (
            results.methods[label]["signalling"],
            results.methods[label]["overhead_entries"],
        ) == (kind, 28)
        np.testing.assert_allclose(
            results.user_rates(label), plain.rescore(w, channels, SCENARIO), atol=1e-3
        )


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda local, dims: local.h, r"shape \(8, 14\), but it must be"),
        (lambda local, dims: local.h[:, :dims].T * jnp.nan, "not finite in draw 0"),
        (lambda local, dims: local.h[:, :dims].T * 1j, "complex W"),
        (lambda local, dims: np.linalg.svd(local.h)[0][:dims], "jax.numpy"),
        (lambda local, dims: 1 / 0, r"test_evaluate.py:\d+ \(ZeroDivisionError"),
    ],
)
def test_a_faulty_function_is_named(function, message):
    with pytest.raises(cj.InputError, match=message):
        cj.evaluate(SCENARIO, {"mine": function}, draws=8)


@pytest.mark.parametrize(
    "w, message",
    [
        (np.ones((8, 7, 8, 2)), r"has shape \[8, 7, 2, 8\]"),
        (np.ones((4, 7, 2, 8)), "has shape"),
        (np.ones((8, 7, 2, 8), complex), "is complex"),
        (np.full((8, 7, 2, 8), np.inf), "not finite"),
    ],
)
def test_designs_that_do_not_fit(w, message):
    with pytest.raises(cj.InputError, match=message):
        cj.evaluate(SCENARIO, designs={"w": w}, draws=8)


def test_a_sweep_loads_its_file_once(tmp_path, monkeypatch):
    channels, loads, load = plain.drawn(SCENARIO, 8), [], np.load
    np.savez(tmp_path / "mine.npz", **channels._asdict())
    monkeypatch.setattr(np, "load", lambda *args, **kw: loads.append(args) or load(*args, **kw))
    runs = cj.sweep(SCENARIO, "evd", over="gap_db", values=[0, 6], channels=tmp_path / "mine.npz")
    assert len(loads) == 1
    assert runs[0].mean("evd").mean > runs[1].mean("evd").mean
    assert "mine.npz" in runs[1].about["command"]


def test_frontier_names_the_best_within_a_budget(tmp_path):
    scenario = plain.small(field="real", rrhs=3, cluster_size=3, antennas=4)
    results = cj.frontier(scenario, budget=22, draws=4, step_size=0.01, central_steps=10)
    assert results.about["best"] == "sketch L=3"
    assert results.methods["sketch L=3"]["overhead_entries"] == 21
    cj.save(results, tmp_path)
    assert (
        "Best within 22 entries: --methods=sketch --sketch_rows=3"
        in (tmp_path / "report.html").read_text()
    )
    assert all(
        (tmp_path / f"{name}.pdf").exists() for name in ("signalling", "round_trips", "compute")
    )
