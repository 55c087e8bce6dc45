"""How an effective channel becomes rates. Every rate in cranjax's C-RAN is assembled here."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact

from cranjax.core.options import linear
from cranjax.fronthaul.kernels.beams import mmse_beams
from cranjax.fronthaul.kernels.sinr import (
    Clusters,
    Effective,
    PerUser,
    downlink_sinr,
    sinr,
    uplink_sinr,
)
from cranjax.fronthaul.link import quantisers
from cranjax.fronthaul.link.power import within_rrh_limit
from cranjax.fronthaul.link.utilities import FAIRNESS, Utility
from cranjax.fronthaul.scenario import Scenario
from cranjax.numerics.linalg import abs2, energy, inverse_root, matmul

PerRow = Float[Array, "rrh dim"]


class Transceiver(NamedTuple):
    """How the central processor receives or transmits."""

    weights: Inexact[Array, "user row"]  # unit-norm beams; row n is c_n^H
    gains: Inexact[Array, "user user"]  # c_n^H f_i on `known`
    known: Inexact[Array, "row user"]  # the F that it was made from
    powers: PerUser
    distortion: Float[Array, " row"]  # quantisation noise over each dimension's signal power

    def signal_powers(self) -> Float[Array, " row"]:
        """Downlink: the power of each dimension before it is quantised."""
        return (self.powers[:, None] * abs2(self.weights)).sum(0)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Link:
    """A direction, a quantiser, a power limit and a utility. Its numbers are traced.

    Its functions take one draw's F [rrh, dim, user] at unit transmit and noise power, as methods
    see it, and clusters [user, member].
    """

    direction: str = dataclasses.field(metadata={"static": True})
    gap: Any = 1.0
    quantiser: quantisers.Quantiser | None = None
    rrh_limit: Any = None  # in units of one user's share of the downlink power
    utility: Utility = Utility()

    @classmethod
    def of(cls, scenario: Scenario) -> "Link":
        limit, weights = scenario.rrh_power_dbm, scenario.user_weights
        return cls(
            scenario.link,
            scenario.gap,
            quantisers.named(scenario.quantiser, scenario.bits) if scenario.bits else None,
            None if limit is None else linear(limit - scenario.user_power_dbm),
            Utility(
                FAIRNESS[scenario.objective], np.array(weights, np.float32) if weights else None
            ),
        )

    def rates(self, f: Effective, clusters: Clusters, distortion: PerRow | None = None) -> PerUser:
        """log2(1 + SINR / gap) of (31) or (34), when the central processor knows `f`.

        `distortion` replaces the quantiser's, for an unequal allocation of bits.
        """
        if self.direction == "uplink":
            f = f * _whitening(f, self._distortion(f, distortion), 1.0) if self.quantiser else f
            return self.efficiency(uplink_sinr(f, clusters))
        if self.quantiser is None and self.rrh_limit is None:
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
        return jnp.log1p(sinr / self.gap) / math.log(2)

    def transceiver(
        self,
        known: Effective,
        clusters: Clusters,
        distortion: PerRow | None = None,
        floor: Float[Array, "rrh 1 1"] | float = 1.0,
    ) -> Transceiver:
        """MMSE beams that allow for quantisation noise, and powers that meet every limit.

        `floor` is the noise plus the estimation error that each radio head's rows are taken to
        hold. By duality, one scaling of the rows accounts for both on either link.
        """
        rrhs, dims, users = known.shape
        distortion, downlink = self._distortion(known, distortion), self.direction == "downlink"
        ignored = downlink and self.quantiser is not None and not self.quantiser.in_precoders
        scale = _whitening(known, 0 * distortion if ignored else distortion, floor)
        beams = mmse_beams(known * scale, clusters)
        weights = beams.weights * scale.reshape(1, -1)
        unit = inverse_root(energy(weights))
        weights, powers = weights * unit, jnp.ones(users, unit.dtype)
        if downlink:
            usage = abs2(weights) * (1 + distortion.reshape(1, -1))
            powers = 1 / jnp.maximum(usage.sum(1), 1)  # a beam's power includes its own noise
            if self.rrh_limit is not None:
                usage = powers[:, None] * usage.reshape(users, rrhs, dims).sum(-1)
                powers *= within_rrh_limit(usage, self.rrh_limit)
        return Transceiver(
            weights, beams.gains * unit, known.reshape(-1, users), powers, distortion.ravel()
        )

    def rates_of(self, beams: Transceiver, truth: Effective | None = None) -> PerUser:
        """The rates of these beams on the true channel, or on the one that they were made from."""
        f, gains = beams.known, beams.gains
        if truth is not None:  # only the error is multiplied out, since the nulls are more exact
            f = truth.reshape(f.shape)
            gains += matmul(beams.weights, f - beams.known)
        if self.direction == "uplink":
            noise = abs2(beams.weights) * (1 + beams.distortion * (abs2(f).sum(1) + 1))[None]
            return self.efficiency(sinr(abs2(gains), jnp.maximum(noise.sum(1), 1)))
        noise = 1 + ((beams.distortion * beams.signal_powers())[:, None] * abs2(f)).sum(0)
        return self.efficiency(sinr((beams.powers[:, None] * abs2(gains)).T, noise))

    def back_off(self, beams: Transceiver, w: Inexact[Array, "rrh dim antenna"]) -> Array:
        """Downlink: the amplitude, at most 1, at which any rows `w` radiate within every limit."""
        (rrhs, dims, _), users = w.shape, len(beams.powers)
        precoders = beams.weights.reshape(users, rrhs, dims).swapaxes(0, 1)
        signal = (abs2(matmul(precoders, w)).sum(2) * beams.powers[None]).sum(1)
        noise = (beams.distortion * beams.signal_powers()).reshape(rrhs, dims) * abs2(w).sum(2)
        radiated = signal + noise.sum(1)
        worst = 0 if self.rrh_limit is None else radiated.max() / self.rrh_limit
        return jax.lax.rsqrt(jnp.maximum(jnp.maximum(radiated.sum() / users, worst), 1))

    def _distortion(self, f: Effective, given: PerRow | None) -> PerRow:
        level = self.quantiser.distortion if self.quantiser else 0
        return jnp.full(f.shape[:2], level, f.real.dtype) if given is None else given


def _whitening(f: Effective, distortion: PerRow, floor: Array | float) -> Float[Array, "rrh dim 1"]:
    return jax.lax.rsqrt(floor + distortion[..., None] * (energy(f) + floor))
