"""Every user's MMSE beam over its own cluster, for one draw.

At unit power and noise, stack the effective channel as F [row, user], with K rows per radio head.
User n's beam c_n is (F F^H + I)^-1 f_n on the rows of its cluster. Equivalently, the row
[c_n^H F, c_n^H] is the projection of the unit row [e_n, 0] onto the span of the cluster's rows of
[F, I]. That projector gives the beam, its gain towards every user, and their derivatives.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact

from cranjax.fronthaul.clusters import Clusters
from cranjax.fronthaul.kernels import projectors
from cranjax.fronthaul.kernels.projectors import Projector, Rows
from cranjax.fronthaul.scenario import projector_for
from cranjax.numerics.arguments import Given
from cranjax.numerics.linalg import abs2, adjoint, energy, inverse_root, matmul

FLOAT32_ENERGY = 1e6  # the `peak_energy` up to which float32 resolves any draw
# Above it, these bound the errors of `_is_resolved`. They were set against float64 on hard draws.
MOST_TURN, MOST_CONDITION, MOST_LEAK = 0.15, 0.05, 1e-4


class Beams(NamedTuple):
    """Beams of unit norm. A user that its cluster cannot hear at all gets zeros."""

    weights: Inexact[Array, "user row"]  # row n is c_n^H
    gains: Inexact[Array, "user user"]  # entry (n, i) is c_n^H f_i


@jax.custom_jvp
def mmse_beams(f: Inexact[Array, "rrh dim user"], clusters: Clusters) -> Beams:
    """The uplink combiners, which are also the downlink precoders. NaN if rounding hides them."""
    return _unit_beams(f, _factor(f, clusters))[0]


@mmse_beams.defjvp
def _mmse_beams_jvp(primals: tuple, tangents: tuple) -> tuple[Beams, Beams]:
    f, clusters = primals
    users = f.shape[-1]
    df = tangents[0].reshape(-1, users)
    projector = _factor(f, clusters)
    beams, scale = _unit_beams(f, projector)
    # With the beams held, the gains move by C dF. The projector then moves the beams.
    moved = matmul(beams.weights, df)
    residual = (jnp.eye(users, dtype=f.dtype) - projector.units.gains) * scale
    change = projector.apply(Rows(-moved, matmul(residual, adjoint(df))))
    gains, weights = moved + change.gains, change.weights
    stretch = (weights * beams.weights.conj()).real.sum(1, keepdims=True)
    return beams, Beams(weights - stretch * beams.weights, gains - stretch * beams.gains)


def peak_energy(links: Float[Given, "*batch rrh user"]) -> Any:
    """The most that one radio head hears or one user delivers, from each link's |h|^2 or |f|^2."""
    return links.sum(-1).max(-1).clip(links.sum(-2).max(-1))


def _unit_beams(f: Array, projector: Projector) -> tuple[Beams, Array]:
    gains, weights = projector.units
    scale = inverse_root(energy(weights), jnp.finfo(weights.dtype).tiny ** 0.8)
    measured = jax.lax.stop_gradient((f, gains, scale, projector.inverse_norm))
    scale *= jnp.where(_is_resolved(*measured), 1, jnp.nan).astype(scale.dtype)
    return Beams(weights * scale, gains * scale), scale


def _is_resolved(f: Array, gains: Array, scale: Array, inverse_norm: Array) -> Bool[Array, ""]:
    """Whether rounding leaves every rate within about 0.05 bit/s/Hz.

    A beam solves a least-squares problem, so rounding F turns it by the residual times the inverse.
    That is large for users whom only the noise tells apart. The solver adds errors of its own.
    """
    eps, links = jnp.finfo(scale.dtype).eps, abs2(f).sum(1)
    peak = peak_energy(links)
    residual = abs2(jnp.eye(len(gains), dtype=gains.dtype) - gains) * links.sum(0)[None]
    turn = eps * jnp.sqrt(residual.sum(1)) * scale[:, 0] * inverse_norm
    condition = eps ** (4 / 3) * peak * inverse_norm
    fine = (turn < MOST_TURN) & (condition < MOST_CONDITION) & (eps**2 * peak < MOST_LEAK)
    return (eps * peak <= jnp.finfo(jnp.float32).eps * FLOAT32_ENERGY) | fine.all()


def _factor(f: Array, clusters: Array) -> Projector:
    """By whichever way suits the sizes."""
    size = None if clusters.dtype == bool else clusters.shape[1]
    rrhs, dims, users = f.shape
    return getattr(projectors, projector_for(rrhs, dims, users, size))(f, clusters)
