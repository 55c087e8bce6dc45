"""Two ways to project each user's row onto the span of its cluster's rows of [F, I].

Each returns the projections of the unit rows [e_n, 0], and the projector itself. Both are accurate
in float32 where a solve with F F^H + I is not, since that squares the condition number.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Inexact, Int

from cranjax.fronthaul import cholesky
from cranjax.numerics.branches import apply_where
from cranjax.numerics.linalg import (
    adjoint,
    energy,
    gram,
    matmul,
    project_out,
    regularised_qr,
    remove_span,
    row_times,
)
from cranjax.settings.limits import FEW_ROWS

# Products with all of F beat gathered ones until they take this many times the arithmetic.
DENSE_ALLOWANCE = 4


class Rows(NamedTuple):
    """One row per user, cut where [F, I] is."""

    gains: Inexact[Array, "user user"]
    weights: Inexact[Array, "user row"]


Projector = Callable[[Rows], Rows]  # applies user n's projector to row n


def shared(
    f: Inexact[Array, "rrh dim user"], clusters: Int[Array, "user member"]
) -> tuple[Rows, Projector]:
    """For large clusters: one QR of [F^H; I] serves all users.

    In the coordinates of Q = [Q1; Q2], leaving a row out of the cluster is being orthogonal to
    that row of Q2. So each user pays only for the few rows that it lacks.
    """
    rrhs, dims, users = f.shape
    stacked = adjoint(f.reshape(-1, users))
    q = regularised_qr(stacked)
    number = jnp.arange(rrhs, dtype=clusters.dtype)
    member = (clusters[:, :, None] == number).any(1)
    outsiders_so_far = number + 1 - (clusters[:, :, None] <= number).sum(1, dtype=number.dtype)
    outsiders = [(outsiders_so_far <= i).sum(1) for i in range(rrhs - clusters.shape[1])]
    restrict = _complement([q[users:].reshape(rrhs, dims, -1)[rrh] for rrh in outsiders])

    # QR's rounding would swamp row n of Q1 for a user below the noise, and scaling its beam to unit
    # norm would turn that into interference. As f_n^H Q2 the row keeps its relative accuracy.
    heard = jnp.where(jnp.repeat(member, dims, 1), stacked, 0)
    start = apply_where(energy(heard) < 1, lambda _: matmul(heard, q[users:]), q[:users])

    def expand(z: Inexact[Array, "user row"]) -> Rows:
        return Rows(*jnp.split(matmul(z, adjoint(q)), [users], 1))

    def project(rows: Rows) -> Rows:
        return expand(restrict(matmul(jnp.concatenate(rows, 1), q), 1))

    return expand(restrict(start, 2)), project


def _complement(blocks: list[Inexact[Array, "user dim row"]]) -> Callable[[Array, int], Array]:
    """The map that removes from each user's row, in so many passes, the span of its blocks."""
    rows = [block[:, k] for block in blocks for k in range(block.shape[1])]
    if len(rows) > FEW_ROWS:
        span = adjoint(jnp.linalg.qr(adjoint(jnp.concatenate(blocks, 1)))[0])
        return lambda z, passes: remove_span(z[:, None], span, passes)[:, 0]
    basis: list[Array] = []
    for row in rows:
        row = project_out(row, basis)
        basis.append(row * jax.lax.rsqrt(energy(row)))
    return lambda z, passes: project_out(z, basis, passes)


def per_user(
    f: Inexact[Array, "rrh dim user"], clusters: Int[Array, "user member"]
) -> tuple[Rows, Projector]:
    """For small clusters: each user solves on its own rows."""
    _, dims, users = f.shape
    stacked, user = f.reshape(-1, users), jnp.arange(users)[:, None]
    inside = clusters[:, :, None] * dims + jnp.arange(dims, dtype=clusters.dtype)
    inside = inside.reshape(users, -1)
    dense = len(stacked) ** 2 <= DENSE_ALLOWANCE * users * inside.shape[1] ** 2
    if dense:
        whole = gram(stacked) + jnp.eye(len(stacked), dtype=f.dtype)
        own = _entries(whole, inside.T, inside.T[:, None]).T  # gathered in the order of its use
    else:
        own = gram(stacked[inside]) + jnp.eye(inside.shape[1], dtype=f.dtype)
    factors = cholesky.factorise(own, stacked, inside)

    def solve(correlations: Inexact[Array, "user inside"]) -> Rows:
        beams = cholesky.solve(factors, correlations)
        weights = jnp.zeros((users, len(stacked)), f.dtype)
        weights = weights.at[user, inside].set(beams, unique_indices=True)
        return Rows(
            matmul(weights, stacked) if dense else row_times(beams, stacked[inside]), weights
        )

    def project(rows: Rows) -> Rows:
        gains, weights = rows
        if dense:
            return solve(_entries(matmul(gains, adjoint(stacked)) + weights, user, inside))
        return solve(row_times(gains, adjoint(stacked[inside])) + weights[user, inside])

    def correct(rows: Rows) -> Rows:
        change = project(Rows(jnp.eye(users, dtype=f.dtype) - rows.gains, -rows.weights))
        return jax.tree.map(jnp.add, rows, change)

    first = solve(_entries(stacked, inside, user).conj())
    return apply_where(factors.rough, correct, first), project


def _entries(a: Array, rows: Int[Array, "..."], columns: Int[Array, "..."]) -> Array:
    """a[rows, columns], with one unchecked index, which is many times faster."""
    chosen = a.reshape(-1).at[rows * a.shape[1] + columns]
    return chosen.get(mode="promise_in_bounds", wrap_negative_indices=False)
