import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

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


MANY_AT_ONCE = """
import jax, numpy as np
from cranjax.numerics import lapack
batches = list(np.random.default_rng(0).normal(size=(8, 200, 76, 38)).astype(np.float32))
factorise = jax.jit(lambda batches: [lapack.qr(a)[1] for a in batches])
for _ in range(40):
    jax.block_until_ready(factorise(batches))
"""


def test_independent_batches_do_not_wait_for_each_other():
    """Some releases of jaxlib hang when a program has as many such calls as there are cores."""
    subprocess.run([sys.executable, "-c", MANY_AT_ONCE], check=True, timeout=300)
