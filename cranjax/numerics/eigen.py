"""The few leading eigenvectors of A A^H, without paying for the others."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Inexact

from cranjax.numerics import devices, lapack
from cranjax.numerics.branches import apply_where
from cranjax.numerics.linalg import (
    UNROLLED_ROWS,
    abs2,
    adjoint,
    gram,
    matmul,
    orthonormal_rows,
    rescale,
)

INVERSE_ITERATIONS = 2  # each shrinks the error by the rounding over the gap
RESIDUAL = 8  # roundings of the matrix, past which the whole problem is solved instead


def leading_rows(a: Inexact[Array, "*batch m n"], count: int) -> Inexact[Array, "*batch count m"]:
    """The adjoints of the `count` leading left singular vectors, strongest first."""
    a = rescale(a, (-2, -1))
    if count <= a.shape[-1] < a.shape[-2]:  # the right singular vectors are a smaller problem
        return orthonormal_rows(matmul(leading_rows(adjoint(a), count), adjoint(a)))
    square = gram(a)
    if count > min(UNROLLED_ROWS, a.shape[-2] // 4) or not devices.on_cpu():
        return _from_all(square, count)
    return jnp.vectorize(lambda square: _few(square, count), signature="(m,m)->(k,m)")(square)


def _from_all(square: Array, count: int) -> Array:
    vectors = lapack.eigh(square)[1]
    return adjoint(vectors[..., ::-1][..., :count])


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _few(square: Inexact[Array, "m m"], count: int) -> Inexact[Array, "count m"]:
    """Reduces to a real tridiagonal matrix, and carries only the wanted vectors back."""
    # A Hermitian matrix's Hessenberg form is tridiagonal. `lax.linalg.tridiagonal` does less
    # arithmetic, but on one core, and it wakes BLAS's threads for every complex column.
    reflectors, scales = jax.lax.linalg.hessenberg(square)
    diagonal, beside = (jnp.diagonal(reflectors, offset).real for offset in (0, -1))
    vectors, found = _tridiagonal_vectors(diagonal, beside, count)
    vectors = vectors.T.astype(square.dtype)
    rest = jax.lax.linalg.ormqr(reflectors[1:, :-1], scales, vectors[1:])
    rows = adjoint(jnp.concatenate([vectors[:1], rest]))
    return _in_phase(apply_where(~found, lambda _: _from_all(square, count), rows))


@_few.defjvp
def _few_jvp(count: int, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """The derivative needs every eigenvector."""
    return jax.jvp(lambda square: _in_phase(_from_all(square, count)), primals, tangents)


def _in_phase(rows: Inexact[Array, "count m"]) -> Inexact[Array, "count m"]:
    """Makes each row's largest entry positive, so that the two solvers agree."""
    largest = jnp.take_along_axis(rows, abs2(rows).argmax(1, keepdims=True), 1)
    return rows * (largest.conj() / abs(largest))


def _tridiagonal_vectors(
    diagonal: Float[Array, " m"], beside: Array, count: int
) -> tuple[Float[Array, "count m"], Bool[Array, ""]]:
    """By inverse iteration, and whether it worked. Tied eigenvalues can give one vector twice."""
    bound = 1 + diagonal.max() + 2 * abs(beside).max()  # the largest entry of A is 1, or all are 0
    shifted = diagonal[None] - _largest_eigenvalues(diagonal, beside, bound, count)[:, None]
    below, above = (
        jnp.broadcast_to(jnp.pad(beside, pad), shifted.shape) for pad in ((1, 0), (0, 1))
    )

    def iterate(_: Array, rows: Array) -> Array:
        grown = jax.lax.linalg.tridiagonal_solve(
            below, shifted, above, rows[..., None], perturb_singular=True
        )
        return orthonormal_rows(grown[..., 0])

    start = np.random.default_rng(0).normal(size=shifted.shape).astype(shifted.dtype)
    rows = jax.lax.fori_loop(0, INVERSE_ITERATIONS, iterate, start)
    residual = below * jnp.roll(rows, 1, 1) + shifted * rows + above * jnp.roll(rows, -1, 1)
    return rows, (abs(residual) <= RESIDUAL * jnp.finfo(rows.dtype).eps * bound).all()


def _largest_eigenvalues(
    diagonal: Float[Array, " m"], beside: Array, bound: Array, count: int
) -> Float[Array, " count"]:
    """By bisection: the negative pivots of T - x count the eigenvalues below x.

    `jax.scipy.linalg.eigh_tridiagonal` takes three times as long to compile.
    """
    info = jnp.finfo(diagonal.dtype)
    couplings = jnp.pad(beside**2 + info.tiny, (1, 0))
    below_wanted = len(diagonal) - 1 - jnp.arange(count)

    def halve(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        x, step = state

        def eliminate(state: tuple[Array, Array], row: tuple[Array, Array]) -> tuple[tuple, None]:
            pivot = row[0] - x - row[1] / state[0]
            return (pivot, state[1] + (pivot < 0)), None

        start = jnp.ones_like(x), jnp.zeros_like(below_wanted)
        below = jax.lax.scan(eliminate, start, (diagonal, couplings))[0][1]
        return x + jnp.where(below > below_wanted, -step, step), step / 2

    halvings = info.nmant + 5  # beyond the bound's last bit, for the sake of weak eigenvalues
    return jax.lax.fori_loop(0, halvings, halve, (jnp.full(count, bound / 2), bound / 4))[0]
