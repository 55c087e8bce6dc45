"""Solves with many small matrices b b^H + I at once, where each b comes from one matrix's rows.

Cholesky is many times faster than QR, but forming the product loses what rounding hides under a
dominant column. The pivots show how much, and only batches that lost much pay to mend it.

The sets lie along the last axis, so a loop over columns fills the vector registers. Unrolling those
loops is no steady gain: it compiles for seconds, and XLA may then repeat each step inside the next.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, Int

from cranjax.numerics import lapack
from cranjax.numerics.branches import mend_rounding
from cranjax.numerics.linalg import adjoint, row_times

# Relative errors of a pivot. Past the first, a solution needs a correction by its residual. Past
# the second, one correction would not mend it, and the factors come from a QR of [b^H; I].
HARMLESS_ERROR = 2e-5
MENDABLE_ERROR = 4e-4
LOOPED_SIZE = 48  # up to which one loop over all sets beats a LAPACK call for each
PANELS = 3  # groups of columns. More of them skip more zeros, and compile more loops

Vectors = Inexact[Array, "set d"]
Columns = Inexact[Array, "column d set"]

_at = functools.partial(jax.lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)


class Factors(NamedTuple):
    gram: Inexact[Array, "set d d"]
    lower: Columns  # what lies above the diagonal is finite, and means nothing
    rough: Bool[Array, ""]  # whether solutions need a correction


def factorise(
    gram: Inexact[Array, "set d d"],
    a: Inexact[Array, "row n"],
    chosen: Int[Array, "set rows"] | Bool[Array, "set row"],
    over_columns: bool = False,
) -> Factors:
    """The factors of each `gram`, which is b b^H + I for b = a[chosen], or for its adjoint."""
    fixed, a = jax.lax.stop_gradient((gram, a))
    large = gram.shape[1] > LOOPED_SIZE
    lower = lapack.call(jnp.linalg.cholesky, fixed).T if large else _factor(fixed.T)
    hidden = jnp.finfo(a.dtype).eps * jnp.diagonal(fixed, 0, 1, 2).real
    left = pivots(lower)
    harmless, mendable = ((hidden < e * left).all() for e in (HARMLESS_ERROR, MENDABLE_ERROR))
    lower = mend_rounding(
        functools.partial(_by_qr, over_columns=over_columns), ~mendable, lower, a, chosen
    )
    return Factors(gram, lower, ~harmless)


def pivots(lower: Columns) -> Float[Array, "set d"]:
    return jnp.diagonal(lower).real ** 2


def solve(factors: Factors, rows: Vectors) -> Vectors:
    """Each row times the inverse of its matrix. Derivatives are taken through `factors.gram`."""

    def columns(_: Callable, b: Vectors) -> Vectors:
        return _substitute(factors.lower, b.T).T

    return jax.lax.custom_linear_solve(
        lambda x: row_times(x, factors.gram),
        rows,
        solve=lambda product, b: columns(product, b.conj()).conj(),
        transpose_solve=columns,
    )


def _factor(matrices: Columns) -> Columns:
    """Overwrites a column at a time. Each panel reads only the block that it needs."""

    def column(j: Array, lower: Columns, start: int, stop: int) -> Columns:
        earlier = jnp.where(jnp.arange(stop)[:, None] < j, _at(lower, j, 1)[:stop].conj(), 0)
        new = _at(lower, j)[start:] - (lower[:stop, start:] * earlier[:, None]).sum(0)
        new *= jax.lax.rsqrt(_at(new, j - start).real)[None]
        return jax.lax.dynamic_update_slice(
            lower, new[None], (j, start, 0), allow_negative_indices=False
        )

    edges = {len(matrices) * i // PANELS for i in range(PANELS + 1)}
    for start, stop in itertools.pairwise(sorted(edges)):
        step = functools.partial(column, start=start, stop=stop)
        matrices = jax.lax.fori_loop(start, stop, step, matrices)
    return matrices


def _substitute(lower: Columns, b: Inexact[Array, "d set"]) -> Inexact[Array, "d set"]:
    """(L L^H)^-1 b."""

    def forward(rest: Array, j: Array) -> tuple[Array, Array]:
        column = _at(lower, j)
        y = _at(rest, j) * (1 / _at(column, j).real)
        return rest - column * y[None], y

    def backward(x: Array, step: tuple[Array, Array]) -> tuple[Array, None]:
        j, y = step
        column = _at(lower, j)
        new = (y - (column.conj() * x).sum(0)) * (1 / _at(column, j).real)
        return jax.lax.dynamic_update_index_in_dim(x, new, j, 0, allow_negative_indices=False), None

    steps = jnp.arange(len(b))
    y = jax.lax.scan(forward, b, steps)[1]
    return jax.lax.scan(backward, jnp.zeros_like(b), (steps, y), reverse=True)[0]


def _by_qr(lower: Columns, a: Array, chosen: Array, over_columns: bool) -> Columns:
    b = jnp.where(chosen[..., None], a[None], 0) if chosen.dtype == bool else a[chosen]
    stacked = lapack.above_identity(b if over_columns else adjoint(b))
    return adjoint(lapack.call(functools.partial(jnp.linalg.qr, mode="r"), stacked)).T
