"""How an effective channel becomes rates. Every rate in cranjax's C-RAN is assembled here."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact

from cranjax.core.options import linear
from cranjax.fronthaul.clusters import Clusters
from cranjax.fronthaul.kernels.beams import mmse_beams
from cranjax.fronthaul.kernels.sinr import PerUser, downlink_sinr, sinr, uplink_sinr
from cranjax.fronthaul.link import quantisers
from cranjax.fronthaul.link.power import within_rrh_limit
from cranjax.fronthaul.link.shortlist import Shortlist
from cranjax.fronthaul.link.utilities import FAIRNESS, Utility
from cranjax.fronthaul.scenario import Scenario
from cranjax.numerics.linalg import abs2, energy, inverse_root, matmul

Effective = Inexact[Array, "rrh dim column"]  # the users, and any of a shortlist's extra columns
PerRow = Float[Array, "rrh dim"]


class Transceiver(NamedTuple):
    """How the central processor receives or transmits."""

    weights: Inexact[Array, "user row"]  # unit-norm beams; row n is c_n^H
    gains: Inexact[Array, "user user"]  # c_n^H f_i on `known`
    known: Inexact[Array, "row user"]  # the F that it was made from
    powers: PerUser
    distortion: Float[Array, " row"]  # quantisation noise over each dimension's signal power
    row_norms: Float[Array, " row"]  # squared, of the rows at the antennas
    unlisted: Float[Array, " row"]  # the power of users that `known` leaves out

    def signal_powers(self) -> Float[Array, " row"]:
        """Downlink: the power of each dimension before it is quantised."""
        return (self.powers[:, None] * abs2(self.weights)).sum(0)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Link:
    """A direction, a quantiser, a power limit and a utility. Its numbers are traced.

    Its functions take one draw's F [rrh, dim, user] at unit transmit and noise power, as methods
    see it, and clusters [user, member] or their mask. F may have a `Shortlist`'s extra columns.
    """

    direction: str = dataclasses.field(metadata={"static": True})
    gap: Any = 1.0
    quantiser: quantisers.Quantiser | None = None
    rrh_limit: Any = None  # in units of one user's share of the downlink power
    utility: Utility = Utility()
    pre_log: Any = 1.0
    shortlist: Shortlist = Shortlist()

    @classmethod
    def of(cls, scenario: Scenario, users: int | None = None) -> "Link":
        """`users` is the channels' number, if it is not the scenario's."""
        users = users or scenario.user_count
        limit, weights = scenario.rrh_power_dbm, scenario.user_weights
        return cls(
            scenario.link,
            scenario.gap,
            quantisers.named(scenario.quantiser, scenario.bits) if scenario.bits else None,
            None if limit is None else linear(limit - scenario.user_power_dbm),
            Utility(
                FAIRNESS[scenario.objective], np.array(weights, np.float32) if weights else None
            ),
            scenario.pre_log(users),
            Shortlist.of(scenario.reported_users, users),
        )

    def rates(self, f: Effective, clusters: Clusters, distortion: PerRow | None = None) -> PerUser:
        """log2(1 + SINR / gap) of (31) or (34), when the central processor knows `f`.

        `distortion` replaces the quantiser's, for an unequal allocation of bits.
        """
        users = len(clusters)
        exact = self.quantiser is None and f.shape[-1] == users
        if self.direction == "uplink":
            f = f if exact else f * _whitening(f, users, self._distortion(f, distortion), 1.0)
            return self.efficiency(uplink_sinr(f[..., :users], clusters))
        if exact and self.rrh_limit is None:
            return self.efficiency(downlink_sinr(f, clusters))
        return self.rates_of(self.transceiver(f, clusters, distortion))

    def objective(self, f: Effective, clusters: Clusters) -> Float[Array, ""]:
        """What the optimising methods maximise."""
        return self.utility(self.rates(f, clusters))

    def ascent(self, f: Effective, clusters: Clusters) -> Effective:
        """The objective's steepest ascent in F, which is the conjugate of JAX's gradient."""
        return jax.grad(self.objective)(f, clusters).conj()

    def efficiency(self, sinr: PerUser) -> PerUser:
        """In bit/s/Hz, with no factor of 1/2 in the real field."""
        return jnp.log1p(sinr / self.gap) * (self.pre_log / math.log(2))

    def transceiver(
        self,
        known: Effective,
        clusters: Clusters,
        distortion: PerRow | None = None,
        floor: Float[Array, "rrh 1 1"] | float = 1.0,
        rows: Inexact[Array, "rrh dim antenna"] | None = None,
    ) -> Transceiver:
        """MMSE beams that allow for quantisation noise, and powers that meet every limit.

        `floor` is the noise plus the estimation error that each radio head's rows are taken to
        hold. By duality, one scaling of the rows accounts for both on either link. `rows` are
        those at the antennas, if a whitening leaves them other than orthonormal.
        """
        (rrhs, dims, _), users = known.shape, len(clusters)
        distortion, downlink = self._distortion(known, distortion), self.direction == "downlink"
        ignored = downlink and self.quantiser is not None and not self.quantiser.in_precoders
        scale = _whitening(known, users, 0 * distortion if ignored else distortion, floor)
        known, unlisted = known[..., :users], energy(known[..., users:]).ravel()
        beams = mmse_beams(known * scale, clusters)
        weights = beams.weights * scale.reshape(1, -1)
        norms = jnp.ones_like(distortion) if rows is None else energy(rows)[..., 0]
        usage = _at_each_rrh(weights.reshape(users, rrhs, dims), rows)
        unit = inverse_root(usage.sum(1, keepdims=True))
        weights, powers = weights * unit, jnp.ones(users, unit.dtype)
        if downlink:
            noise = abs2(weights).reshape(users, rrhs, dims) * (distortion * norms)[None]
            usage = usage * unit**2 + noise.sum(-1)
            powers = 1 / jnp.maximum(usage.sum(1), 1)  # a beam's power includes its own noise
            if self.rrh_limit is not None:
                powers *= within_rrh_limit(powers[:, None] * usage, self.rrh_limit)
        gains, known = beams.gains * unit, known.reshape(-1, users)
        return Transceiver(
            weights, gains, known, powers, distortion.ravel(), norms.ravel(), unlisted
        )

    def rates_of(
        self, beams: Transceiver, truth: Inexact[Array, "rrh dim user"] | None = None
    ) -> PerUser:
        """The rates of these beams on the true channel, or on the one that they were made from."""
        f, gains, unlisted = beams.known, beams.gains, beams.unlisted
        if truth is not None:  # only the error is multiplied out, since the nulls are more exact
            f, unlisted = truth.reshape(f.shape), 0 * unlisted
            gains += matmul(beams.weights, f - beams.known)
        if self.direction == "uplink":
            noise = unlisted + beams.distortion * (abs2(f).sum(1) + unlisted + beams.row_norms)
            return self.efficiency(
                sinr(abs2(gains), 1 + (abs2(beams.weights) * noise[None]).sum(1))
            )
        sent = beams.signal_powers()
        noise = 1 + ((beams.distortion * sent)[:, None] * abs2(f)).sum(0)
        noise += (unlisted * sent).sum() / len(gains)  # as if it fell on all users alike
        return self.efficiency(sinr((beams.powers[:, None] * abs2(gains)).T, noise))

    def back_off(self, beams: Transceiver, w: Inexact[Array, "rrh dim antenna"]) -> Array:
        """Downlink: the amplitude, at most 1, at which any rows `w` radiate within every limit."""
        (rrhs, dims, _), users = w.shape, len(beams.powers)
        usage = _at_each_rrh(beams.weights.reshape(users, rrhs, dims), w)
        signal = (usage * beams.powers[:, None]).sum(0)
        noise = (beams.distortion * beams.signal_powers()).reshape(rrhs, dims) * abs2(w).sum(2)
        radiated = signal + noise.sum(1)
        worst = 0 if self.rrh_limit is None else radiated.max() / self.rrh_limit
        return jax.lax.rsqrt(jnp.maximum(jnp.maximum(radiated.sum() / users, worst), 1))

    def _distortion(self, f: Effective, given: PerRow | None) -> PerRow:
        level = self.quantiser.distortion if self.quantiser else 0
        return jnp.full(f.shape[:2], level, f.real.dtype) if given is None else given


def _whitening(
    f: Effective, users: int, distortion: PerRow, floor: Array | float
) -> Float[Array, "rrh dim 1"]:
    unlisted = energy(f[..., users:]) if f.shape[-1] > users else 0
    return jax.lax.rsqrt(floor + unlisted + distortion[..., None] * (energy(f) + floor))


def _at_each_rrh(
    weights: Inexact[Array, "user rrh dim"], rows: Array | None
) -> Float[Array, "user rrh"]:
    """The squared norm of each beam at each radio head's antennas."""
    weights = weights if rows is None else matmul(weights.swapaxes(0, 1), rows).swapaxes(0, 1)
    return abs2(weights).sum(-1)
