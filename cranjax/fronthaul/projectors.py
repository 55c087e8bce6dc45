"""Two ways to project each user's row onto the span of its cluster's rows of [F, I].

Each returns the projections of the unit rows [e_n, 0], and the projector itself. Both are accurate
in float32 where a solve with F F^H + I is not, since that squares the condition number.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Inexact, Int

from cranjax.fronthaul.clusters import membership
from cranjax.linalg import (
    adjoint,
    cholesky_factors,
    energy,
    matmul,
    project_out,
    regularised_qr,
    remove_span,
    solve_rows,
)
from cranjax.settings.limits import FEW_ROWS

Rows = Inexact[Array, "user user+row"]
Projector = Callable[[Rows], Rows]  # applies user n's projector to row n

DENSE_RATIO = 32  # rows over a cluster's rows, up to which whole products beat gathered ones


def shared(
    f: Inexact[Array, "rrh dim user"], clusters: Int[Array, "user member"]
) -> tuple[Rows, Projector]:
    """For large clusters: one QR of [F^H; I] serves all users.

    In the coordinates of Q = [Q1; Q2], leaving a row out of the cluster is being orthogonal to
    that row of Q2. So each user pays only for the few rows that it lacks.
    """
    rrhs, dims, users = f.shape
    member = membership(clusters, rrhs)
    stacked = adjoint(f.reshape(-1, users))
    q = regularised_qr(stacked)
    outsiders_so_far = jnp.cumsum(~member, 1, dtype=jnp.int32)
    outsiders = [(outsiders_so_far <= i).sum(1) for i in range(rrhs - clusters.shape[1])]
    restrict = _complement([q[users:].reshape(rrhs, dims, -1)[rrh] for rrh in outsiders])

    # QR's rounding would swamp row n of Q1 for a user below the noise, and scaling its beam to unit
    # norm would turn that into interference. As f_n^H Q2 the row keeps its relative accuracy.
    heard = jnp.where(jnp.repeat(member, dims, 1), stacked, 0)
    start = jnp.where(energy(heard) < 1, matmul(heard, q[users:]), q[:users])

    def project(rows: Rows) -> Rows:
        return matmul(restrict(matmul(rows, q), 1), adjoint(q))

    return matmul(restrict(start, 2), adjoint(q)), project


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
    """For small clusters: each user solves on its own rows, and corrects by the residual."""
    _, dims, users = f.shape
    stacked, user = f.reshape(-1, users), jnp.arange(users)[:, None]
    inside = clusters[:, :, None] * dims + jnp.arange(dims, dtype=clusters.dtype)
    inside = inside.reshape(users, -1)
    dense = len(stacked) <= DENSE_RATIO * inside.shape[1]

    if dense:
        whole = matmul(stacked, adjoint(stacked)) + jnp.eye(len(stacked), dtype=f.dtype)
        pairs = inside[:, None] * len(stacked) + inside[:, :, None]  # by columns, as LAPACK likes
        gram = (
            whole.reshape(-1)
            .at[pairs]
            .get(mode="promise_in_bounds", wrap_negative_indices=False)
            .mT
        )
    else:
        gram = matmul(stacked[inside], adjoint(stacked[inside])) + jnp.eye(
            inside.shape[1], dtype=f.dtype
        )
    lower = cholesky_factors(gram, stacked, inside)

    def solve(correlations: Inexact[Array, "user inside"]) -> Rows:
        own = solve_rows(correlations, lower)
        weights = jnp.zeros((users, len(stacked)), f.dtype)
        weights = weights.at[user, inside].set(own, unique_indices=True)
        gains = matmul(weights, stacked) if dense else _times(own, stacked[inside])
        return jnp.concatenate([gains, weights], 1)

    def project(rows: Rows) -> Rows:
        gains, weights = rows[:, :users], rows[:, users:]
        if dense:
            return solve((matmul(gains, adjoint(stacked)) + weights)[user, inside])
        return solve(_times(gains, adjoint(stacked[inside])) + weights[user, inside])

    first = solve(stacked[inside, user].conj())
    return first + project(jnp.eye(users, first.shape[1], dtype=f.dtype) - first), project


def _times(
    rows: Inexact[Array, "user i"], matrices: Inexact[Array, "user i j"]
) -> Inexact[Array, "user j"]:
    return (rows[:, :, None] * matrices).sum(1)
