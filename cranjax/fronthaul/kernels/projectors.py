"""Three ways to project each user's row onto the span of its cluster's rows of [F, I].

All are accurate in float32 where a solve with F F^H + I is not, since that squares the
condition number.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, Int

from cranjax.fronthaul.clusters import Clusters, membership
from cranjax.fronthaul.kernels import cholesky
from cranjax.fronthaul.scenario import FEW_ROWS
from cranjax.numerics import lapack
from cranjax.numerics.branches import apply_where, mend_rounding
from cranjax.numerics.linalg import (
    adjoint,
    energy,
    gram,
    matmul,
    project_out,
    remove_span,
    row_times,
)

# Products with all of F beat gathered ones until they take this many times the arithmetic.
DENSE_ALLOWANCE = 4
WEAK_USER = 0.01  # SINR / (1 + SINR)
ROUGH_BEAM = 4  # errors can grow as the condition number cubed; past this they reach 0.01 bit/s/Hz
CORRECTIONS = 3


Basis = Any  # orthonormal rows for each user: a list of a few [user, row], or one [user, many, row]


class Rows(NamedTuple):
    """One row per user, cut where [F, I] is."""

    gains: Inexact[Array, "user user"]
    weights: Inexact[Array, "user row"]


class Projector(NamedTuple):
    units: Rows  # the projections of the unit rows [e_n, 0]
    apply: Callable[[Rows], Rows]  # applies user n's projector to row n
    inverse_norm: Float[Array, "#user"]  # roughly that of each cluster's F F^H + I


def shared(f: Inexact[Array, "rrh dim user"], clusters: Int[Array, "user member"]) -> Projector:
    """For large clusters: one QR of [F^H; I] serves all users.

    In the coordinates of Q = [Q1; Q2], leaving a row out of the cluster is being orthogonal to
    that row of Q2. So each user pays only for the few rows that it lacks.
    """
    rrhs, dims, users = f.shape
    stacked = adjoint(f.reshape(-1, users))
    q = lapack.regularised_qr(stacked)
    number = jnp.arange(rrhs, dtype=clusters.dtype)[None, None]
    member = membership(clusters, rrhs)
    outsiders_so_far = number[0] + 1 - (clusters[:, :, None] <= number).sum(1, dtype=number.dtype)
    outsiders = [(outsiders_so_far <= i).sum(1) for i in range(rrhs - clusters.shape[1])]
    basis = _orthonormal([q[users:].reshape(rrhs, dims, -1)[rrh] for rrh in outsiders])

    def project(rows: Rows) -> Rows:
        return _expand(matmul(jnp.concatenate(rows, 1), q), q, basis, passes=1)

    units, inverse_norm = _expand(q[:users], q, basis, passes=2), energy(q[users:]).max(0)
    weak = jnp.diagonal(units.gains).real[:, None] < WEAK_USER
    rounding = (jnp.finfo(f.dtype).eps ** (2 / 3) * inverse_norm) ** 2 * energy(stacked, 0).max()
    rough = (weak | (rounding[None] > ROUGH_BEAM * energy(units.weights))).any()
    units = mend_rounding(_corrected, rough, units, weak, stacked, member, q, basis)
    return Projector(units, project, inverse_norm)


def _orthonormal(blocks: list[Inexact[Array, "user dim row"]]) -> Basis:
    rows = [block[:, k] for block in blocks for k in range(block.shape[1])]
    if len(rows) > FEW_ROWS:
        return adjoint(lapack.qr(adjoint(jnp.concatenate(blocks, 1)))[0])
    basis: list[Array] = []
    for row in rows:
        row = project_out(row, basis)
        basis.append(row * jax.lax.rsqrt(energy(row)))
    return basis


def _expand(z: Inexact[Array, "user row"], q: Array, basis: Basis, passes: int) -> Rows:
    """Rows from their coordinates in Q, less their parts along each user's `basis`."""
    few = isinstance(basis, list)
    z = project_out(z, basis, passes) if few else remove_span(z[:, None], basis, passes)[:, 0]
    return Rows(*jnp.split(matmul(z, adjoint(q)), [len(z)], 1))


def _corrected(
    rows: Rows, weak: Array, stacked: Array, member: Array, q: Array, basis: Basis
) -> Rows:
    """Scaling a beam to unit norm magnifies QR's rounding, so these are corrected from F itself.

    A `weak` user, who is far below the noise or the others, starts again from nothing.
    """
    users, inside = len(stacked), jnp.repeat(member, stacked.shape[1] // member.shape[1], 1)

    basis = jnp.stack(basis, 1) if isinstance(basis, list) and basis else basis  # compiles sooner

    def correct(_: Array, rows: Rows) -> Rows:
        residual = matmul(jnp.eye(users, dtype=q.dtype) - rows.gains, stacked) - rows.weights
        change = _expand(matmul(jnp.where(inside, residual, 0), q[users:]), q, basis, passes=1)
        return jax.tree.map(jnp.add, rows, change)

    return jax.lax.fori_loop(
        0, CORRECTIONS, correct, jax.tree.map(lambda x: jnp.where(weak, 0, x), rows)
    )


def over_rows(f: Inexact[Array, "rrh dim user"], clusters: Int[Array, "user member"]) -> Projector:
    """For small clusters: each user solves on its own rows."""
    _, dims, users = f.shape
    stacked, user = f.reshape(-1, users), jnp.arange(users, dtype=clusters.dtype)[:, None]
    inside = _rows_of(clusters, dims)
    dense = len(stacked) ** 2 <= DENSE_ALLOWANCE * users * inside.shape[1] ** 2
    if dense:
        whole = gram(stacked) + jnp.eye(len(stacked), dtype=f.dtype)
        own = _entries(whole, inside.T[None], inside.T[:, None]).T  # in the order of its use
    else:
        own = gram(stacked[inside]) + jnp.eye(inside.shape[1], dtype=f.dtype)[None]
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
    units = apply_where(factors.rough, correct, first)
    return Projector(units, project, 1 / factors.pivots.min(1))


def over_users(f: Inexact[Array, "rrh dim user"], clusters: Clusters) -> Projector:
    """For clusters with more rows than there are users: each user solves with its F^H F + I.

    That removes a row's part in the span of [I, -F^H], which is all that [F, I] lacks.
    """
    rrhs, dims, users = f.shape
    stacked, identity = f.reshape(-1, users), jnp.eye(users, dtype=f.dtype)
    member = membership(clusters, rrhs)
    inside = member.repeat(dims, 1)
    own = _summed_grams(f, member) + identity[None]
    factors = cholesky.factorise(
        own,
        stacked,
        inside if clusters.dtype == bool else _rows_of(clusters, dims),
        over_columns=True,
    )

    def remove(rows: Rows, unexplained: Array) -> Rows:
        z = cholesky.solve(factors, unexplained)
        weights = jnp.where(inside, rows.weights + matmul(z, adjoint(stacked)), 0)
        return Rows(rows.gains - z, weights)

    def project(rows: Rows) -> Rows:
        return remove(rows, rows.gains - matmul(jnp.where(inside, rows.weights, 0), stacked))

    first = remove(Rows(identity, jnp.zeros_like(stacked.T)), identity)
    gains, weights = apply_where(factors.rough, project, first)
    direct = (weights * stacked.T).sum(1, keepdims=True)  # a weak user's 1 - z is all rounding
    gains = jnp.where((identity != 0) & (direct.real < WEAK_USER), direct, gains)
    return Projector(Rows(gains, weights), project, jnp.ones(1, f.real.dtype))


def _summed_grams(f: Array, member: Array) -> Inexact[Array, "user user user"]:
    """F^H F over each cluster. A Hermitian matrix's two parts are summed as one real matrix."""
    left = right = f
    if jnp.iscomplexobj(f):
        left = jnp.concatenate([f.real, f.imag], 1)
        right = jnp.concatenate([f.real + f.imag, f.imag - f.real], 1) / 2
    each = matmul(left.mT, right).reshape(len(f), -1)
    both = matmul(member.astype(left.dtype), each).reshape(len(member), f.shape[2], -1)
    return jax.lax.complex(both + both.mT, both - both.mT) if jnp.iscomplexobj(f) else both


def _rows_of(clusters: Int[Array, "user member"], dims: int) -> Int[Array, "user inside"]:
    rows = clusters[:, :, None] * dims + jnp.arange(dims, dtype=clusters.dtype)[None, None]
    return rows.reshape(len(clusters), -1)


def _entries(a: Array, rows: Int[Array, "..."], columns: Int[Array, "..."]) -> Array:
    """a[rows, columns], with one unchecked index made beforehand, which is many times faster."""
    chosen = a.reshape(-1).at[jax.lax.optimization_barrier(rows * a.shape[1] + columns)]
    return chosen.get(mode="promise_in_bounds", wrap_negative_indices=False)
