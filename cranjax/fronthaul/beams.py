"""Every user's MMSE beam over its own cluster, in square-root form, for one draw.

At unit power and noise, stack the effective channel as F [row, user], with K rows per radio head.
User n's beam c_n is (F F^H + I)^-1 f_n on the rows of its cluster. Equivalently, the row
[c_n^H F, c_n^H] is the projection of the unit row [e_n, 0] onto the span of the cluster's rows of
[F, I]. That projector gives the beam, its gain towards every user, and their derivatives. It is
built from orthogonal factors, so no condition number is squared.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Inexact, Int

from cranjax.fronthaul.clusters import membership
from cranjax.linalg import (
    UNROLLED_ROWS,
    abs2,
    adjoint,
    energy,
    inverse_root,
    matmul,
    project_out,
    regularised_qr,
    remove_span,
)

Rows = Inexact[Array, "user user+row"]
Projector = Callable[[Rows], Rows]  # applies user n's projector to row n


class Beams(NamedTuple):
    """Beams of unit norm. A user that its cluster cannot hear at all gets zeros."""

    weights: Inexact[Array, "user row"]  # row n is c_n^H
    gains: Inexact[Array, "user user"]  # entry (n, i) is c_n^H f_i


@jax.custom_jvp
def mmse_beams(f: Inexact[Array, "rrh dim user"], clusters: Int[Array, "user member"]) -> Beams:
    """The uplink combiners, which are also the downlink precoders."""
    return _unit_beams(_factor(f, clusters)[0])[0]


@mmse_beams.defjvp
def _mmse_beams_jvp(primals: tuple, tangents: tuple) -> tuple[Beams, Beams]:
    f, clusters = primals
    users = f.shape[-1]
    df = tangents[0].reshape(-1, users)
    rows, project = _factor(f, clusters)
    beams, scale = _unit_beams(rows)
    # With the beams held, the gains move by C dF. The projector then moves the beams.
    moved = matmul(beams.weights, df)
    residual = (jnp.eye(users, dtype=f.dtype) - rows[:, :users]) * scale
    change = project(jnp.concatenate([-moved, matmul(residual, adjoint(df))], 1))
    gains, weights = moved + change[:, :users], change[:, users:]
    stretch = (weights * beams.weights.conj()).real.sum(1, keepdims=True)
    return beams, Beams(weights - stretch * beams.weights, gains - stretch * beams.gains)


def _unit_beams(rows: Rows) -> tuple[Beams, Array]:
    users = len(rows)
    scale = inverse_root(energy(rows[:, users:]), jnp.finfo(rows.dtype).tiny ** 0.8)
    return Beams(rows[:, users:] * scale, rows[:, :users] * scale), scale


def _factor(f: Array, clusters: Array) -> tuple[Rows, Projector]:
    """The projections of the unit rows, and the projector, by whichever way needs less work."""
    rrhs, dims, users = f.shape
    total, inside = rrhs * dims, clusters.shape[1] * dims
    shared_work = (users + total) * total**2 + users * total * (total - inside) ** 2
    per_user_work = users * (users + inside) * inside**2
    return (_shared if shared_work < per_user_work else _per_user)(f, clusters)


def _shared(f: Array, clusters: Array) -> tuple[Rows, Projector]:
    """One factorisation serves all users, and each removes the few rows outside its cluster."""
    rrhs, dims, users = f.shape
    member = membership(clusters, rrhs)
    stacked = adjoint(f.reshape(-1, users))
    q = regularised_qr(stacked)
    outsiders_so_far = jnp.cumsum(~member, 1, dtype=jnp.int32)
    outside = [
        q[users:].reshape(rrhs, dims, -1)[(outsiders_so_far <= i).sum(1)]
        for i in range(rrhs - clusters.shape[1])
    ]
    restrict = _complement(outside)
    heard = jnp.where(jnp.repeat(member, dims, 1), stacked, 0)
    start = _accurate_rows(q[:users], heard, matmul(heard, q[users:]))
    return (
        matmul(restrict(start, 2), adjoint(q)),
        lambda rows: matmul(restrict(matmul(rows, q), 1), adjoint(q)),
    )


def _complement(blocks: list[Inexact[Array, "user dim row"]]) -> Callable[[Array, int], Array]:
    """The map that removes from each user's row, in so many passes, the span of its blocks."""
    rows = [block[:, k] for block in blocks for k in range(block.shape[1])]
    if len(rows) > UNROLLED_ROWS + 2:
        span = adjoint(jnp.linalg.qr(adjoint(jnp.concatenate(blocks, 1)))[0])
        return lambda z, passes: remove_span(z[:, None], span, passes)[:, 0]
    basis: list[Array] = []
    for row in rows:
        row = project_out(row, basis)
        basis.append(row * jax.lax.rsqrt(energy(row)))
    return lambda z, passes: project_out(z, basis, passes)


def _per_user(f: Array, clusters: Array) -> tuple[Rows, Projector]:
    """Each user factorises its own cluster's rows."""
    rrhs, dims, users = f.shape
    user = jnp.arange(users)
    inside = (clusters[:, :, None] * dims + jnp.arange(dims, dtype=clusters.dtype)).reshape(
        users, -1
    )
    stacked = f.reshape(-1, users)
    q = regularised_qr(adjoint(stacked[inside]))
    heard = stacked[inside, user[:, None]].conj()

    def times(rows: Array, matrices: Array) -> Array:
        return (rows[:, :, None] * matrices).sum(1)

    def expand(z: Array) -> Rows:
        own = times(z, adjoint(q))
        weights = jnp.zeros((users, rrhs * dims), f.dtype)
        weights = weights.at[user[:, None], inside].set(own[:, users:], unique_indices=True)
        return jnp.concatenate([own[:, :users], weights], 1)

    def project(rows: Rows) -> Rows:
        own = jnp.take_along_axis(rows[:, users:], inside, 1)
        return expand(times(jnp.concatenate([rows[:, :users], own], 1), q))

    return expand(_accurate_rows(q[user, user], heard, times(heard, q[:, users:]))), project


def _accurate_rows(factored: Array, heard: Array, multiplied: Array) -> Array:
    """Row n of Q1 as QR gave it, or as the product f_n^H Q2 for a user below the noise.

    QR's rounding would swamp such a user's row, and scaling the beam to unit norm would turn that
    rounding into interference. The product keeps relative accuracy, and zero gives zero.
    """
    return jnp.where(abs2(heard).sum(1, keepdims=True) < 1, multiplied, factored)
