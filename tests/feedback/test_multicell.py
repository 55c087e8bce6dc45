import jax
import numpy as np
import pytest

import cranjax as cj


def test_the_network_has_the_stated_geometry_and_propagation():
    scenario = cj.scenario("nine-cell", shadowing_db=0, antennas=2)
    h, gain = cj.sample_channels(jax.random.key(0), scenario, 300)
    assert h.shape == (300, 9, 4, 9, 1, 2)
    assert scenario.snr == pytest.approx(10**14.9)
    distance_km = 10 ** ((-10 * np.log10(gain) - 120.9) / 37.6)
    own = np.einsum("scuc->scu", distance_km)
    assert 0.01 <= own.min() < own.max() <= 1.0001
    assert np.mean(own**2) == pytest.approx(0.5, abs=0.01)  # uniform by area
    sites = np.array([2 * (q + r * np.exp(1j * np.pi / 3)) for r in range(3) for q in range(3)])
    apart = np.mean(distance_km**2, axis=(0, 2)) - 0.5
    np.testing.assert_allclose(apart, abs(sites[:, None] - sites) ** 2, atol=0.7)
    assert np.mean(abs(h) ** 2 / gain[..., None, None]) == pytest.approx(1, abs=0.01)


def test_shadowing_is_8_db_on_each_link():
    plain, shadowed = (
        cj.sample_channels(
            jax.random.key(0), cj.scenario("nine-cell", shadowing_db=db, antennas=2), 300
        ).gain
        for db in (0, 8)
    )
    assert np.std(10 * np.log10(shadowed / plain), axis=-1, ddof=1).mean() == pytest.approx(
        7.75, abs=0.1
    )  # the mean of the standard deviation of 9 samples is 0.969 of the true one
