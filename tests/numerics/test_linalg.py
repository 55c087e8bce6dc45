import jax
import numpy as np
import pytest

from cranjax.numerics import linalg
from tests import plain


@pytest.mark.parametrize("field", ["real", "complex"])
@pytest.mark.parametrize("rows, columns", [(1, 1), (2, 2), (3, 8), (9, 9)])
def test_rows_are_orthonormal_at_any_rank_and_scale(rows, columns, field):
    a = plain.gaussian(np.random.default_rng(0), (6, rows, columns), field)
    a[1], a[2], a[3], a[4] = 0, a[2, :1], 1e-22 * a[3], 1e25 * a[4]
    a[5, -1] = a[5, 0] + 1e-5 * a[5, -1]
    w = np.asarray(jax.jit(linalg.orthonormal_rows)(plain.single(a)))
    assert w.dtype == plain.single(a).dtype
    assert abs(w @ w.conj().mT - np.eye(rows)).max() < 1e-5
    assert (abs(a - a @ w.conj().mT @ w).max((1, 2)) <= 1e-5 * abs(a).max((1, 2))).all()
    gradient = jax.jit(jax.grad(lambda a: linalg.orthonormal_rows(a).real.sum()))(plain.single(a))
    assert np.isfinite(gradient).all()


def test_nan_is_not_hidden():
    assert np.isnan(linalg.orthonormal_rows(jax.numpy.full((2, 4), np.nan))).all()


@pytest.mark.parametrize("shape", [(3, 5), (2, 16, 20)])
def test_complex_products(shape):
    a, b = plain.gaussian(np.random.default_rng(1), (2, *shape), "complex")
    np.testing.assert_allclose(linalg.matmul(a, b.mT), a @ b.mT, atol=1e-4)
    np.testing.assert_allclose(linalg.gram(a), a @ a.conj().mT, atol=1e-4)
