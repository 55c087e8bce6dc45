"""Every method, through `evaluate`, on the shipped models and one set of draws."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cranjax as cj
from cranjax import feedback
from cranjax.feedback.problem import Cells
from tests import plain
from tests.feedback import reference
from tests.feedback.reference import rayleigh

METHODS = tuple(name for name in feedback.METHODS if not name.startswith("type"))
SCENARIO = cj.scenario("nine-cell", cells=3)
COUNTED = ("zero-forcing", "adaptive", "adu", "adu-vib", "data-driven", "gcn-wmmse")
BLOCKED, TWINS, SPREAD, DEAD_STATION = range(4)
DRAWS = 64


@pytest.fixture(scope="module")
def h():
    h = np.array(cj.sample_channels(jax.random.key(1), SCENARIO, DRAWS).h)
    h[BLOCKED, 0, 0] = 0
    h[TWINS, 0, 1] = h[TWINS, 0, 0]
    for user, snr in enumerate((1e10, 1e-2)):
        h[SPREAD, 0, user, 0] = rayleigh(user, 1, 16) * (snr / SCENARIO.snr) ** 0.5
    h[DEAD_STATION, :, :, 0] = 0
    return h


@pytest.fixture(scope="module")
def results(h):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Cells, "tuning_effort", 2)
        return cj.evaluate(SCENARIO, METHODS, channels=h)


@pytest.mark.parametrize("method", METHODS)
def test_reported_rates_are_those_of_the_designs_within_the_budget(results, h, method):
    v = results.designs[method]
    assert v.shape == (DRAWS, 3, 4, 16, 1)
    assert np.sum(abs(v) ** 2, axis=(2, 3, 4)).max() < 1 + 1e-5
    expected = [reference.rates(h[i] * SCENARIO.snr**0.5, v[i]).ravel() for i in range(6)]
    np.testing.assert_allclose(results.user_rates(method)[:6], expected, atol=0.01)
    per_cell = results.user_rates(method).sum(-1).mean() / 3
    assert results.methods[method]["mean_rate"] == pytest.approx(per_cell, rel=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_no_power_goes_to_a_user_who_cannot_hear_it(results, method):
    v = results.designs[method]
    assert abs(v[BLOCKED, 0, 0]).max() < 1e-6
    assert abs(v[DEAD_STATION, 0]).max() < 1e-6
    assert results.user_rates(method)[BLOCKED, 0] == 0


@pytest.mark.parametrize("bits", [12, 48])
@pytest.mark.parametrize("method", COUNTED)
def test_a_station_gets_b_booleans_and_nothing_else(method, bits):
    scenario = SCENARIO.replace(feedback_bits=bits)
    protocol = plain.method(scenario, method, median_db=20, assumed_noise_db=0)
    problem = plain.problem(scenario)
    trace = jax.eval_shape(lambda users: problem.drive(protocol, users), *problem.blank().slots)
    assert (trace.steps[0].report.shape, trace.steps[0].report.dtype) == ((1, 12, bits), bool)
    assert trace.ledgers[0].total.bits == bits and not trace.replies


def test_bits_are_counted_and_references_are_marked(results):
    for method, figures in results.methods.items():
        assert figures["signalling"] == ("counted" if method in COUNTED else "reference")
    sent = {method: results.methods[method]["overhead_bits"] for method in (*COUNTED, *METHODS[:2])}
    assert sent == dict.fromkeys(COUNTED, 24) | {
        "perfect-csi": 16 * 64,
        "coordinated-wmmse": 3 * 16 * 64,
    }


@pytest.mark.parametrize("method, direction_bits", [("rvq-wmmse", 24), ("best-user", 20)])
def test_a_reference_is_as_coarse_as_the_bits_that_it_is_charged(
    results, h, method, direction_bits
):
    v, own = results.designs[method][4:, ..., 0], np.einsum("scuct->scut", h[4:, ..., 0, :])
    protocol = plain.method(SCENARIO, method, **results.methods[method]["settings"])
    drops = plain.drops(SCENARIO, cj.Channels(h[4:], abs(h[4:, ..., 0, 0]) ** 2))
    sent = jax.tree.leaves(drops.problem.drive(protocol, *drops.slots).steps[0].report)[0].reshape(
        v.shape
    )
    own = own if method == "best-user" else own.conj()
    cos2 = abs((sent * own).sum(-1)) ** 2 / (abs(sent) ** 2).sum(-1) / (abs(own) ** 2).sum(-1)
    assert 1 - cos2.mean() == pytest.approx(cj.rvq_error(direction_bits, 16), rel=0.02)
    assert results.methods[method]["overhead_bits"] == 24


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ("coordinated-wmmse", "perfect-csi"),
        ("perfect-csi", "adaptive"),
        ("adaptive", "best-user"),
        ("adaptive", "zero-forcing"),
        ("adaptive", "adu"),
        ("adu", "data-driven"),
    ],
)
def test_the_methods_keep_their_order(results, better, worse):
    gap = results.difference(better, worse)
    assert gap.mean > gap.ci95


def test_units_do_not_matter(results, h):
    snr_db = 149 + 400 * np.log10(2)
    scaled = cj.evaluate(SCENARIO, COUNTED[1:3], channels=h * 2.0**-20, snr_db=snr_db)
    for method in scaled.methods:
        assert scaled.mean(method).mean == pytest.approx(results.mean(method).mean, abs=0.01)


def test_a_station_sees_only_its_own_users(results, h):
    changed = h.copy()
    changed[:, 1:] = h[::-1, 1:]
    again = cj.evaluate(
        SCENARIO,
        COUNTED[1:3],
        channels=changed,
        median_db=results.methods["adaptive"]["settings"]["median_db"],
    )
    for method, v in again.designs.items():
        np.testing.assert_allclose(v[:, 0], results.designs[method][:, 0], atol=1e-5)


def test_adaptive_serves_more_users_and_antennas_without_retraining():
    results = cj.evaluate(SCENARIO, "adaptive", draws=16, users_per_cell=9, user_antennas=2)
    assert results.designs["adaptive"].shape == (16, 3, 9, 16, 2)
    assert results.mean("adaptive").mean > 14


def strongest_antenna(scenario):
    def report(user):
        return jnp.arange(scenario.antennas) == jnp.argmax(abs(user.channel()[0]))

    return cj.Scheme(report, lambda bits: 3.0 * bits[:, :, None])


def test_a_users_own_scheme_is_counted_and_held_to_the_budget():
    results = cj.evaluate(SCENARIO, [strongest_antenna], draws=2)
    assert results.methods["strongest_antenna"]["overhead_bits"] == 16
    power = np.sum(abs(results.designs["strongest_antenna"]) ** 2, axis=(2, 3, 4))
    np.testing.assert_allclose(power, 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("methods", "settings", "message"),
    [
        ([strongest_antenna], {"feedback_bits": 12}, "at most 12 booleans"),
        ({"raw": cj.Scheme(cj.User.channel, lambda h: h.mT)}, {}, "at most 24 booleans"),
        ("adu", {"feedback_bits": 30}, "cranjax train --method=adu .*--feedback_bits=30"),
        ("adu", {"antennas": 8}, "is for --antennas=16.*cranjax train .*--antennas=8"),
        ("type2", {}, "needs --feedback_bits=28"),
        ("type1", {"antennas": 10}, "defined for 4, 8"),
        ("data-driven", {"users_per_cell": 2}, "is for --users_per_cell=4"),
        ("best-user", {"feedback_bits": 4, "level_bits": 4}, "leaves none"),
        ("best-user", {"channels": np.ones((2, 3, 4, 2, 1, 4))}, "3 cells but 2 stations"),
    ],
)
def test_mistakes_get_a_message(methods, settings, message):
    with pytest.raises(cj.InputError, match=message):
        cj.evaluate(SCENARIO, methods, **settings)


def test_an_adaptive_checkpoint_of_format_1_gives_its_rates():
    stored = Path(__file__).parents[1] / "data" / "format-1" / "adaptive"
    results = cj.evaluate("nine-cell", "adaptive", checkpoint=stored, draws=16)
    assert results.mean("adaptive").mean == pytest.approx(12.1682, abs=0.01)


def test_on_directional_channels_adaptive_needs_half_the_bits_of_type_2():
    fixed = "assumed_spread_deg=5:assumed_error_db=-18:assumed_noise_db=0"
    methods = ["adaptive", f"type2:beams=4:phases=8psk:{fixed}", "type1"]
    settings = {"angular_spread_deg": 5, "polarisations": 2, "feedback_bits": 29}
    results = cj.evaluate(SCENARIO, methods, draws=DRAWS, **settings)
    figures = results.methods
    assert [each["overhead_bits"] for each in figures.values()] == [29, 58, 11]
    assert results.difference("adaptive", "type2").mean > 0
    assert results.difference("type2", "type1").mean > 1
    assert 10 * np.log10(1 - figures["type2"]["cos2"]) == pytest.approx(-14.8, abs=0.7)
    assert figures["type1"]["cos2"] < 0.8 and figures["adaptive"]["cos2"] > 0.96


def test_in_a_weak_crowded_cell_adaptive_keeps_its_array_gain():
    h = rayleigh(0, 32, 1, 16, 1, 1, 16)
    results = cj.evaluate("nine-cell", "adaptive", channels=h, snr_db=-3)
    assert results.methods["adaptive"]["settings"]["few_ports"] is False
