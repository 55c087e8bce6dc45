"""Factorisations whose derivatives are products at full precision, and finite where values tie."""

import contextlib
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import threadpoolctl
from jaxtyping import Array, Float, Inexact

from cranjax.numerics import devices
from cranjax.numerics.linalg import TINY, adjoint, gram, matmul

BATCHED_Q_ROWS, BATCHED_SVD_ROWS = 128, 32  # past these, a GPU takes one matrix at a time

Square = Inexact[Array, "*batch n n"]


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS threads inside small factorisations only spin, which slows a busy machine many times."""
    import scipy.linalg  # noqa: F401  (loads the BLAS that JAX calls, so that it can be limited)

    with threadpoolctl.threadpool_limits(1, "blas"):
        yield


@jax.custom_jvp
def qr(a: Inexact[Array, "*batch m n"]) -> tuple[Inexact[Array, "*batch m n"], Square]:
    """The thin Q and R of a tall matrix. The derivative needs full rank."""
    if a.shape[-2] <= BATCHED_Q_ROWS or devices.on_cpu():
        q, r = jnp.linalg.qr(a)
        return q, r
    packed, scales = jnp.linalg.qr(a, mode="raw")
    *_, rows, size = a.shape
    first = jnp.broadcast_to(jnp.eye(rows, size, dtype=a.dtype), a.shape)
    v = jnp.tril(packed.mT, -1) + first  # the reflectors multiply to I - V T V^H
    undo = inverse(first[..., :size, :] + scales[..., None] * jnp.triu(gram(adjoint(v)), 1))
    q = first - matmul(v, matmul(undo, scales[..., None] * adjoint(v[..., :size, :])))
    return q, jnp.triu(packed.mT[..., :size, :])


@qr.defjvp
def _qr_jvp(primals: tuple, tangents: tuple) -> tuple[tuple, tuple]:
    q, r = qr(*primals)
    moved = matmul(tangents[0], inverse(r))
    within = matmul(adjoint(q), moved)
    upper = _upper_half(within + adjoint(within))  # dR R^-1, since Q^H dQ is skew-Hermitian
    return (q, r), (moved - matmul(q, upper), matmul(upper, r))


@jax.custom_jvp
def inverse(upper: Square) -> Square:
    """The inverse of an upper triangular matrix."""
    if upper.shape[-1] <= TINY:
        return _tiny_inverse(upper)
    identity = jnp.broadcast_to(jnp.eye(upper.shape[-1], dtype=upper.dtype), upper.shape)
    return jax.scipy.linalg.solve_triangular(upper, identity)


@inverse.defjvp
def _inverse_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    result = inverse(*primals)
    return result, -matmul(matmul(result, tangents[0]), result)


@jax.custom_jvp
def cholesky(a: Square) -> Square:
    """The upper triangular R with R^H R = a."""
    return _tiny_cholesky(a) if a.shape[-1] <= TINY else adjoint(jnp.linalg.cholesky(a))


@cholesky.defjvp
def _cholesky_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    r = cholesky(*primals)
    undo = inverse(r)
    return r, matmul(_upper_half(matmul(adjoint(undo), matmul(tangents[0], undo))), r)


def solve_positive(a: Square, b: Inexact[Array, "*batch n k"]) -> Inexact[Array, "*batch n k"]:
    """a^-1 b for a positive definite `a` whose condition number the caller has bounded."""
    if a.shape[-1] <= TINY:
        undo = inverse(cholesky(a))
        return matmul(undo, matmul(adjoint(undo), b))
    lower = jnp.linalg.cholesky(jax.lax.stop_gradient(a))

    def solve(_: Callable, b: Array) -> Array:
        return jax.scipy.linalg.cho_solve((lower, True), b)

    return jax.lax.custom_linear_solve(
        lambda x: matmul(a, x), b, solve, lambda product, b: solve(product, b.conj()).conj()
    )


@jax.custom_jvp
def eigh(a: Square) -> tuple[Float[Array, "*batch n"], Square]:
    """Ascending eigenvalues and their vectors. Tied vectors do not turn into one another."""
    return tuple(jnp.linalg.eigh(a, symmetrize_input=False))


@eigh.defjvp
def _eigh_jvp(primals: tuple, tangents: tuple) -> tuple[tuple, tuple]:
    values, vectors = eigh(*primals)
    change = matmul(adjoint(vectors), matmul(tangents[0], vectors))
    gaps = values[..., None, :] - values[..., :, None]
    apart = abs(gaps) > jnp.finfo(gaps.dtype).eps * abs(values).max(-1)[..., None, None]
    turn = change * jnp.where(apart, 1 / jnp.where(apart, gaps, 1), 0)
    return (values, vectors), (jnp.diagonal(change, 0, -2, -1).real, matmul(vectors, turn))


def left_singular(a: Inexact[Array, "*batch m n"]) -> tuple[Array, Float[Array, "*batch k"]]:
    """The thin U and the singular values. They have no derivative."""
    a = jax.lax.stop_gradient(a)
    if a.shape[-2] > max(BATCHED_SVD_ROWS, a.shape[-1]) and not devices.on_cpu():
        q, r = qr(a)
        left, values = left_singular(r)
        return matmul(q, left), values
    left, values, _ = jnp.linalg.svd(a, full_matrices=False)
    return left, values


def regularised_qr(a: Inexact[Array, "*batch n d"]) -> Inexact[Array, "*batch n+d d"]:
    """The thin Q = [Q1; Q2] of [a; I], for which Q2 Q2^H = (a^H a + I)^-1 and Q1 = a Q2.

    It gives what that inverse gives, without squaring the condition number.
    """
    return qr(above_identity(a))[0]


def above_identity(a: Inexact[Array, "*batch n d"]) -> Inexact[Array, "*batch n+d d"]:
    size = a.shape[-1]
    identity = jnp.broadcast_to(jnp.eye(size, dtype=a.dtype), (*a.shape[:-2], size, size))
    return jnp.concatenate([a, identity], -2)


def _tiny_cholesky(a: Square) -> Square:
    """As straight-line code, which takes a fraction of the time of a call to LAPACK."""
    rows: list[Array] = []
    for i in range(a.shape[-1]):
        row = a[..., i, :] - sum(earlier[..., i, None].conj() * earlier for earlier in rows)
        rows.append(row * jax.lax.rsqrt(row[..., i, None].real))
    return jnp.triu(jnp.stack(rows, -2))


def _tiny_inverse(upper: Square) -> Square:
    size, rows = upper.shape[-1], dict[int, Array]()
    for i in reversed(range(size)):
        unit = jnp.zeros_like(upper[..., i, :]).at[..., i].set(1)
        known = sum(upper[..., i, j, None] * row for j, row in rows.items())
        rows[i] = (unit - known) * (1 / upper[..., i, i, None])
    return jnp.stack([rows[i] for i in range(size)], -2)


def _upper_half(hermitian: Square) -> Square:
    """The upper triangular U with U + U^H = `hermitian`."""
    return (jnp.triu(hermitian) + jnp.triu(hermitian, 1)) / 2
