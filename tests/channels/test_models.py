import jax
import numpy as np
import pytest

import cranjax as cj
from cranjax.fronthaul.channels import fading
from cranjax.fronthaul.channels.estimation import mmse_estimate
from cranjax.fronthaul.channels.layout import in_hexagon, torus, wrapped
from tests import plain

KEY = jax.random.key(0)


def test_scenarios_have_the_papers_powers():
    assert 10 * np.log10(cj.scenario("m32-uplink").snr) == pytest.approx(23 + 169 - 73.0103)
    assert 10 * np.log10(38 * cj.scenario("m8-downlink").snr) == pytest.approx(42.8 + 169 - 73.0103)
    assert cj.scenario("b190-downlink").snr == pytest.approx(cj.scenario("m32-downlink").snr)


@pytest.mark.parametrize("cells", [1, 2, 19, 190])
def test_wrap_around_finds_the_nearest_image(cells):
    network = torus(cells)
    offsets = (network.sites[:, None] + np.asarray(in_hexagon(KEY, 5))).ravel()
    shifts = np.arange(-20, 21)
    images = (shifts[:, None] * network.periods[0] + shifts * network.periods[1]).ravel()
    nearest = abs(offsets[:, None] + images).min(1)
    np.testing.assert_allclose(abs(wrapped(offsets, network)), nearest, atol=1e-4)


def test_nineteen_cells_make_two_rings():
    distances = np.sort(abs(wrapped(torus(19).sites, torus(19))))
    np.testing.assert_allclose(distances, [0] + [1] * 6 + [3**0.5] * 6 + [2] * 6, atol=1e-5)


def test_users_are_uniform_in_their_hexagon():
    points = np.asarray(in_hexagon(KEY, 50_000))
    assert (points[:, None] * np.exp(1j * np.pi / 3 * np.arange(6))).real.max() <= 0.5 + 1e-6
    assert np.mean(abs(points) ** 2) == pytest.approx(5 / 36, rel=0.01)


def test_path_loss_and_shadowing():
    gain_db = 10 * np.log10(plain.drawn(plain.small(), 200).gain)
    assert -41.74 - 29 * np.log10(30) - 0.2 < gain_db.max() < -41.74 - 29 * np.log10(30)
    assert (gain_db.argmax(1) == np.arange(14) // 2).all()
    shadowed = 10 * np.log10(plain.drawn(plain.small(shadowing_db=8), 200).gain)
    assert (shadowed - gain_db).std() == pytest.approx(8, rel=0.03)
    scattered = plain.drawn(plain.small(placement="random"), 200).gain
    assert (scattered.argmax(1) == np.arange(14) // 2).mean() < 0.2


@pytest.mark.parametrize(
    "changes, kurtosis",
    [
        ({}, 2),
        ({"field": "real"}, 3),
        ({"angular_spread_deg": 10}, 2),
        ({"rician_factor_db": 10}, 142 / 121),
    ],
)
def test_fading_has_unit_power(changes, kurtosis):
    h, gain = plain.drawn(plain.small(**changes), 400)
    power = abs(h) ** 2 / gain[:, :, None]
    assert power.mean() == pytest.approx(1, rel=0.02)
    assert (power**2).mean() == pytest.approx(kurtosis, rel=0.04)


@pytest.mark.parametrize("spread", [0, 1, 4, 5, 15, 180])
def test_local_scattering_has_the_right_correlation(spread):
    bearings = np.array([0.3, 1.5, -2.6], np.float32)
    scenario = plain.small(angular_spread_deg=spread)
    h = np.asarray(
        fading.fading(KEY, np.tile([[bearings], [0 * bearings]], (1, 20_000, 1)), scenario)
    )
    angles = bearings[:, None] + np.radians(spread) * np.random.default_rng(0).normal(size=100_000)
    expected = np.exp(1j * np.pi * np.arange(8)[:, None, None] * np.sin(angles)).mean(-1)
    np.testing.assert_allclose((h * h[:, :1].conj()).mean(0), expected, atol=0.03)


def test_a_draw_does_not_depend_on_how_many_are_drawn():
    few, many = (plain.drawn(plain.small(), draws).h for draws in (4, 200))
    np.testing.assert_allclose(few, many[:4], rtol=1e-4)


@pytest.mark.parametrize("pilots", [None, 2])
def test_estimates_are_mmse(pilots):
    gain = np.array([[4.0, 1.0, 0.5, 0.0]], np.float32)
    h = (
        plain.single(plain.gaussian(np.random.default_rng(0), (1, 50_000, 4), "complex"))
        * gain**0.5
    )
    count = pilots or 4
    estimate, variance = mmse_estimate(KEY, h, gain, None, np.arange(4) % count, count, 2.0)
    variance = variance[..., 0, 0]
    heard = gain + 0.5 + (np.roll(gain, 2) if pilots else 0)
    np.testing.assert_allclose(variance, gain - gain**2 / heard, rtol=1e-5)
    np.testing.assert_allclose((abs(h - estimate) ** 2).mean(1), variance, rtol=0.03)
    assert abs(((h - estimate) * estimate.conj()).mean(1)).max() < 0.02


@pytest.mark.parametrize("changes", [{}, {"elevation_spread_deg": 15, "rician_factor_db": 0}])
def test_estimates_use_the_correlation_and_know_their_error(changes):
    scenario, draws = plain.small(antennas=4, angular_spread_deg=10, **changes), 20_000
    angles = np.tile(np.float32([[[0.2, 1.1, -0.6]], [[0.1, 0.4, 0.3]]]), (1, draws, 1))
    gain, pilot = np.tile(np.float32([4, 2, 1]), (draws, 1)), np.array([0, 0, 1])

    @jax.jit
    def estimated():
        h = fading.fading(KEY, angles, scenario) * gain[:, None] ** 0.5
        lags = fading.correlation(angles, scenario)
        return h, *mmse_estimate(jax.random.key(1), h, gain, lags, pilot, 2, 3.0)

    h, estimate, covariance = map(np.asarray, estimated())
    r, error = (np.einsum("smu,snu->umn", x, x.conj()) / draws for x in (h, h - estimate))
    expected = r[0] - r[0] @ np.linalg.solve(r[0] + r[1] + np.eye(4) / 3, r[0])
    np.testing.assert_allclose(covariance[0], error, atol=0.03)
    np.testing.assert_allclose(covariance[0, 0], expected, atol=0.04)
