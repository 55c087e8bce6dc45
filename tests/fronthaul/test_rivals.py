"""The conventional designs match their definitions, and entries may differ in K and bits."""

import numpy as np
import pytest

import cranjax as cj
from tests import plain

SCENARIO = plain.small()
CHANNELS = plain.drawn(SCENARIO, 2)


def test_antennas_and_dft_beams_are_the_strongest():
    results = cj.evaluate(SCENARIO, "antenna-selection,dft-beams", channels=CHANNELS)
    for label, rows in (
        ("antenna-selection", np.eye(8)),
        ("dft-beams", np.fft.fft(np.eye(8)) / 8**0.5),
    ):
        best = rows[np.argsort(-(abs(rows @ CHANNELS.h) ** 2).sum(-1))[..., :2]]
        np.testing.assert_allclose(results.designs[label], best, atol=1e-5)


def test_conditional_klt_follows_its_recursion():
    h = CHANNELS.h[0] * SCENARIO.snr**0.5
    f = np.linalg.svd(h)[0][..., :2].conj().mT @ h
    for b in [*range(7)] * 2:
        others = np.delete(f, b, 0).reshape(-1, 14)
        seen = h[b] @ np.linalg.solve(np.eye(14) + others.conj().T @ others, h[b].conj().T)
        f[b] = np.linalg.eigh(seen)[1][:, -2:].conj().T @ h[b]
    results = cj.evaluate(SCENARIO, "conditional-klt:sweeps=2", channels=CHANNELS)
    ours = results.designs["conditional-klt"][0] @ h
    np.testing.assert_allclose(
        ours.conj().mT @ ours, f.conj().mT @ f, atol=2e-3 * abs(f).max() ** 2
    )
    assert results.methods["conditional-klt"]["overhead_entries"] == 8 * 14 - 28 + 2 * 8


def test_an_entry_with_its_own_settings_is_a_run_with_those_flags():
    methods = [
        "uncompressed",
        "all=uncompressed:bits=9",
        "wide=evd:dims=3:bits=7",
        "evd:bits=10.5:bit_allocation=dims",
    ]
    both = cj.evaluate(SCENARIO, methods, channels=CHANNELS, quantiser="entropy")
    alone = cj.evaluate(SCENARIO, "evd", channels=CHANNELS, dims=3, bits=7, quantiser="entropy")
    np.testing.assert_array_equal(both.rates["wide"], alone.rates["evd"])
    samples = {
        k: f["fronthaul_bit_per_s"] - f["signalling_bit_per_s"]
        for k, f in both.methods.items()
        if k != "uncompressed"
    }
    assert samples == pytest.approx({"wide": 21 * 40e6, "evd": 21 * 40e6, "all": 72 * 40e6})
    exact = plain.rescore(np.broadcast_to(np.eye(8), (2, 7, 8, 8)), CHANNELS, SCENARIO)
    np.testing.assert_allclose(both.user_rates("uncompressed"), exact, atol=0.01)
    assert both.methods["uncompressed"]["signalling"] == "reference"
    assert both.mean("wide").mean < both.mean("all").mean < both.mean("uncompressed").mean


def test_a_fraction_of_a_bit_lies_between_its_neighbours():
    runs = cj.sweep(SCENARIO, "evd", over="bits", values=[3, 3.5, 4], quantiser="entropy", draws=2)
    assert runs[0].mean("evd").mean < runs[1].mean("evd").mean < runs[2].mean("evd").mean


@pytest.mark.parametrize(
    "methods, settings, message",
    [
        ("evd,sketch", {"quantiser": "bfp"}, "--quantiser has no effect without --bits"),
        ("evd:bits=8,sketch:quantiser=bfp", {}, "--quantiser has no effect without --bits"),
        ("evd:bits=8,sketch", {"fronthaul_gbps": 1}, "--fronthaul_gbps has no effect"),
        ("evd:bits=7.5", {}, "needs --quantiser=entropy"),
        ("evd:dims=9", {}, "has 8 antennas"),
        ("evd:gap_db=3", {}, "does not apply"),
    ],
)
def test_refusals(methods, settings, message):
    with pytest.raises(cj.InputError, match=message):
        cj.evaluate(SCENARIO, methods, **settings)


def test_a_sketch_of_any_size_starts_from_local_dnn_and_never_falls_below_it():
    methods = [
        "local-dnn",
        "none=sketch:sketch_rows=2",
        "one=sketch:sketch_rows=3:central_steps=3",
        "still=global:central_steps=1",
    ]
    results = cj.evaluate(SCENARIO.replace(field="real"), methods, draws=8)
    own = results.draw_rates("local-dnn")
    for label in ("none", "still"):
        np.testing.assert_allclose(results.draw_rates(label), own, atol=2e-3)
    assert (results.draw_rates("one") > own - 1e-3).all()
