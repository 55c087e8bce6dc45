"""The textbook network of Demir, Bjornson and Sanguinetti, and its parts."""

import jax
import numpy as np
import pytest

import cranjax as cj
from cranjax.fronthaul.channels.estimation import assign_pilots
from cranjax.fronthaul.clusters import pilot_clusters
from tests import plain

SMALL = {"rrhs": 12, "users": 6, "pilots": 3, "side_m": 350, "antennas": 3}


def test_pilots_and_clusters_follow_the_book():
    gain = np.random.default_rng(0).lognormal(sigma=3, size=(20, 11)).astype(np.float32)
    pilot = list(range(4))
    for user in range(4, 11):
        heard = gain[gain[:, user].argmax(), :user]
        pilot.append(np.argmin([heard[np.equal(pilot, p)].sum() for p in range(4)]))
    member = np.arange(20) == gain.argmax(0)[:, None]
    for p in range(4):
        sharing = np.flatnonzero(np.equal(pilot, p))
        member[sharing[gain[:, sharing].argmax(1)], np.arange(20)] = True
    assigned = assign_pilots(jax.numpy.asarray(gain), 4, "greedy")
    np.testing.assert_array_equal(assigned, pilot)
    np.testing.assert_array_equal(pilot_clusters(gain, assigned), member)


def test_near_users_share_their_shadowing():
    def differences(distance):
        scenario = cj.scenario("cell-free-uplink", **SMALL, shadowing_distance_m=distance)
        flat = scenario.replace(loss_per_decade_db=0)
        shadowing = 10 * np.log10(plain.drawn(flat, 100).gain) + 30.5
        assert shadowing.std() == pytest.approx(4, rel=0.06)
        return np.diff(shadowing, axis=-1).std()

    assert differences(1e5) < 0.5 and differences(0.01) == pytest.approx(4 * 2**0.5, rel=0.05)


def test_the_books_rates():
    """Its code gives 7.68 and 5.40. Eight drops leave about 0.25 of doubt."""
    results = cj.evaluate("cell-free-uplink", "uncompressed,lp-mmse-lsfd", draws=8, bits=16)
    assert results.mean("uncompressed").mean == pytest.approx(7.68, abs=0.4)
    assert results.mean("lp-mmse-lsfd").mean == pytest.approx(5.40, abs=0.4)
    figures = results.methods["lp-mmse-lsfd"]
    assert 10 <= figures["forwarded_dims"] < 10.2
    per_dim = 2 * 16 * 20e6 * 0.95
    assert figures["fronthaul_bit_per_s"] == pytest.approx(10 * per_dim, rel=0.07)


@pytest.mark.parametrize("link", ["uplink", "downlink"])
def test_saved_designs_score_the_same(link):
    scenario = cj.scenario(f"cell-free-{link}", **SMALL)
    results = cj.evaluate(scenario, "evd", draws=4)
    again = cj.evaluate(scenario, designs=results.designs, draws=4)
    for name, w in results.designs.items():
        assert abs(w @ w.conj().mT - np.eye(2)).max() < 1e-4
        assert again.mean(name).mean == pytest.approx(results.mean(name).mean, abs=0.02)


@pytest.mark.parametrize("link", ["uplink", "downlink"])
def test_unequal_clusters_with_more_rows_than_users(link):
    rng = np.random.default_rng(1)
    f = plain.gaussian(rng, (30, 2, 26), "complex") * 10 ** rng.uniform(-2, 2, (30, 1, 26))
    mask = rng.random((26, 30)) < np.linspace(0.2, 0.9, 26)[:, None]
    ours = getattr(cj, f"{link}_rates")(plain.single(f), mask, snr=1.0)
    exact = plain.rates(f, [np.flatnonzero(row) for row in mask], link)
    np.testing.assert_allclose(ours, exact, atol=0.01)


@pytest.mark.parametrize(
    "scenario, settings, message",
    [
        ("cell-free-downlink", {"methods": "lp-mmse-lsfd"}, "narrowband uplink"),
        ("m32-uplink", {"users": 30}, "--placement=random"),
    ],
)
def test_refusals(scenario, settings, message):
    with pytest.raises(cj.InputError, match=message):
        cj.evaluate(scenario, **settings)
