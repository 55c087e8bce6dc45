"""Users' rates in one draw, at unit transmit and noise power.

Beams are made from the channel that the central processor knows, and rates are those of these
beams on the true channel. Interference is always a sum of off-diagonal terms: as total minus
signal it would be lost to rounding.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, Int

from cranjax.fronthaul import quantisers
from cranjax.fronthaul.beams import mmse_beams
from cranjax.fronthaul.power import within_rrh_limit
from cranjax.numerics.linalg import abs2, energy, inverse_root, matmul
from cranjax.settings.fronthaul import Problem

Effective = Inexact[Array, "rrh dim user"]
Clusters = Int[Array, "user member"]
PerUser = Float[Array, " user"]
PerRow = Float[Array, "rrh dim"]


class Plan(NamedTuple):
    """How the central processor receives or transmits."""

    weights: Inexact[Array, "user row"]  # unit-norm beams; row n is c_n^H
    gains: Inexact[Array, "user user"]  # c_n^H f_i on the channel that the plan was made from
    powers: PerUser
    distortion: Float[Array, " row"]  # quantisation noise over each dimension's signal power


def rates(
    f: Effective, clusters: Clusters, problem: Problem, distortion: PerRow | None = None
) -> PerUser:
    """Rates in bit/s/Hz when the central processor knows `f`.

    `distortion` replaces that of the problem's quantiser, for an unequal allocation of bits.
    """
    if problem.link == "uplink":
        if problem.bits is not None:
            f = f * _whitening(f, _distortion(f, problem, distortion), 1.0)
        return spectral_efficiency(uplink_sinr(f, clusters), problem.gap)
    if problem.bits is None and problem.rrh_limit is None:
        return spectral_efficiency(downlink_sinr(f, clusters), problem.gap)
    return rates_of(plan(f, clusters, problem, distortion), f, problem, known=True)


def plan(
    known: Effective,
    clusters: Clusters,
    problem: Problem,
    distortion: PerRow | None = None,
    floor: Float[Array, " rrh"] | None = None,
) -> Plan:
    """MMSE beams that allow for quantisation noise, and powers that meet every limit.

    `floor` is the noise plus the estimation error that each radio head's rows are taken to hold.
    By duality, one scaling of the rows accounts for both on either link.
    """
    rrhs, dims, users = known.shape
    distortion = _distortion(known, problem, distortion)
    as_published = problem.link == "downlink" and problem.quantiser == "paper"
    assumed = 0 * distortion if as_published else distortion
    scale = _whitening(known, assumed, 1.0 if floor is None else floor[:, None, None])
    beams = mmse_beams(known * scale, clusters)
    weights = beams.weights * scale.reshape(1, -1)
    unit = inverse_root(energy(weights))
    weights, powers = weights * unit, jnp.ones(users, unit.dtype)
    if problem.link == "downlink":
        usage = abs2(weights) * (1 + distortion.reshape(1, -1))
        powers = 1 / jnp.maximum(usage.sum(1), 1)  # a beam's power includes its quantisation noise
        if problem.rrh_limit is not None:
            usage = powers[:, None] * usage.reshape(users, rrhs, dims).sum(-1)
            powers *= within_rrh_limit(usage, problem.rrh_limit)
    return Plan(weights, beams.gains * unit, powers, distortion.reshape(-1))


def rates_of(plan: Plan, f: Effective, problem: Problem, known: bool = False) -> PerUser:
    """Rates of a plan on the true channel. If it was `known`, the plan's own gains are used."""
    f = f.reshape(-1, f.shape[-1])
    received = abs2(plan.gains if known else matmul(plan.weights, f))
    if problem.link == "uplink":
        noise = 1 + plan.distortion * (abs2(f).sum(1) + 1)
        noise = jnp.maximum((abs2(plan.weights) * noise).sum(1), 1)
        return spectral_efficiency(sinr(received, noise), problem.gap)
    noise = 1 + ((plan.distortion * signal_powers(plan))[:, None] * abs2(f)).sum(0)
    return spectral_efficiency(sinr((plan.powers[:, None] * received).T, noise), problem.gap)


def signal_powers(plan: Plan) -> Float[Array, " row"]:
    """Downlink: the power of each dimension before it is quantised."""
    return (plan.powers[:, None] * abs2(plan.weights)).sum(0)


def sinr(received: Float[Array, "user user"], noise: PerUser | float = 1.0) -> PerUser:
    """Entry (n, i) of `received` is the power of stream i at receiver n."""
    own = jnp.eye(len(received), dtype=bool)
    return jnp.where(own, received, 0).sum(1) / (jnp.where(own, 0, received).sum(1) + noise)


def spectral_efficiency(sinr: Float[Array, "*shape"], gap: float | Array) -> Float[Array, "*shape"]:
    """log2(1 + SINR / gap), with no factor of 1/2 in the real field."""
    return jnp.log1p(sinr / gap) / math.log(2)


def downlink_sinr(f: Effective, clusters: Clusters) -> PerUser:
    return sinr(abs2(mmse_beams(f, clusters).gains).T)


@jax.custom_jvp
def uplink_sinr(f: Effective, clusters: Clusters) -> PerUser:
    return sinr(abs2(mmse_beams(f, clusters).gains))


@uplink_sinr.defjvp
def _uplink_sinr_jvp(primals: tuple, tangents: tuple) -> tuple[PerUser, PerUser]:
    """An MMSE combiner maximises its SINR, so its own change has no first-order effect."""
    beams = mmse_beams(*primals)
    moved = matmul(beams.weights, tangents[0].reshape(-1, len(beams.gains)))
    return jax.jvp(lambda gains: sinr(abs2(gains)), (beams.gains,), (moved,))


def _distortion(f: Effective, problem: Problem, given: PerRow | None) -> PerRow:
    if given is not None:
        return given
    level = problem.bits and quantisers.design(problem.quantiser, problem.bits).distortion
    return jnp.full(f.shape[:2], level or 0, f.real.dtype)


def _whitening(f: Effective, distortion: PerRow, floor: Array | float) -> Float[Array, "rrh dim 1"]:
    return jax.lax.rsqrt(floor + distortion[..., None] * (energy(f) + floor))
