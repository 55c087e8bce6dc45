import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cranjax as cj
from cranjax.numerics import lapack
from tests import plain


def positive(a):
    return a.conj().mT @ a + jnp.broadcast_to(jnp.eye(3), (*a.shape[:-2], 3, 3))


@pytest.mark.parametrize(
    "ours, theirs",
    [
        (lapack.qr, jnp.linalg.qr),
        (
            lambda a: lapack.cholesky(positive(a)),
            lambda a: jnp.linalg.cholesky(positive(a), upper=True),
        ),
        (
            lambda a: lapack.solve_positive(positive(a), a.mT),
            lambda a: jnp.linalg.solve(positive(a), a.mT),
        ),
        (lambda a: lapack.eigh(positive(a)), lambda a: jnp.linalg.eigh(positive(a))),
    ],
    ids=["qr", "cholesky", "solve", "eigh"],
)
def test_values_and_gradients_are_jaxs_own(ours, theirs):
    a = plain.single(plain.gaussian(np.random.default_rng(0), (2, 5, 3), "complex"))

    def measure(function):
        def value(a):
            return sum(jnp.sin(x.real + 2 * x.imag).sum() for x in jax.tree.leaves(function(a)))

        return jax.jit(jax.value_and_grad(value))(a)

    for found, expected in zip(measure(ours), measure(theirs), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4)


@pytest.mark.skipif(jax.__version_info__ >= (0, 11, 2), reason="its batched calls run inline")
def test_no_public_function_hands_lapack_a_batch():
    """Such calls hang when a program has as many as there are cores."""
    h, links = np.ones((5, 21, 8, 9), np.complex64), np.ones((5, 3, 2, 3, 2, 4), np.complex64)
    order = np.broadcast_to(np.arange(21), (9, 21))

    def everything(h, links):
        f = cj.effective_channel(cj.evd(h, 2), h)
        rates = [cj.downlink_rates(f, order[:, :size], snr=1.0) for size in (2, 16)]
        rates.append(cj.uplink_rates(h, order[:, :7], snr=1.0))
        rates.append(cj.uplink_rates(jnp.tile(h, 7), np.tile(order[:, :7], (7, 1)), snr=1.0))
        rates.append(cj.multicell_rates(links, cj.coordinated_wmmse(links)))
        return sum(each.sum() for each in rates)

    module = jax.jit(jax.value_and_grad(everything, (0, 1))).lower(h, links).as_text()
    calls = re.findall(r'custom_call @lapack_(\w+?)_ffi.*num_batch_dims = "(\d+)"', module)
    assert {"cgeqrf", "cgesdd", "cheevd", "cpotrf"} <= {name for name, _ in calls}
    assert {batch for _, batch in calls} == {"0"}
