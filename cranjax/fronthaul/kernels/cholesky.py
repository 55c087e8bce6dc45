"""Solves with many small matrices b b^H + I at once, where each b comes from one matrix's rows.

Cholesky is many times faster than QR, but forming the product loses what rounding hides under a
dominant column. The pivots show how much, and only batches that lost much pay to mend it.

Small sets lie along the last axis, so a loop over columns fills the vector registers. Unrolling
those loops is no gain: it compiles for seconds, and XLA does not vectorise the result. Large sets,
and all on an accelerator, go to the library's routines.
"""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, Int

from cranjax.numerics import devices, lapack
from cranjax.numerics.branches import mend_rounding
from cranjax.numerics.linalg import adjoint, row_times

# Relative errors of a pivot. Past the first, a solution needs a correction by its residual. Past
# the second, one correction would not mend it, and the factors come from a QR of [b^H; I].
HARMLESS_ERROR = 2e-5
MENDABLE_ERROR = 4e-4
LOOPED_SIZE = 24  # up to which one loop over all sets beats a LAPACK call for each
PANELS = 3  # groups of columns. More of them skip more zeros, and compile more loops

Vectors = Inexact[Array, "set d"]
Columns = Inexact[Array, "column d set"]

_at = functools.partial(jax.lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)


class Factors(NamedTuple):
    gram: Inexact[Array, "set d d"]
    columns: Array  # of L, as [column, d, set] if looped, and else as [set, column, d]
    pivots: Float[Array, "set d"]
    rough: Bool[Array, ""]  # whether solutions need a correction


def factorise(
    gram: Inexact[Array, "set d d"],
    a: Inexact[Array, "row n"],
    chosen: Int[Array, "set rows"] | Bool[Array, "set row"],
    over_columns: bool = False,
) -> Factors:
    """The factors of each `gram`, which is b b^H + I for b = a[chosen], or for its adjoint."""
    fixed, a = jax.lax.stop_gradient((gram, a))
    columns = _factor(fixed.T) if _is_looped(gram) else _columns(fixed)
    hidden = jnp.finfo(a.dtype).eps * jnp.diagonal(fixed, 0, 1, 2).real
    axes = (0, 1) if _is_looped(gram) else (1, 2)
    pivots = jnp.diagonal(columns, 0, *axes).real ** 2
    harmless, mendable = ((hidden < e * pivots).all(1) for e in (HARMLESS_ERROR, MENDABLE_ERROR))
    mend = functools.partial(_by_qr, over_columns=over_columns, set_axis=2 * _is_looped(gram))
    columns = mend_rounding(mend, ~mendable.all(), columns, ~mendable, a, chosen)
    return Factors(gram, columns, jnp.diagonal(columns, 0, *axes).real ** 2, ~harmless.all())


def solve(factors: Factors, rows: Vectors) -> Vectors:
    """Each row times the inverse of its matrix. Derivatives are taken through `factors.gram`."""

    def columns(_: Callable, b: Vectors) -> Vectors:
        if _is_looped(factors.gram):
            return _substitute(factors.columns, b.T).T
        return _solved(factors.columns, b)

    return jax.lax.custom_linear_solve(
        lambda x: row_times(x, factors.gram),
        rows,
        solve=lambda product, b: columns(product, b.conj()).conj(),
        transpose_solve=columns,
    )


def _is_looped(gram: Array) -> bool:
    return gram.shape[1] <= LOOPED_SIZE and devices.on_cpu()


def _columns(matrix: Array) -> Array:
    """LAPACK holds matrices by columns, so these transposes save moving any entry."""
    return jax.lax.linalg.cholesky(matrix.mT.conj(), symmetrize_input=False).mT


def _solved(columns: Array, b: Array) -> Array:
    return jax.scipy.linalg.cho_solve((columns.mT, True), b[..., None])[..., 0]


def _factor(matrices: Columns) -> Columns:
    """Overwrites a column at a time. Each panel reads only the block that it needs."""

    def column(j: Array, lower: Columns, start: int, stop: int) -> Columns:
        earlier = jnp.where(jnp.arange(stop)[:, None] < j, _at(lower, j, 1)[:stop].conj(), 0)
        if jnp.iscomplexobj(lower):
            known = (lower[:stop, start:] * earlier[:, None]).sum(0)
        else:  # XLA would hand a real sum to a library that is several times slower at this size
            terms = (lower[k, start:] * earlier[k, None] for k in range(stop))
            known = functools.reduce(jnp.add, terms)
        new = _at(lower, j)[start:] - known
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


def _by_qr(
    columns: Array, needed: Array, a: Array, chosen: Array, over_columns: bool, set_axis: int
) -> Array:
    def redo(columns: Array, chosen: Array) -> Array:
        b = jnp.where(chosen[:, None], a, 0) if chosen.dtype == bool else a[chosen]
        stacked = lapack.above_identity(b if over_columns else adjoint(b))
        return jnp.linalg.qr(stacked, mode="r").conj()

    if not devices.on_cpu():
        return jax.vmap(redo)(columns, chosen)
    keep, each = lambda columns, _: columns, (needed, jnp.moveaxis(columns, set_axis, 0), chosen)
    mended = jax.lax.map(lambda x: jax.lax.cond(x[0], redo, keep, *x[1:]), each)
    return jnp.moveaxis(mended, 0, set_axis)
