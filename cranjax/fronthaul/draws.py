"""From channels to what methods and the scorer need: clusters, estimates and power control."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, Int, PRNGKeyArray

from cranjax.channels.estimation import mmse_estimate
from cranjax.channels.source import Channels
from cranjax.core import driver
from cranjax.core.method import Method
from cranjax.core.stopwatch import Stopwatch
from cranjax.fronthaul.clusters import user_centric_clusters
from cranjax.fronthaul.power import fractional_power_control
from cranjax.settings.fronthaul import Scenario, linear


class Central(NamedTuple):
    """What the central processor knows before any message arrives."""

    gain: Float[Array, "rrh user"]
    clusters: Int[Array, "user member"]


class Draws(NamedTuple):
    """Draws at unit transmit and noise power.

    Methods see `estimate`, and `gain` likewise, over `floor`: estimation error then looks to them
    like unit noise, and they need no model of it.
    """

    h: Inexact[Array, "*draw rrh antenna user"]
    gain: Float[Array, "*draw rrh user"]
    clusters: Int[Array, "*draw user member"]
    seed: Int[Array, "*draw"]  # of the scorer's own randomness
    estimate: Inexact[Array, "*draw rrh antenna user"] | None = None  # None for perfect CSI
    floor: Float[Array, "*draw rrh"] | None = None  # noise plus estimation error

    @property
    def seen(self) -> Inexact[Array, "*draw rrh antenna user"]:
        return self.h if self.estimate is None else self.estimate


@functools.partial(jax.jit, static_argnames="scenario")
def prepare(keys: PRNGKeyArray, channels: Channels, scenario: Scenario) -> Draws:
    """`channels` are in units of the noise, and `keys` give each draw's pilot noise."""

    def one(key: PRNGKeyArray, h: Array, gain: Array) -> Draws:
        pilot_key, scorer_key = jax.random.split(key)
        clusters = user_centric_clusters(gain, scenario.cluster_size)
        seed = jax.random.bits(scorer_key, dtype=jnp.uint32)
        powers = jnp.ones(h.shape[-1], gain.dtype)
        if scenario.power_control:
            powers = fractional_power_control(gain, scenario.power_control)
        draw = Draws(h * jnp.sqrt(powers), gain * powers, clusters, seed)
        if scenario.pilot_snr_db is None:
            return draw
        pilot_snr = linear(scenario.pilot_snr_db)  # pilots are sent at full power
        estimate, error = mmse_estimate(pilot_key, h, gain, pilot_snr, scenario.pilots)
        floor = 1 + (error * powers).sum(1, keepdims=True) * (scenario.beams_from == "estimate")
        estimate = estimate * jnp.sqrt(powers / floor)[:, None]
        return draw._replace(gain=draw.gain / floor, estimate=estimate, floor=floor[:, 0])

    return jax.vmap(one)(keys, *channels)


def run(
    method: Method,
    draws: Draws,
    precision: driver.Precision | None = None,
    stopwatch: Stopwatch | None = None,
) -> driver.Trace:
    """Runs `method` on what the network knows of `draws`."""
    central = Central(draws.gain, draws.clusters)
    return driver.run(method, draws.seen, draws.gain, central, precision, stopwatch)
