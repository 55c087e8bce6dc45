"""Every user's MMSE beam over its own cluster, for one draw.

At unit power and noise, stack the effective channel as F [row, user], with K rows per radio head.
User n's beam c_n is (F F^H + I)^-1 f_n on the rows of its cluster. Equivalently, the row
[c_n^H F, c_n^H] is the projection of the unit row [e_n, 0] onto the span of the cluster's rows of
[F, I]. That projector gives the beam, its gain towards every user, and their derivatives.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Inexact, Int

from cranjax.fronthaul.projectors import Projector, Rows, per_user, shared
from cranjax.numerics.linalg import adjoint, energy, inverse_root, matmul
from cranjax.settings.limits import shares_factorisation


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
    residual = (jnp.eye(users, dtype=f.dtype) - rows.gains) * scale
    change = project(Rows(-moved, matmul(residual, adjoint(df))))
    gains, weights = moved + change.gains, change.weights
    stretch = (weights * beams.weights.conj()).real.sum(1, keepdims=True)
    return beams, Beams(weights - stretch * beams.weights, gains - stretch * beams.gains)


def _unit_beams(rows: Rows) -> tuple[Beams, Array]:
    scale = inverse_root(energy(rows.weights), jnp.finfo(rows.weights.dtype).tiny ** 0.8)
    return Beams(rows.weights * scale, rows.gains * scale), scale


def _factor(f: Array, clusters: Array) -> tuple[Rows, Projector]:
    """The projections of the unit rows, and the projector, by whichever way suits the sizes."""
    sharing = shares_factorisation(f.shape[0], f.shape[1], clusters.shape[1])
    return (shared if sharing else per_user)(f, clusters)
