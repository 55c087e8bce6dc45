"""Random vector quantisation (RVQ): a direction is sent as the nearest of 2^B isotropic ones."""

import math

import jax
import jax.numpy as jnp
import scipy.special
from jaxtyping import Array, Complex, PRNGKeyArray

from cranjax.numerics.linalg import abs2, matmul, normalise

# Up to here the codebook is drawn and searched. Above, its outcome is sampled, which is exact too.
LARGEST_CODEBOOK_BITS = 6


def rvq_error(bits: int, dimension: int) -> float:
    """The mean of sin^2 between a direction and its codeword: 2^B Beta(2^B, n / (n - 1))."""
    if dimension == 1:
        return 0.0
    return float(2.0**bits * scipy.special.beta(2.0**bits, dimension / (dimension - 1)))


def rvq(key: PRNGKeyArray, x: Complex[Array, " tx"], bits: int) -> Complex[Array, " tx"]:
    """The unit codeword nearest to x in angle, in a codebook drawn from `key`."""
    direction = normalise(x, axis=-1)
    if len(x) == 1:
        return jnp.ones_like(x)
    if bits <= LARGEST_CODEBOOK_BITS:
        codebook = normalise(jax.random.normal(key, (2**bits, len(x)), x.dtype), axis=-1)
        return codebook[jnp.argmax(abs2(matmul(codebook, direction.conj()[:, None])))]

    # One codeword has P(sin^2 < e) = e^(n - 1), so the least of 2^B has e^(n - 1) = 1 - exp(-t),
    # with t exponential of mean 2^-B. Its error points anywhere at right angles to x.
    size_key, error_key = jax.random.split(key)
    log_t = jnp.log(jax.random.exponential(size_key, dtype=x.real.dtype)) - bits * math.log(2)
    log_volume = jnp.where(log_t > -20, jnp.log(-jnp.expm1(-jnp.exp(log_t))), log_t)
    sin2 = jnp.exp(log_volume / (len(x) - 1))
    error = jax.random.normal(error_key, x.shape, x.dtype)
    error = normalise(error - direction * jnp.sum(direction.conj() * error), axis=-1)
    return jnp.sqrt(1 - sin2) * direction + jnp.sqrt(sin2) * error
