import jax
import numpy as np
import pytest

import cranjax as cj
from tests import plain


def with_singular_values(rng, values, columns, field):
    size = values.shape[-1]
    left = np.linalg.qr(plain.gaussian(rng, (len(values), size, size), field))[0]
    right = np.linalg.qr(plain.gaussian(rng, (len(values), columns, size), field))[0]
    return left * values[:, None] @ right.mT


@pytest.mark.parametrize("field", ["real", "complex"])
@pytest.mark.parametrize("size, count", [(6, 2), (4, 1), (8, 2), (32, 2), (32, 6)])
def test_evd_captures_the_most_energy_on_any_spectrum(size, count, field):
    rng, index = np.random.default_rng(size), np.arange(size)
    spectra = [0 * index, index == 0, index < count + 1, index >= 0]  # low ranks, and ties
    spectra += [ratio**index for ratio in (1e-3, 0.1, 0.9, 0.999, 1 - 1e-5, 1 - 1e-6, 1 - 1e-7)]
    values = np.repeat(np.array(spectra, float), 20, 0)
    h = with_singular_values(rng, values, size + 3, field)
    h[::20] = values[::20, :, None] * np.eye(size, size + 3)  # diagonal already
    h[1::20] = h[::20, ::-1]
    for scale, a in ((1.0, h), (1e-20, h), (1.0, h.mT)):
        w = np.asarray(cj.evd(plain.single(scale * a), count))
        assert w.dtype == plain.single(a).dtype
        assert abs(w @ w.conj().mT - np.eye(count)).max() < 1e-5
        np.testing.assert_allclose((abs(w @ a) ** 2).sum(2), values[:, :count] ** 2, atol=1e-5)


def test_every_one_of_many_ties_is_resolved():
    values = np.tile(np.where(np.arange(8) < 2, 1, 0.5), (3000, 1))
    h = with_singular_values(np.random.default_rng(0), values, 8, "real")
    np.testing.assert_allclose((abs(cj.evd(plain.single(h), 2) @ h) ** 2).sum(2), 1, atol=1e-5)


@pytest.mark.parametrize("field", ["real", "complex"])
def test_evd_and_its_derivative_in_float64(field):
    h, step, probe = plain.gaussian(np.random.default_rng(1), (3, 12, 12), field)

    def value(h):
        return (cj.evd(h, 2) @ probe).real.sum()

    with jax.enable_x64(True):
        overlap = cj.evd(h, 2) @ np.linalg.svd(h)[0][:, :2]
        np.testing.assert_allclose(abs(overlap), np.eye(2), atol=1e-12)
        slope = (np.asarray(jax.grad(value)(h)) * step).sum().real
        expected = float(value(h + 1e-6 * step) - value(h - 1e-6 * step)) / 2e-6
    assert slope == pytest.approx(expected, rel=1e-6)


def test_nan_is_not_hidden():
    assert np.isnan(cj.evd(np.full((8, 9), np.nan), 2)).all()


@pytest.mark.parametrize("antennas", [4, 8])
def test_blocked_users_and_deaf_radio_heads_leave_the_gradient_right(antennas):
    h = plain.gaussian(np.random.default_rng(2), (3, antennas, 6), "complex")
    h[0, :, :2], h[1], h[2, :, :4] = 0, 0, 0
    gradient = jax.grad(lambda h: (abs(cj.effective_channel(cj.evd(h, 2), h)) ** 2).sum())(h)
    kept = np.linalg.svd(h)[0][..., :2]
    np.testing.assert_allclose(gradient.conj(), 2 * kept @ kept.conj().mT @ h, atol=1e-3)
