"""`plan` fits its capacities, repeats from its flags, and is as good as trying everything."""

import itertools
import json
from pathlib import Path

import pytest

import cranjax as cj
from cranjax.evaluation import planning
from tests import plain

SMALL = {"rrhs": 4, "antennas": 4, "cluster_size": 4, "users_per_cell": 1, "field": "real"}
SETTINGS = SMALL | {"coherence_symbols": 40, "draws": 32}
FLAGS = [f"--{name}={value}" for name, value in SETTINGS.items()]
METHODS = "evd,local-dnn,sketch:central_steps=8"


@pytest.fixture(scope="module")
def results():
    return cj.plan("m32-uplink", [0.3, 0.12, 0.13], METHODS, **SETTINGS)


def test_every_load_fits_and_the_rate_never_falls(results):
    plans = results.about["plans"]
    assert [plan["fronthaul_gbps"] for plan in plans] == [0.12, 0.13, 0.3]
    assert plans[0]["mean_rate"] <= plans[1]["mean_rate"] < plans[2]["mean_rate"]
    for plan, name in itertools.product(plans, ("plan", "evd", "meta-gru")):
        load = results.methods[f"{name} at {plan['fronthaul_gbps']}"]["fronthaul_bit_per_s"]
        assert 0.7e9 * plan["fronthaul_gbps"] < load <= 1e9 * plan["fronthaul_gbps"]
    assert plans[0]["cut_set_rate"] == pytest.approx(2 * 0.12e9 / 20e6)
    assert plans[0]["rivals_need_gbps"]["evd"] > 0.12


def test_it_is_as_good_as_an_exhaustive_search(results):
    tried = {
        f"{name} {k} {bits} {last}": f"{name}:dims={k}:bits={bits}"
        f":signalling_bits={max(last - 4, 3)}:last_report_bits={last}"
        for name in ("evd", "local-dnn", "sketch:central_steps=8:sketch_rows=4")
        for k, bits, last in itertools.product((1, 2), range(2, 8), (5, 7, 9, 11))
    }
    figures = cj.evaluate("m32-uplink", tried, **SETTINGS).methods.values()
    for plan in results.about["plans"][::2]:
        fitting = [
            f["mean_rate"]
            for f in figures
            if f["fronthaul_bit_per_s"] <= 1e9 * plan["fronthaul_gbps"]
        ]
        assert plan["mean_rate"] > max(fitting) - 0.05


def test_its_flags_repeat_it(results, cli):
    plan = results.about["plans"][0]
    assert cli("evaluate", *plan["flags"], "--draws=32", "--out=again")[0] == 0
    (figures,) = cj.load_results("again").methods.values()
    assert figures["mean_rate"] == figures["net_rate"] == pytest.approx(plan["mean_rate"], abs=1e-4)


def test_a_stopped_plan_keeps_its_finished_capacities(cli, monkeypatch):
    summary = planning.Planner._summary

    def stop_at_the_second(self, gbps, *rest):
        if gbps > 0.2:
            raise KeyboardInterrupt
        return summary(self, gbps, *rest)

    monkeypatch.setattr(planning.Planner, "_summary", stop_at_the_second)
    words = [
        "--fronthaul_gbps=0.12,0.3",
        f"--methods={METHODS}",
        "--max_round_trips=0",
        "--out=plan",
    ]
    status, output, _ = cli("plan", *FLAGS, *words)
    (plan,) = json.loads(Path("plan/results.json").read_text())["plans"]
    assert (
        status == 130
        and "of the uncompressed rate" in output
        and "sketch" not in str(plan["flags"])
    )
    assert "<h1>Of the uncompressed rate" in Path("plan/report.html").read_text()
    assert "cut-set bound" in Path("plan/plan.csv").read_text()


def test_a_file_is_searched_on_other_drops_than_it_is_scored_on():
    channels = plain.drawn(cj.scenario("m32-uplink", **SMALL), 40)
    planner = planning.Planner("m32-uplink", 0.2, "evd", channels, None, {})
    assert planner.about["draws"] == 30 and planner._searched.min() == 30


@pytest.mark.parametrize(
    "scenario, gbps, settings, message",
    [
        ("nine-cell", 1, {}, "needs a fronthaul scenario"),
        ("m32-uplink", 1, {"bits": 8}, "chooses --bits itself"),
        ("m32-uplink", "1,-2", {}, "--fronthaul_gbps=-2"),
        ("m32-uplink", 0.001, SETTINGS | {"methods": "evd"}, "no design fits"),
    ],
)
def test_refusals(scenario, gbps, settings, message):
    with pytest.raises(cj.InputError, match=message):
        cj.plan(scenario, gbps, **settings)
