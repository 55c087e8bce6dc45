"""Every built-in method, on the channels that break careless ones."""

import functools

import numpy as np
import pytest

import cranjax as cj
from cranjax import fronthaul
from tests import plain

METHODS = tuple(name for name in fronthaul.METHODS if name not in plain.NEED_MORE)
CASES = [("uplink", "complex"), ("downlink", "real")]
DESIGNING = METHODS[2:]
CLEAN, SILENT_USER, DEAF_RRH, TWINS, RANK_ONE, ROTATED, RENUMBERED, SPREAD = range(8)
ORDER = np.random.default_rng(0).permutation(14)


@functools.cache
def awkward(link, field):
    scenario, rng = plain.small(link, field=field), np.random.default_rng(1)
    h, gain = (np.repeat(array, 8, 0) for array in plain.drawn(scenario, 1))
    h[SILENT_USER, ..., 3] = gain[SILENT_USER, :, 3] = 0
    h[DEAF_RRH, 2] = gain[DEAF_RRH, 2] = 0
    h[TWINS, ..., 1], gain[TWINS, :, 1] = h[TWINS, ..., 0], gain[TWINS, :, 0]
    h[RANK_ONE, 4] = h[RANK_ONE, 4, :1]
    h[ROTATED] = np.linalg.qr(plain.gaussian(rng, (7, 8, 8), field))[0] @ h[ROTATED]
    h[RENUMBERED], gain[RENUMBERED] = h[CLEAN][..., ORDER], gain[CLEAN][..., ORDER]
    gain[SPREAD] = 10 ** (4 - 12 * rng.random((7, 14)) ** 2) / scenario.snr
    h[SPREAD] = np.sqrt(gain[SPREAD])[:, None] * plain.gaussian(rng, (7, 8, 14), field)
    channels = cj.Channels(h, gain)
    return scenario, channels, cj.evaluate(scenario, METHODS, channels=channels, **plain.QUICK)


def assert_right(results, channels, scenario):
    for name, w in results.designs.items():
        assert abs(w @ w.conj().mT - np.eye(w.shape[2])).max() < 1e-4, name
        exact = plain.rescore(w, channels, scenario)
        assert abs(results.user_rates(name) - exact).max() < 0.05, name


@pytest.mark.parametrize("link, field", CASES)
def test_awkward_channels_give_orthonormal_designs_and_float64_rates(link, field):
    scenario, channels, results = awkward(link, field)
    assert results.about["float64_draws"] == 0
    assert list(results.designs) == list(DESIGNING)
    assert all(np.iscomplexobj(w) == (field == "complex") for w in results.designs.values())
    assert_right(results, channels, scenario)
    assert all(results.user_rates(name)[SILENT_USER, 3] == 0 for name in METHODS)
    strongest = plain.clusters(channels.gain, 1)
    exact = plain.rates(channels.h, strongest, link, scenario.snr, scenario.gap)
    assert abs(results.user_rates("single-cell") - exact).max() < 0.05


@pytest.mark.parametrize("link, field", CASES)
@pytest.mark.parametrize(
    "name", ["evd", "modified-evd", "local-mmse", "local-dnn", "gd", "meta-gru"]
)
def test_rotating_antennas_or_renumbering_users_changes_nothing(name, link, field):
    rates = awkward(link, field)[2].user_rates(name)
    np.testing.assert_allclose(rates[ROTATED], rates[CLEAN], atol=0.02)
    np.testing.assert_allclose(rates[RENUMBERED], rates[CLEAN][ORDER], atol=0.02)


def test_a_silent_user_or_deaf_radio_head_is_as_good_as_absent():
    scenario, (h, gain), _ = awkward("downlink", "real")
    scenario = scenario.replace(cluster_size=6)
    names = ["single-cell", "modified-evd", "local-mmse", "meta-gru"]
    h, gain = h[:1].copy(), gain[:1].copy()
    absent = cj.Channels(np.delete(h, 2, 1)[..., :-1], np.delete(gain, 2, 1)[..., :-1])
    h[:, 2] = h[..., -1] = 0  # the gains still claim that they are there
    blocked, without = (
        cj.evaluate(scenario, names, channels=c, rounds=2) for c in (cj.Channels(h, gain), absent)
    )
    for name in names:
        np.testing.assert_allclose(
            blocked.user_rates(name)[:, :-1], without.user_rates(name), atol=0.01
        )


@pytest.mark.parametrize("scale", [1e-13, 1e6])
def test_units_do_not_matter(scale):
    scenario, (h, gain), results = awkward("downlink", "real")
    snr_db = 10 * np.log10(scenario.snr / scale**2)
    channels = cj.Channels(plain.single(h * scale), gain * scale**2)
    scaled = cj.evaluate(scenario, METHODS, channels=channels, snr_db=snr_db, **plain.QUICK)
    for name in METHODS:  # the iterative ones may climb to another maximum of the same height
        gaps = scaled.user_rates(name)[CLEAN] - results.user_rates(name)[CLEAN]
        iterative = results.methods[name]["round_trips"] > 0
        assert (abs(gaps.mean()) if iterative else abs(gaps).max()) < 0.02, name


@pytest.mark.parametrize("peak_db", [70, 100])
def test_strong_links_move_to_float64(peak_db):
    scenario, (h, gain), _ = awkward("downlink", "real")
    scenario = scenario.replace(snr_db=10 * np.log10(scenario.snr) + peak_db - 40)
    channels = cj.Channels(h, gain)
    results = cj.evaluate(scenario, METHODS, channels=channels, **plain.QUICK)
    assert results.about["float64_draws"] == 8
    assert_right(results, channels, scenario)


def test_fewer_users_than_dims_and_no_compression():
    scenario = plain.small(antennas=2, dims=2, rrhs=2, cluster_size=2, field="real")
    h, gain = plain.drawn(scenario, 2)
    channels = cj.Channels(h[..., :1], gain[..., :1])
    results = cj.evaluate(scenario, DESIGNING, channels=channels, step_size=0.1, central_steps=3)
    assert_right(results, channels, scenario)
    capacity = np.log2(1 + scenario.snr * (channels.h**2).sum((1, 2)) / scenario.gap)
    for name in DESIGNING:
        np.testing.assert_allclose(results.user_rates(name), capacity, atol=1e-3)


def test_signalling_is_counted():
    figures = awkward("uplink", "complex")[2].methods
    counted = {
        name: tuple(f[key] for key in ("overhead_entries", "round_trips", "central_gradients"))
        for name, f in figures.items()
    }
    report, triangle = 2 * 14, 2 * 14 + 14 + 13
    assert counted["single-cell"] == (0, 0, 0)
    assert counted["evd"] == counted["local-dnn"] == (report, 0, 0)
    assert counted["adam"] == counted["meta-gru"] == (5 * report, 2, 2)
    assert counted["sketch"] == (triangle + 2 * 4, 1, 12)
    assert counted["subspace"] == (triangle + 4 * report + 2 * 8, 3, 3 * 12 + 2)
    assert counted["global"] == (8 * 14 - 28 + 2 * 8, 1, 12)
    assert [r["overhead_entries"] for r in figures["gd"]["by_round"]] == [28, 84, 140]
    assert (figures["gd"]["entries_up"], figures["sketch"]["entries_up"]) == (3 * report, triangle)
    assert figures["evd"]["overhead_bits"] == 64 * report
    assert figures["single-cell"]["signalling"] == "reference"


def test_local_designs_match_their_formulas():
    scenario, (h, gain), results = awkward("uplink", "complex")
    h, gain, b = h[CLEAN] * scenario.snr**0.5, gain[CLEAN] * scenario.snr, 3
    own = h[b][:, np.argsort(-gain[b])[:2]]
    elsewhere = 1 + 8 * np.delete(gain, b, 0).sum(0)
    expected = {
        "evd": np.linalg.svd(h[b])[0][:, :2],
        "modified-evd": np.linalg.eigh(h[b] / elsewhere @ h[b].conj().T)[1][:, -2:],
        "local-mmse": np.linalg.qr(np.linalg.solve(h[b] @ h[b].conj().T + 100 * np.eye(8), own))[0],
    }
    for name, columns in expected.items():
        w = results.designs[name][CLEAN, b]
        np.testing.assert_allclose(w.conj().T @ w, columns @ columns.conj().T, atol=1e-3)
