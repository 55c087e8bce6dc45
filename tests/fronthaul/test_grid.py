"""Methods on a grid of slots and bands: delays, held designs, refits and what they are charged."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import cranjax as cj
from tests import plain

SIZES = {"rrhs": 4, "antennas": 6, "cluster_size": 3, "field": "real"}
GRID = {"slots": 12, "bands": 3, "warm_up_slots": 6, "speed_kmh": 15}
LINKS = ("uplink", "downlink")
SKETCH = "sketch:sketch_rows=4:central_steps=6"
METHODS = {
    "evd": "evd",
    "held": "evd:bands_per_design=3:slots_per_design=4",
    "sketch": SKETCH,
    "slow": f"{SKETCH}:bands_per_design=2:slots_per_design=5",
    "gd": "gd:start=local-mmse:step_size=0.02:rounds=2",
    "guided": "guided:sketch_rows=4:central_steps=6:slots_per_design=3",
}
TRIPS = {"evd": 0, "held": 0, "sketch": 1, "slow": 1, "gd": 2, "guided": 1}
REPORT = 2 * 8


@functools.cache
def run(link):
    """Drop 1 differs from drop 0 from slot 5 on, at all radio heads but the first."""
    scenario = cj.scenario(f"ofdm-{link}", **SIZES, **GRID)
    h, gain = (np.repeat(array, 2, 0) for array in plain.drawn(scenario, 1))
    h[1, 5:, :, 1:] *= np.random.default_rng(0).uniform(0.5, 1.5, (7, 3, 3, 6, 8))
    channels = cj.Channels(h, gain)
    return scenario, channels, cj.evaluate(scenario, METHODS, channels=channels)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("label", METHODS)
def test_nothing_is_used_before_it_arrives(link, label):
    w = run(link)[2].designs[label]
    changed = abs(w[1] - w[0]).max((1, 3, 4)) > 1e-4  # [slot, rrh]
    earliest = 5 + 2 * TRIPS[label] + 2 * (link == "downlink")
    assert not changed[:5].any() and changed[:, 1].any()
    assert not changed[: earliest if TRIPS[label] else None, 0].any()
    assert changed[earliest, 0] if label in ("sketch", "gd") else True


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("label", METHODS)
def test_rates_follow_from_the_saved_designs_within_the_budget(link, label):
    scenario, (h, gain), results = run(link)
    clusters, rates = plain.clusters(gain[0], 3), []
    for slot, band in np.ndindex(6, 3):
        w, known = (np.float64(results.designs[label + k][0, 6 + slot, band]) for k in ("", ".f"))
        beams = plain.beams(known, clusters, snr=scenario.snr).reshape(4, 2, 8)
        radiated = ((w.mT @ beams) ** 2).sum() / 8
        assert radiated == pytest.approx(1, abs=1e-3) or (label, link) == ("guided", "downlink")
        f = w @ h[0, 6 + slot, band] / max(radiated, 1) ** 0.5
        rates.append(plain.rates(f, clusters, link, scenario.snr, scenario.gap, known))
    np.testing.assert_allclose(results.user_rates(label)[0], np.mean(rates, 0), atol=5e-3)


@pytest.mark.parametrize("link", LINKS)
def test_designs_are_the_narrowband_ones_of_the_right_slot_and_band(link):
    _, (h, gain), results = run(link)
    blocks = cj.Channels(h[0].reshape(36, 4, 6, 8), gain[:1].repeat(36, 0))
    made = cj.evaluate(f"m32-{link}", f"evd,local-dnn,{SKETCH}", channels=blocks, **SIZES).designs
    made, lag = {k: w.reshape(12, 3, 4, 2, 6) for k, w in made.items()}, 2 * (link == "downlink")
    for label, slot, band, name, source in [
        ("evd", 7, 2, "evd", (7, 2)),
        ("held", 7, 2, "evd", (4, 1)),
        ("sketch", 1, 0, "local-dnn", (1, 0)),
        ("sketch", 7, 0, "sketch", (5, 0)),
        ("slow", 6, 0, "sketch", (0, 1)),
        ("slow", 7, 2, "sketch", (5, 2)),
    ]:
        w, f = (results.designs[label + suffix][0, slot + lag, band] for suffix in ("", ".f"))
        np.testing.assert_allclose(w.mT @ w, made[name][source].mT @ made[name][source], atol=0.01)
        np.testing.assert_allclose(f, w @ h[0, slot, band], atol=1e-4 * abs(f).max())


def test_signalling_is_all_that_was_sent_over_the_blocks():
    figures, sketch = run("uplink")[2].methods, REPORT + 8 + 7 + 2 * 4
    extra = {"evd": 0, "held": 0, "sketch": sketch, "slow": sketch * 3 * 2 / 36, "gd": 4 * REPORT}
    for label, entries in (extra | {"guided": sketch * 3 / 12}).items():
        assert figures[label]["overhead_entries"] == pytest.approx(REPORT + entries)
    assert figures["slow"]["central_gradients"] == pytest.approx(1)


@pytest.mark.parametrize("link", LINKS)
def test_the_narrowband_results_return_without_motion_spread_or_delay(link):
    still = {"speed_kmh": 0, "delay_spread_ns": 0, "round_trip_slots": 0, "warm_up_slots": 0}
    settings = SIZES | {"field": "complex", "draws": 2, "bits": 7, "signalling_bits": 9}
    methods = "single-cell,uncompressed,local-mmse,gd:start=local-mmse:step_size=0.01:rounds=1"
    grid = cj.evaluate(f"ofdm-{link}", methods, slots=2, bands=1, **still, **settings)
    narrow = cj.evaluate(f"m32-{link}", methods, **settings)
    for label, figures in narrow.methods.items():
        np.testing.assert_allclose(grid.user_rates(label), narrow.user_rates(label), atol=0.05)
        assert grid.methods[label]["overhead_bits"] == figures["overhead_bits"]
    load = 102_000 * (2 * 168 * 2 * 7 + narrow.methods["gd"]["overhead_bits"])
    assert grid.methods["gd"]["fronthaul_bit_per_s"] == pytest.approx(load)


def first_rows(local):
    w = cj.orthonormal_rows(local.h[:, :2].T)
    return cj.Step(w, w @ local.h)


@pytest.mark.parametrize("limits", [{}, {"bits": 3, "rrh_power_dbm": 30}])
def test_louder_rows_buy_nothing_on_the_downlink(limits):
    def method(scale):
        def step(local, guide):
            return cj.Step(guide.design, guide.design @ local.h, local.memory + 1)

        refit = cj.Refit(lambda local: 0, step, lambda local, w, f: scale * w)
        return cj.Method(first_rows, refit=refit)

    scenario, channels, _ = run("downlink")
    methods = {"plain": cj.Method(first_rows), "loud": method(3), "soft": method(0.1)}
    results = cj.evaluate(scenario, methods, channels=channels, **limits)
    np.testing.assert_allclose(results.rates["loud"], results.rates["plain"], atol=0.02)
    assert results.mean("soft").mean < results.mean("plain").mean - 0.05


@pytest.mark.parametrize("label", ["slow", "guided"])
def test_the_compiled_timeline_is_the_timed_one(label):
    scenario, channels, results = run("downlink")
    rates = jax.jit(lambda x: cj.score(scenario, METHODS[label], x, jax.random.key(0)))(channels)
    np.testing.assert_allclose(rates, results.user_rates(label), atol=0.03)


@pytest.mark.parametrize("link", LINKS)
def test_saved_designs_score_the_same(link):
    scenario, channels, results = run(link)
    designs = {k: results.designs[k] for k in ("guided", "guided.f", "slow")}
    again = cj.evaluate(scenario, designs=designs, channels=channels)
    for label in ("guided", "slow"):
        np.testing.assert_allclose(again.rates[label], results.rates[label], atol=5e-3)


def test_a_generated_file_and_one_of_symbols_give_the_scenarios_result(cli):
    flags = [f"--{k}={v}" for k, v in (SIZES | GRID | {"scenario": "ofdm-uplink"}).items()]
    assert cli("generate", *flags, "--draws=3", "--out=h.npz")[0] == 0
    scenario, held = run("uplink")[0], "evd:slots_per_design=4"
    expected = cj.evaluate(scenario, held, draws=3).rates["evd"]
    np.testing.assert_allclose(
        cj.evaluate(scenario, held, channels="h.npz").rates["evd"], expected, atol=1e-3
    )
    with np.load("h.npz") as file:
        fine, gain = np.zeros((3, 4, 6, 8, 1, 12 * 14 + 5, 3 * 12), np.float32), file["gain"]
        fine[..., 0, 7::14, 6::12] = np.moveaxis(file["h"], (1, 2), (-2, -1))
    sampled = cj.evaluate(scenario, held, channels={"h": fine, "gain": gain}, layout="sionna")
    np.testing.assert_allclose(sampled.rates["evd"], expected, atol=1e-3)


class Tilt(nnx.Module):
    def __init__(self, sizes, *, rngs):
        self.power = nnx.Param(jnp.array(-1.0))

    def __call__(self, local, dims):
        weighted = local.h * local.gain[local.rrh][None] ** self.power[...]
        return (weighted @ local.h.T)[:dims]


def test_a_network_trains_on_a_grid(tmp_path):
    trained = cj.train(run("uplink")[0], Tilt, out=tmp_path, steps=20, learning_rate=0.1)
    assert trained.model.power[...] > -0.7


@pytest.mark.parametrize(
    "scenario, methods, settings, message",
    [
        ("m32-uplink", "guided", {}, "needs slots and bands"),
        ("m32-uplink", "evd:slots_per_design=2", {}, "does not apply"),
        ("m32-uplink", "evd", {"speed_kmh": 3}, "does not apply"),
        ("ofdm-uplink", "evd", {"slots": 8}, "leaves none of the 8 slots"),
    ],
)
def test_refusals(scenario, methods, settings, message):
    with pytest.raises(cj.InputError, match=message):
        cj.evaluate(scenario, methods, **settings)


def test_guided_leads_at_walking_pace_and_survives_speed():
    settings = {"bands": 1, "draws": 1}
    slow, fast = (
        cj.evaluate("ofdm-downlink", "local-dnn,guided", speed_kmh=v, **settings) for v in (3, 30)
    )
    assert slow.methods["guided"]["overhead_entries"] <= 100
    assert slow.mean("guided").mean > 11.4 > slow.mean("local-dnn").mean
    assert fast.mean("guided").mean > 10 and fast.mean("local-dnn").mean < 5
