import jax
import numpy as np
import pytest

import cranjax as cj
from cranjax.feedback.rates import multicell_rates
from tests.feedback import reference
from tests.feedback.reference import rayleigh


def network(seed, rx, spread_db, draws=6):
    gain_db = np.random.default_rng(seed).uniform(0, spread_db, (draws, 3, 2, 3, 1, 1))
    h = rayleigh(seed, draws, 3, 2, 3, rx, 4) * np.float32(10 ** (gain_db / 20))
    return h, rayleigh(seed + 1, draws, 3, 2, 4, rx) / 3


@pytest.mark.parametrize("rx", [1, 2])
@pytest.mark.parametrize("spread_db", [0, 120])
def test_rates_match_float64(rx, spread_db):
    h, v = network(spread_db, rx, spread_db)
    expected = [reference.rates(*draw) for draw in zip(h, v, strict=True)]
    np.testing.assert_allclose(multicell_rates(h, v), expected, atol=2e-3)


@pytest.mark.parametrize("rx", [1, 2])
def test_rates_do_not_depend_on_units(rx):
    h, v = network(0, rx, 30)
    np.testing.assert_allclose(
        multicell_rates(h * 1e-6, v, snr=1e12), multicell_rates(h, v), atol=1e-4
    )


@pytest.mark.parametrize("rx", [1, 2])
def test_a_blocked_user_has_no_rate_and_finite_gradients(rx):
    h, v = network(1, rx, 30)
    h[:, 0, 0] = 0
    v[:, 1, 1] = 0
    rates = multicell_rates(h, v)
    np.testing.assert_allclose([rates[:, 0, 0], rates[:, 1, 1]], 0, atol=1e-6)
    gradients = jax.jit(jax.grad(lambda h, v: multicell_rates(h, v).sum(), (0, 1)))(h, v)
    assert all(np.isfinite(gradient).all() for gradient in gradients)


def test_nulls_too_deep_for_float32_are_computed_in_float64_or_under_jit_are_nan():
    h = rayleigh(2, 2, 1, 2, 1, 1, 4).astype(complex) / 3
    v, snr = np.linalg.pinv(h[:, :, :, 0, 0]).mT[..., None] / 9, np.array([1e6, 1e17])
    expected = [reference.rates(h * s**0.5, v) for h, v, s in zip(h, v, snr, strict=True)]
    np.testing.assert_allclose(multicell_rates(h, v, snr=snr), expected, atol=1e-3)
    traced = jax.jit(lambda h: multicell_rates(h, v, snr=snr))(h)
    assert np.isfinite(traced[0]).all() and np.isnan(traced[1]).all()
    with pytest.raises(cj.InputError, match="not in dB"):
        multicell_rates(h, v, snr=-10.0)
