"""The paper's network: its published rates, and our methods' margins over them."""

from pathlib import Path

import pytest

import cranjax as cj

PUBLISHED = {
    "uplink": {
        "evd": 7.066,
        "modified-evd": 7.372,
        "local-dnn": 7.638,
        "meta-gru": 10.471,
        "global": 11.182,
    },
    "downlink": {
        "evd": 7.277,
        "modified-evd": 7.573,
        "local-dnn": 7.826,
        "meta-gru": 11.202,
        "global": 12.505,
    },
}


@pytest.mark.parametrize("link", PUBLISHED)
def test_baselines_match(link):
    methods = "evd,modified-evd" + ",single-cell" * (link == "uplink")
    results = cj.evaluate(f"m32-{link}", methods, field="real", draws=400)
    for name in ("evd", "modified-evd"):
        assert results.mean(name).mean == pytest.approx(PUBLISHED[link][name], rel=0.02)
    if link == "uplink":
        assert results.mean("single-cell").mean == pytest.approx(6.361, rel=0.02)


@pytest.mark.parametrize("link", PUBLISHED)
def test_our_methods_beat_the_published_ones(link):
    methods = "local-mmse,local-dnn,adam,meta-gru,sketch,subspace,global"
    results = cj.evaluate(f"m32-{link}", methods, field="real", draws=32)
    rate = {name: figures["mean_rate"] for name, figures in results.methods.items()}
    entries = [figures["overhead_entries"] for figures in results.methods.values()]
    assert entries == [76, 76, 684, 684, 305, 495, 784]
    assert rate["local-dnn"] > PUBLISHED[link]["local-dnn"] + 2.7
    assert min(rate["meta-gru"], rate["sketch"]) > PUBLISHED[link]["meta-gru"]
    assert min(rate["subspace"], rate["global"]) > 0.98 * PUBLISHED[link]["global"]
    for better, worse in [
        ("local-dnn", "local-mmse"),
        ("meta-gru", "adam"),
        ("subspace", "sketch"),
    ]:
        gain = results.difference(better, worse)
        assert gain.mean > gain.ci95


def test_the_gru_keeps_its_rate_long_after_its_trained_rounds():
    results = cj.evaluate("m32-downlink", "meta-gru", field="real", draws=32, rounds=40)
    assert (
        min(results.mean("meta-gru", t).mean for t in range(5, 41))
        > results.mean("meta-gru", 4).mean
    )


def test_a_compact_checkpoint_of_format_1_gives_its_rates():
    stored = Path(__file__).parents[1] / "data" / "format-1" / "uplink"
    results = cj.evaluate("m32-uplink", "meta-gru", checkpoint=stored, field="real", draws=32)
    rates = [results.mean("meta-gru", round).mean for round in (0, 4)]
    assert rates == pytest.approx([9.5315, 11.0669], abs=2e-3)
