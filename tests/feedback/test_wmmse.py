import functools

import jax
import numpy as np
import pytest

import cranjax as cj
from cranjax.feedback.rates import multicell_rates
from cranjax.feedback.wmmse import coordinated_wmmse, wmmse
from tests.feedback import reference
from tests.feedback.reference import rayleigh


def cell_rates(h, v, snr=1.0):
    return multicell_rates(h[..., None, :, None, :, :], v[..., None, :, :, :], snr=snr)[..., 0, :]


def power(v):
    return np.sum(np.abs(v) ** 2, axis=(-3, -2, -1))


@pytest.mark.parametrize(
    ("iterations", "expected"), [(1, 7.93), (2, 9.09), (3, 9.47), (4, 9.62), (30, 9.87)]
)
def test_known_sum_rates(iterations, expected):
    h = rayleigh(0, 3000, 4, 1, 4)
    v = wmmse(h, snr=10.0, iterations=iterations, bisection=True)
    # 0.03 is the known values' own uncertainty, and 0.05 is two standard errors here.
    assert cell_rates(h, v, 10.0).sum(-1).mean() == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize(("users", "rx", "tx"), [(3, 1, 5), (3, 2, 4)])
def test_the_form_without_bisection_matches_its_equations(users, rx, tx):
    h, weights = 3 * rayleigh(1, users, rx, tx), np.float32([1, 2, 0.5])
    expected = reference.wmmse_without_bisection(h, weights, 4)
    got = wmmse(h, weights, iterations=4)
    # A user's streams may be mixed by any unitary matrix, so compare transmit covariances.
    covariance = functools.partial(np.einsum, "utr,usr->uts")
    np.testing.assert_allclose(
        covariance(got, got.conj()), covariance(expected, expected.conj()), atol=1e-4
    )


@pytest.mark.parametrize("bisection", [False, True])
def test_the_weighted_sum_rate_never_falls_and_the_budget_holds(bisection):
    rng = np.random.default_rng(2)
    h = rayleigh(2, 40, 3, 2, 4) * np.float32(10 ** rng.uniform(-1, 2, (40, 3, 1, 1)))
    weights = np.float32(rng.uniform(0.2, 2, (40, 3)))
    designs = [wmmse(h, weights, iterations=n, bisection=bisection) for n in (1, 2, 8)]
    objective = [(weights * cell_rates(h, v)).sum(-1) for v in designs]
    assert np.diff(objective, axis=0).min() > -1e-3
    assert power(np.array(designs)).max() < 1 + 1e-5


def test_coordination_never_lowers_the_sum_rate_and_beats_cells_alone():
    h = 10 * rayleigh(3, 20, 3, 2, 3, 1, 6)
    designs = [coordinated_wmmse(h, iterations=n) for n in (1, 10)]
    sums = np.array([multicell_rates(h, v).sum((-2, -1)) for v in designs])
    assert np.diff(sums, axis=0).min() > -1e-3
    assert power(np.array(designs)).max() < 1 + 1e-5
    alone = wmmse(np.einsum("scucrt->scurt", h))
    assert (sums[-1] > multicell_rates(h, alone).sum((-2, -1))).all()


def test_proportional_fairness_feeds_the_weakest_user():
    h = rayleigh(4, 50, 4, 1, 4) * np.float32([10, 10, 3, 0.5])[:, None, None]
    greedy, fair = (cell_rates(h, wmmse(h, start="leakage", fair=f)) for f in (False, True))
    assert np.percentile(greedy, 5) < 0.001 < 0.05 < np.percentile(fair, 5)
    assert (np.log(fair + 0.05).sum(-1) > np.log(greedy + 0.05).sum(-1)).all()


def awkward_cells(users, rx, tx):
    h = 5 * rayleigh(5, 7, users, rx, tx)
    h[1, 0] = 0
    h[2, 1] = h[2, 0]
    h[3, 0] *= 1e-4  # so weak that its power decays to zero
    h[4, 0] *= 1e3
    h[4, 1] *= 1e-3
    h[5] = 0
    h[6, :2] = 1e3 * h[6, 0]
    return h


@pytest.mark.parametrize(("bisection", "users", "rx", "tx"), [(False, 3, 2, 2), (True, 3, 1, 8)])
def test_awkward_cells_give_finite_precoders_and_gradients(bisection, users, rx, tx):
    def sum_rate(h):
        v = wmmse(h, iterations=40, bisection=bisection)
        return cell_rates(h, v).sum(), v

    gradient, v = jax.jit(jax.grad(sum_rate, has_aux=True))(awkward_cells(users, rx, tx))
    assert np.isfinite(v).all()
    assert np.isfinite(gradient).all()
    assert power(v).max() < 1 + 1e-5
    assert np.abs(v[1, 0]).max() < 1e-6
    assert np.abs(v[3, 0]).max() < 1e-6


def test_the_gradient_through_bisection_matches_finite_differences():
    with jax.enable_x64():
        h, truth, change = (rayleigh(seed, 3, 2, 4).astype(complex) for seed in (6, 7, 8))

        @jax.jit
        @jax.value_and_grad
        def rate(step):
            v = wmmse(h + step * change, snr=4.0, iterations=2, bisection=True)
            return cell_rates(h + 0.3 * truth, v).sum()

        slope = (rate(1e-3)[0] - rate(-1e-3)[0]) / 2e-3
        assert float(rate(0.0)[1]) == pytest.approx(float(slope), rel=2e-3)


@pytest.mark.parametrize("start", ["leakage", "best"])
def test_identical_users_far_above_the_noise_have_finite_gradients(start):
    h = rayleigh(9, 3, 4, 1, 16) * np.float32([1e4, 3e5, 3e6])[:, None, None, None]
    h[:, 1] = h[:, 0]
    gradient = jax.grad(lambda h: cell_rates(h, wmmse(h, start=start, bisection=True)).sum())(h)
    assert np.isfinite(gradient).all()


def test_twin_users_get_at_least_zero_forcing_without_one_of_them():
    h = rayleigh(10, 8, 4, 1, 16) * 30
    h[:, 1] = h[:, 0]
    distinct = h[:, 1:, 0].astype(complex)
    gains = 1 / np.einsum("suu->su", np.linalg.inv(distinct @ distinct.conj().mT)).real
    methods = ["perfect-csi", "coordinated-wmmse"]
    results = cj.evaluate("nine-cell", methods, channels=h[:, None, :, None], snr_db=10)
    for method in methods:
        assert (results.draw_rates(method)[:, -1] > np.log2(1 + 10 / 3 * gains).sum(1) - 0.01).all()
