"""The grid's fading has the correlations of its formulas."""

import jax
import numpy as np
import pytest
from scipy import special

import cranjax as cj
from cranjax.fronthaul.methods import prediction

SIZES = {"rrhs": 7, "antennas": 8, "cluster_size": 6}


def fading(draws=4, **settings):
    scenario = cj.scenario("ofdm-uplink", **SIZES | settings)
    h, gain = map(np.asarray, cj.sample_channels(jax.random.key(0), scenario, draws))
    return h / np.sqrt(gain)[:, None, None, :, None]


@pytest.mark.parametrize("speed, spread", [(30, 100), (120, 1000), (500, 10)])
def test_correlations(speed, spread):
    h = fading(speed_kmh=speed, delay_spread_ns=spread)
    doppler = speed / 3.6 * 3.5e9 / 299_792_458
    for slots, bands in [(0, 0), (1, 0), (5, 0), (23, 0), (0, 1), (0, 11), (2, 3)]:
        measured = (h[:, slots:, bands:] * h[:, : 24 - slots, : 12 - bands].conj()).mean()
        in_time = special.j0(2 * np.pi * doppler * slots * 0.5e-3)
        assert abs(measured - in_time / (1 + 2j * np.pi * spread * 1e-9 * bands * 360e3)) < 0.035


@pytest.mark.parametrize("settings", [{}, {"angular_spread_deg": 10, "rician_factor_db": 3}])
def test_a_still_flat_grid_repeats_the_narrowband_draw(settings):
    scenario = cj.scenario("m32-uplink", **SIZES | settings)
    h, gain = cj.sample_channels(jax.random.key(0), scenario, 4)
    grid = fading(speed_kmh=0, delay_spread_ns=0, **settings)
    assert abs(grid - np.asarray(h / gain[:, :, None] ** 0.5)[:, None, None]).max() < 1e-3


@pytest.mark.parametrize(
    "speed, noise_db, horizon, most_db",
    [
        (0, -200, 13, -60),
        (3, -200, 13, -22),
        (30, -200, 2, -40),
        (120, -200, 2, -11),
        (30, -20, 0, -21),
    ],
)
def test_prediction_needs_neither_the_speed_nor_the_noise(speed, noise_db, horizon, most_db):
    h = np.moveaxis(fading(1, speed_kmh=speed, antennas=32)[0, :, 0], 1, 2).reshape(24, 32, -1)
    noise = np.random.default_rng(0).normal(size=(*h.shape, 2)) @ [1, 1j] / 2**0.5
    history = prediction.no_history(h[0])
    for slot in range(8):
        history = prediction.remember(
            history, np.complex64(h + 10 ** (noise_db / 20) * noise)[slot]
        )
    (foreseen,), _ = jax.jit(prediction.predict)(prediction.filters(horizon), history)
    assert 10 * np.log10(np.mean(abs(foreseen - h[7 + horizon]) ** 2)) < most_db
