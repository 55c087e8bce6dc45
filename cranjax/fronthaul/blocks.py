"""From channels to what methods and the scorer need: clusters, estimates and power control."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, Int, PRNGKeyArray, UInt32

from cranjax.core.source import Channels, Estimated, Keys
from cranjax.fronthaul.channels.estimation import mmse_estimate
from cranjax.fronthaul.clusters import user_centric_clusters
from cranjax.fronthaul.link.power import fractional_power_control


class Blocks(NamedTuple):
    """Channels at unit transmit and noise power.

    Methods see `estimate`, and `gain` likewise, over `floor`: estimation error then looks to them
    like unit noise, and they need no model of it.
    """

    h: Inexact[Array, "*block rrh antenna user"]
    gain: Float[Array, "*block rrh user"]
    clusters: Int[Array, "*block user member"]
    seed: UInt32[Array, "*block"]  # of the scorer's own randomness
    key: UInt32[Array, "*block 2"]  # the data of the methods' key
    floor: Float[Array, "*block rrh 1 1"]  # noise plus estimation error
    powers: Float[Array, "*block 1 1 user"]  # of the users, which `h` includes
    estimate: Inexact[Array, "*block rrh antenna user"] | None = None  # None for perfect CSI

    @property
    def seen(self) -> Inexact[Array, "*block rrh antenna user"]:
        return self.h if self.estimate is None else self.estimate


@functools.partial(jax.jit, static_argnames=("cluster_size", "pilots", "beams_from"))
def prepare(
    keys: Keys,
    channels: Channels | Estimated,
    power_control: Any,
    pilot_snr: Any,
    cluster_size: int,
    pilots: int | None,
    beams_from: str,
) -> Blocks:
    """`channels` are in units of the noise. Power control and the pilot SNR may be None."""

    def one(key: PRNGKeyArray, h: Array, gain: Array, estimate: Any = None) -> Blocks:
        pilot_key, scorer_key, method_key = jax.random.split(key, 3)
        clusters, powers = user_centric_clusters(gain, cluster_size), jnp.ones_like(gain[:1])
        if power_control is not None:
            powers = fractional_power_control(gain, power_control)[None]
        floor = jnp.ones_like(gain[:, :1])
        if pilot_snr is not None:  # pilots are sent at full power
            estimate, error = mmse_estimate(pilot_key, h, gain, pilot_snr, pilots)
            floor += (error * powers).sum(1, keepdims=True) * float(beams_from == "estimate")
        if estimate is not None:
            estimate *= jnp.sqrt(powers / floor)[:, None]
        seeds = jax.random.bits(scorer_key, dtype=jnp.uint32), jax.random.key_data(method_key)
        return Blocks(
            h * jnp.sqrt(powers)[None],
            gain * powers / floor,
            clusters,
            *seeds,
            floor[..., None],
            powers[None],
            estimate,
        )

    return jax.vmap(one)(keys, *channels)
