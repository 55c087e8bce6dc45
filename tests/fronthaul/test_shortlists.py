"""`--reported_users`: messages that do not grow with the network."""

import numpy as np
import pytest

import cranjax as cj
from cranjax.evaluation.planning import Planner
from tests import plain

LISTED, REPORT = 9, 2 * (9 + 1)


def entries(name, rrhs):
    scenario = plain.small(rrhs=rrhs, reported_users=LISTED, field="real")
    problem, method = plain.problem(scenario), plain.method(scenario, name, **plain.QUICK)
    return problem.ledger(method, problem.blank()).total.entries


@pytest.mark.parametrize("name", ["evd", "meta-gru", "subspace", "conditional-klt"])
def test_signalling_does_not_grow(name):
    assert (counted := entries(name, 7)) == entries(name, 12)
    assert counted == {"evd": REPORT, "meta-gru": 5 * REPORT}.get(name, counted)


def test_the_beams_take_unlisted_users_for_noise():
    scenario = plain.small(reported_users=LISTED)
    h, gain = plain.drawn(scenario, 1)
    results = cj.evaluate(scenario, "evd", channels=cj.Channels(h, gain))
    f = results.designs["evd"][0] @ h[0] * scenario.snr**0.5
    listed = (np.argsort(np.argsort(-gain[0], stable=True)) < LISTED)[:, None]
    noise = 1 + (abs(f * ~listed) ** 2).sum(-1).ravel()
    members = plain.clusters(gain[0], 6)
    exact = plain.rates(f, members, "uplink", gap=scenario.gap, known=f * listed, assumed=noise)
    np.testing.assert_allclose(results.user_rates("evd")[0], exact, atol=0.02)


def test_central_design_still_gains():
    scenario = plain.small("downlink", rrhs=19, cluster_size=7, reported_users=16, field="real")
    results = cj.evaluate(scenario, "local-dnn,meta-gru,subspace", draws=8, sketch_rows=4)
    for name in ("meta-gru", "subspace"):
        gain = results.difference(name, "local-dnn")
        assert gain.mean > gain.ci95


def test_a_grid_takes_a_shortlist():
    sizes = {"rrhs": 7, "antennas": 6, "cluster_size": 3, "slots": 12, "bands": 2, "field": "real"}
    methods = "guided,local-dnn"
    settings = {"draws": 1, "central_steps": 6, "reported_users": LISTED}
    results = cj.evaluate("ofdm-downlink", methods, **settings, **sizes)
    assert results.methods["local-dnn"]["overhead_entries"] == REPORT
    assert results.difference("guided", "local-dnn").mean > 0


def test_plan_finds_that_short_reports_leave_room_for_samples():
    sizes = {"rrhs": 12, "antennas": 2, "cluster_size": 2, "field": "real", "dims": 1}
    settings = sizes | {"coherence_symbols": 30, "draws": 32}
    planner = Planner("m32-uplink", 0.09, "evd", None, 0, settings)
    search = planner.problem.search(planner._ready, planner._drops(), {"dims": 1})
    choice = search.winner(planner.request.entries, 0.09, 0)
    whole = search._listing(planner.request.entries, 0.09, None)[0]
    assert choice.entry.settings["reported_users"] <= 16 and choice.value > whole.run().value
