"""Quantisers, quantised signalling, imperfect CSI, power limits and objectives."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cranjax as cj
from cranjax.fronthaul import equations
from cranjax.fronthaul.link import quantisers
from cranjax.fronthaul.link.allocation import allocate
from cranjax.fronthaul.link.load import Load
from cranjax.fronthaul.link.power import fractional_power_control
from cranjax.fronthaul.link.utilities import Utility
from cranjax.fronthaul.scenario import OBJECTIVES
from tests import plain

LINKS = ("uplink", "downlink")


def effective(scenario, draws=2):
    h, gain = plain.drawn(scenario, draws)
    return np.asarray(cj.effective_channel(cj.evd(h, 2), h)), plain.clusters(gain, 6)


@pytest.mark.parametrize(
    "bits, gamma, error", [(6, 3.33, 1.04e-3), (8, 3.94, 8.77e-5), (10, 4.50, 7.0e-6)]
)
def test_best_uniform_quantiser(bits, gamma, error):
    step, distortion = quantisers.named("uniform", bits).design(bits)
    assert step * 2 ** (bits - 1) == pytest.approx(gamma, abs=0.02)
    assert distortion == pytest.approx(error, rel=0.01)


def test_block_floating_point_is_o_rans():
    for bits, error in {6: 3.41e-3, 9: 5.15e-5}.items():
        assert quantisers.named("bfp", bits).distortion == pytest.approx(error, rel=0.015)
    samples = np.zeros((1, 72))
    samples[0, :3] = [-32, 31, -1]
    samples[0, 24:27] = [32, 31, -1]
    samples[0, 48:51] = [-129, 7, -9]
    step = (bfp := quantisers.named("bfp", 6)).design(6)[0]
    values, _ = bfp.quantise(jnp.asarray(samples * step), jnp.array(step), jnp.array([[6]]))
    expected = [[-32, 31, -1], [32, 30, -2], [-136, 0, -16]]  # exponents 0, 1 and 3
    np.testing.assert_allclose(values.reshape(3, 24)[:, :3] / step, expected, atol=1e-3)


@pytest.mark.parametrize("name", ["uniform", "entropy", "bfp"])
def test_distortion_is_the_measured_error(name):
    x = jax.random.normal(jax.random.key(0), (3, 240_000))
    quantiser, bits = quantisers.named(name, 5), jnp.array([[3], [5], [7]])
    steps, expected = quantiser.table(x.dtype)[:, bits - 1]
    values, levels = quantiser.quantise(x, steps, bits)
    np.testing.assert_allclose(((values - x) ** 2).mean(1), expected[:, 0], rtol=0.08)
    assert name == "entropy" or len(np.unique(levels[1])) <= 2**5


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    "field, changes",
    [
        ("complex", {}),
        ("real", {}),
        ("complex", {"bits": 6}),
        ("real", {"bits": 6, "quantiser": "entropy"}),
        ("complex", {"bits": 6, "quantiser": "bfp"}),
    ],
)
def test_predicted_rates_match_simulated_symbols(link, field, changes):
    scenario = plain.small(link, field=field, **changes)
    f, clusters = effective(scenario)
    simulated = cj.simulate(jax.random.key(1), f, clusters, scenario, 48_000)
    biased = scenario.quantiser == "bfp"  # truncation's offset adds up differently in each beam
    np.testing.assert_allclose(
        simulated.rates, simulated.predicted_rates, atol=0.4 if biased else 0.12
    )
    assert simulated.rates.mean() == pytest.approx(
        simulated.predicted_rates.mean(), rel=0.02 if biased else 0.01
    )
    exact = plain.rates(f, clusters, link, scenario.snr, scenario.gap)
    if changes:
        assert simulated.predicted_rates.mean() < exact.mean() - 0.01
        assert simulated.bits == pytest.approx(6 + (scenario.quantiser == "bfp") / 3, abs=0.02)
    else:
        np.testing.assert_allclose(simulated.predicted_rates, exact, atol=1e-3)


@pytest.mark.parametrize("limit", [0.2, 1.5, 100.0])
def test_no_radio_head_exceeds_its_limit(limit):
    scenario = plain.small("downlink")
    f, clusters = (array[0] for array in effective(scenario))
    link = cj.Link("downlink", quantiser=quantisers.named("uniform", 2), rrh_limit=limit)
    beams = jax.jit(link.transceiver)(f * scenario.snr**0.5, clusters)
    sent = (beams.signal_powers() * (1 + link.quantiser.distortion)).reshape(7, 2).sum(1)
    assert sent.max() <= limit * (1 + 1e-5) and sent.sum() <= 14 * (1 + 1e-5)
    assert sent.max() > 0.9 * limit or sent.sum() > 13.99  # and no power is wasted


def test_power_control_leaves_weak_users_alone():
    gain = jnp.array([[0.0, 1.0, 100.0, 1e4]])
    np.testing.assert_allclose(fractional_power_control(gain, 0.5), [1, 1, 1, 0.1], rtol=1e-5)


@pytest.mark.parametrize("scope", ["dims", "rrhs"])
def test_allocation_keeps_the_total_and_gains(scope):
    scenario = plain.small(field="real", bits=4)
    h = plain.drawn(scenario, 1).h[0] * scenario.snr**0.5
    f, clusters = cj.effective_channel(cj.evd(h, 2), h), plain.clusters((h**2).sum(1), 6)
    allocated = jax.jit(lambda most: allocate(f, clusters, cj.Link.of(scenario), scope, most)[0])
    bits = allocated(32)
    for gbps, most in ((0.1, 8), (0.16, 8), (0.185, 9)):  # a bit is 0.02 Gbit/s
        assert Load.of(scenario.replace(fronthaul_gbps=gbps), "real", 28 * 32).most_bits == most
        assert allocated(most).sum(1).max() <= most and allocated(most).sum() == 4 * 14
    assert scope == "dims" or bits.sum(1).max() > 9
    assert bits.sum() == 4 * 14 and bits.min() >= 1 and (scope == "dims" or (bits != 4).any())
    assert scope == "rrhs" or (bits.sum(1) == 8).all()
    equal, moved = cj.sweep(
        scenario, "evd", over="bit_allocation", values=["equal", scope], draws=8
    )
    assert moved.mean("evd").mean > equal.mean("evd").mean
    full = cj.evaluate(scenario, "evd", bit_allocation=scope, fronthaul_gbps=0.165, draws=8)
    assert scope == "dims" or full.methods["evd"]["net_rate"] < moved.mean("evd").mean - 0.01
    assert moved.methods["evd"]["overhead_entries"] == equal.methods["evd"]["overhead_entries"] + 2


@pytest.mark.parametrize("link", LINKS)
def test_beams_come_from_the_estimate_and_rates_from_the_truth(link):
    scenario = plain.small(link, pilot_snr_db=0.0, pilots=7)
    drops = plain.drops(scenario, plain.drawn(scenario, 1))
    (blocks,), method, made = drops.slots, plain.method(scenario, "evd"), {}
    outcome = drops.problem.run(method, drops, record=made.__setitem__)
    w, floor = made[""], np.asarray(blocks.floor[0], float)
    known = np.asarray(w @ blocks.estimate, complex)[0] * np.sqrt(floor)
    exact = plain.rates(
        (w @ blocks.h)[0], blocks.clusters[0], link, 1, scenario.gap, known, floor.repeat(2)
    )
    np.testing.assert_allclose(outcome.rates[0][0], exact, atol=2e-3)


@pytest.mark.parametrize("link", LINKS)
def test_quantised_rates_are_equations_31_and_34(link):
    scenario = plain.small(link, bits=5, quantiser="paper", gap_db=0)
    h, gain = (array[0] for array in plain.drawn(scenario, 1))
    w, clusters, p = np.asarray(cj.evd(h, 2), complex), plain.clusters(gain, 6), scenario.snr
    f = equations.effective_channel(w, h)
    if link == "uplink":
        d = equations.quantisation_noise(p * (abs(f) ** 2).sum(1) + 1, 5)
        sinr = equations.uplink_sinr(f, plain.beams(w @ h, clusters, 1 + d, p), p, d)
    else:  # the quantiser's noise comes out of the same power
        c, p = plain.beams(w @ h, clusters, None, p), p / (1 + equations.quantisation_noise(1, 5))
        sinr = equations.downlink_sinr(
            f, c, p, equations.quantisation_noise(p * (abs(c) ** 2).sum(1), 5)
        )
    ours = jax.jit(cj.Link.rates)(cj.Link.of(scenario), w @ h * scenario.snr**0.5, clusters)
    np.testing.assert_allclose(ours, equations.rate(sinr, 1), atol=1e-3)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    "over, values", [("pilot_snr_db", [-150, -10, 10, 40]), ("bits", [2, 6, 12])]
)
def test_better_pilots_and_more_bits_raise_the_rate(link, over, values):
    scenario, names = plain.small(link, field="real"), ["local-mmse", "gd"]
    settings = plain.QUICK | {"draws": 8, "start": "local-mmse", "step_size": 0.002}
    runs = cj.sweep(scenario, names, over=over, values=values, **settings)
    ideal = cj.evaluate(scenario, names, **settings)
    for name in names:
        means = [run.mean(name).mean for run in runs]
        assert all(a < b for a, b in itertools.pairwise(means))
        assert means[0] < (0.3 if over == "pilot_snr_db" else 1.5)
        assert means[-1] == pytest.approx(ideal.mean(name).mean, abs=0.02)


def test_quantised_signalling_and_net_rate():
    scenario = plain.small(field="real", bits=8, coherence_symbols=100, fronthaul_gbps=0.32)
    settings = plain.QUICK | {"draws": 8}
    coarse, fine = cj.sweep(scenario, "sketch", over="signalling_bits", values=[3, 12], **settings)
    exact = cj.evaluate(scenario, "sketch", **settings)
    assert coarse.mean("sketch").mean < fine.mean("sketch").mean - 0.05
    assert fine.mean("sketch").mean == pytest.approx(exact.mean("sketch").mean, abs=0.03)
    figures = coarse.methods["sketch"]
    assert figures["overhead_bits"] == 3 * 55 + 6 * 8 + 7 * 28
    data, signalling = 20e6 * 2 * 8, figures["overhead_bits"] * 20e6 / 100
    assert figures["fronthaul_bit_per_s"] == pytest.approx(data + signalling)
    assert figures["net_rate"] == pytest.approx(figures["mean_rate"] * (1 - signalling / data))


def test_objectives_shape_the_rates():
    scenario = plain.small(field="real", users_per_cell=3, shadowing_db=4)
    settings = {"draws": 16, "sketch_rows": 6, "central_steps": 40}
    weights = [10.0] + [1.0] * 20
    rates = {
        objective: cj.evaluate(
            scenario, "sketch", objective=objective, **settings,
            user_weights=weights if objective == "weighted" else None,
        ).user_rates("sketch")
        for objective in OBJECTIVES
    }  # fmt: skip
    assert max(rates, key=lambda objective: rates[objective].mean()) == "sum"
    assert rates["weighted"][:, 0].mean() > rates["sum"][:, 0].mean() + 1
    for fair in ("proportional-fair", "max-min"):
        assert np.percentile(rates[fair], 5) > 3 * np.percentile(rates["sum"], 5)


@pytest.mark.parametrize("objective", ["proportional-fair", "max-min"])
def test_fair_objectives_survive_blocked_users(objective):
    link = cj.Link("uplink", utility=Utility(objective))
    f, clusters = (array[0].copy() for array in effective(plain.small(field="real")))
    f[..., 0] = 0
    direction = jax.jit(link.ascent)(f * 1e6, clusters)
    assert np.isfinite(direction).all() and abs(direction).max() > 1e-3
    assert link.utility(jnp.full(5, 3.0)) == pytest.approx(15, abs=0.1)
