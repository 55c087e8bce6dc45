"""What the public rate functions take, what they refuse, and the precision that they choose."""

import functools

import jax
import numpy as np
import pytest

import cranjax as cj
from tests import plain

RNG = np.random.default_rng(0)
F = 3 * plain.gaussian(RNG, (5, 4, 2, 5), "complex")
CLUSTERS = plain.clusters(RNG.random((5, 4, 5)), 3)
MASK = (CLUSTERS[..., None] == np.arange(4)).any(-2)


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"clusters": CLUSTERS + 1}, "count from 0"),
        ({"clusters": CLUSTERS - 1}, "from 0 to 3"),
        ({"clusters": CLUSTERS // 2}, "twice"),
        ({"clusters": MASK.astype(int)}, "as booleans"),
        ({"clusters": CLUSTERS.astype(float)}, "whole numbers"),
        ({"clusters": MASK.mT}, "user, rrh"),
        ({"snr": -3.0}, "not in dB"),
        ({"snr": np.nan}, "snr must be"),
        ({"gap": 0}, "gap must be"),
        ({"snr": np.ones(4)}, "batch axes"),
        ({"f": F * np.nan}, "not finite"),
    ],
)
def test_mistakes_are_refused(changes, message):
    arguments = {"f": F, "clusters": CLUSTERS, "snr": 1.0} | changes
    for function in (cj.uplink_rates, functools.partial(cj.ascent_f, link="downlink")):
        with pytest.raises(cj.InputError, match=message):
            function(**arguments)


def test_snr_and_gap_go_by_draw_even_when_draws_equal_users():
    snr, gap = 10.0 ** np.arange(5), np.arange(1.0, 6)
    expected = [
        plain.rates(*draw, "uplink", s, g)
        for *draw, s, g in zip(F, CLUSTERS, snr, gap, strict=True)
    ]
    np.testing.assert_allclose(cj.uplink_rates(F, CLUSTERS, snr=snr, gap=gap), expected, atol=1e-3)


def test_a_mask_allows_clusters_of_unequal_size():
    mask = np.tril(np.ones((5, 4), bool), -1)[:, ::-1]  # from no radio head to all four
    members = [np.flatnonzero(row) for row in mask]
    expected = plain.rates(F[0], members, "downlink")
    rates = functools.partial(cj.downlink_rates, snr=1.0)
    for function in (rates, jax.jit(rates)):
        np.testing.assert_allclose(function(F[0], mask), expected, atol=1e-4)
    np.testing.assert_allclose(rates(F, MASK), rates(F, CLUSTERS), atol=1e-4)
    beams = cj.beamformers(F[0], mask, snr=1.0)
    np.testing.assert_allclose(beams.reshape(8, 5), plain.beams(F[0], members), atol=1e-4)


@pytest.mark.parametrize("rrhs, dims, users, size", [(16, 4, 4, 8), (8, 4, 5, 7), (9, 2, 18, 8)])
def test_strong_links_give_the_right_rate_or_under_jit_none(rrhs, dims, users, size):
    rng = np.random.default_rng(users)
    gain = 10 ** (-4 * rng.random((4, rrhs, users)))
    f = plain.gaussian(rng, (4, rrhs, dims, users), "real") * np.sqrt(gain)[:, :, None]
    f[1, ..., 1] = f[1, ..., 0]  # twins
    f[2:] = f[2:, :, :1] * rng.normal(size=(2, rrhs, dims, 1))  # radio heads of rank 1
    f[3, ..., 0] *= 1e-4
    clusters, refused = plain.clusters(gain, size), {}
    traced = jax.jit(lambda f, snr: cj.downlink_rates(f, clusters, snr=snr))
    for snr_db in range(40, 135, 5):
        snr = 10 ** (snr_db / 10)
        exact = plain.rates(f, clusters, "downlink", snr)
        np.testing.assert_allclose(cj.downlink_rates(f, clusters, snr=snr), exact, atol=0.05)
        rates = np.asarray(traced(f, snr))
        assert not (abs(rates - exact) > 0.05).any()
        refused[snr_db] = np.isnan(rates).any(1)
    assert not refused[45].any() and not refused[65][0] and refused[115].all()
