import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import cranjax as cj
from cranjax.core.programs import program
from cranjax.core.stopwatch import Stopwatch
from cranjax.core.tuning import best_step_size
from cranjax.evaluation import chunks
from cranjax.evaluation.results import estimate
from cranjax.reporting import charts
from cranjax.reporting.rows import rows_of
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
    assert chunks.chunk_size(plain.problem(SCENARIO), 19) == 8
    parts = cj.evaluate(SCENARIO, "evd", draws=19, pilot_snr_db=5)
    np.testing.assert_allclose(parts.rates["evd"], whole.rates["evd"], atol=1e-3)


def test_methods_that_start_alike_share_the_work_and_are_each_charged():
    methods = "a=local-dnn,evd,b=local-dnn,blind=local-dnn:network_gains=false"
    together = cj.evaluate(SCENARIO, methods, draws=8)
    alone = cj.evaluate(SCENARIO, "blind=local-dnn:network_gains=false", draws=8)
    np.testing.assert_array_equal(together.rates["a"], together.rates["b"])
    np.testing.assert_array_equal(together.rates["blind"], alone.rates["blind"])
    assert not np.allclose(together.rates["a"], alone.rates["blind"])

    double, openings, x = program()(lambda x: 2 * x), {}, jnp.ones(3)
    first, second, third = (Stopwatch().sharing(openings) for _ in range(3))
    assert first("edge", double, x) is second("edge", double, x)
    assert first.seconds == second.seconds != {}
    assert third("edge", double, x + 1).tolist() == [4, 4, 4]


def test_step_sizes_are_tuned_without_the_test_draws():
    """A file's spare drops decide the step, whatever the scored ones are."""
    assert best_step_size(lambda x: -abs(np.log(x / 0.0123))) == pytest.approx(0.0123, rel=0.08)
    h, gain = plain.drawn(SCENARIO, 16)
    alike, methods = h[:, :, :1] + 0.02 * h, "gd,tiny=gd:step_size=0.001,huge=gd:step_size=1"
    settings = {"start": "local-mmse", "rounds": 2, "draws": 8}
    runs = [
        cj.evaluate(SCENARIO, methods, channels=cj.Channels(x, gain), **settings)
        for x in (h, np.concatenate([alike[:8], h[8:]]), np.concatenate([h[:8], alike[8:]]))
    ]
    same, again, other = (run.methods["gd"]["settings"]["step_size"] for run in runs)
    assert same == again != other
    assert runs[0].mean("gd").mean > max(runs[0].mean("tiny").mean, runs[0].mean("huge").mean)


def test_validation_draws_are_as_correlated_as_a_files_and_are_not_its_own():
    channels = plain.drawn(SCENARIO.replace(angular_spread_deg=2, antennas=32), 8)
    problem = plain.problem(SCENARIO.replace(antennas=32, snr_db=0))
    made = chunks.ValidationDraws(problem, lambda numbers: channels, jax.random.key(0), 8)
    h = made.map(lambda drops: np.asarray(drops.slots[0].h))[0]

    def alignment(h):
        unit = h / np.linalg.norm(h, axis=2, keepdims=True)
        return ((unit.mT @ unit) ** 4).mean() - 1 / 14

    assert alignment(h) == pytest.approx(alignment(channels.h), rel=1e-3) and alignment(h) > 0.005
    assert np.isclose(abs(h), abs(channels.h), atol=0).mean() < 0.01


def test_tuning_sees_other_draws_than_the_test():
    class Spy(cj.Algorithm):
        def tuned(self, problem, validation):
            seen.extend(validation.map(lambda drops: np.asarray(drops.slots[0].h)))
            return self

        def build(self, problem):
            return plain.method(SCENARIO, "evd")

        def run(self, drops, **options):
            seen.append(np.asarray(drops.slots[0].h))
            return super().run(drops, **options)

    seen = []
    cj.evaluate(SCENARIO, [Spy], draws=8)
    assert len(np.unique(np.concatenate(seen)[:, 0, 0, 0])) == 32 + 8


def test_a_common_flag_reaches_the_methods_that_read_it():
    results = cj.evaluate(SCENARIO, "evd,local-mmse", draws=8, regulariser=5, rounds=2)
    assert [f["settings"] for f in results.methods.values()] == [{}, {"regulariser": 5}]
    assert results.about["unread"] == ["rounds"]


def test_a_file_sets_the_sizes_and_leaves_the_scenario_alone(tmp_path):
    h = plain.drawn(SCENARIO, 8).h[..., :11]
    results = cj.evaluate("m32-downlink", "evd", channels=h, cluster_size=6)
    assert results.about["sizes"] == {"rrh": 7, "antenna": 8, "user": 11}
    assert results.about["settings"]["power_dbm"] == 42.8
    cj.save(results, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "instantaneous channel" in page and "--gap_db" in page
    assert "users_per_cell" not in page and "site_distance_m" not in page


@pytest.mark.parametrize(
    "antennas, users, dims, size, snr_db",
    [(1024, 4, 4, 8, 59.9), (128, 3, 2, 16, 50), (4, 200, 2, 3, 59)],
)
def test_array_gain_counts_in_the_choice_of_precision(antennas, users, dims, size, snr_db):
    rng = np.random.default_rng(antennas)
    gain = 10 ** (-0.3 * rng.random((2, 16, users)))
    h = np.sqrt(gain)[:, :, None] * plain.gaussian(rng, (2, 16, antennas, users), "real")
    h[1, ..., 1] = h[1, ..., 0]
    scenario = cj.scenario("m8-downlink", snr_db=snr_db, dims=dims, cluster_size=size)
    results = cj.evaluate(scenario, [first_users], channels=cj.Channels(h, gain))
    exact = plain.rescore(results.designs["first_users"], cj.Channels(h, gain), scenario)
    np.testing.assert_allclose(results.user_rates("first_users"), exact, atol=0.05)


def first_users(local, dims):
    return local.h[:, -dims:].T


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
    assert len(loads) == 2  # h, and gain
    assert runs[0].mean("evd").mean > runs[1].mean("evd").mean
    assert "mine.npz" in runs[1].about["command"]


def test_frontier_names_the_best_within_a_budget(tmp_path):
    scenario = plain.small(field="real", rrhs=3, cluster_size=3, antennas=4)
    settings = {"budget": 24, "draws": 4, "step_size": 0.01, "central_steps": 10, "bits": 12}
    results = cj.frontier(scenario, **settings)
    assert results.about["best"] == "sketch L=3"
    assert results.methods["sketch L=3"]["overhead_entries"] == 24
    cj.save(results, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "Best within 24 entries: --methods=sketch --central_steps=10 --sketch_rows=3" in page
    assert all(
        (tmp_path / f"{name}.pdf").exists() for name in ("signalling", "round_trips", "compute")
    )

    tight = cj.frontier(scenario, **settings, coherence_symbols=20, fronthaul_gbps=0.7)
    assert tight.methods[tight.about["best"]]["overhead_entries"] == 12
    plotted = {s.label: s.y for s in charts.trade_offs(rows_of(tight))[0].series}
    assert plotted["global"] == [0] and plotted["evd"] == [
        pytest.approx(tight.methods["evd"]["net_rate"])
    ]
