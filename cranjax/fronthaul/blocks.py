"""From channels to what methods and the scorer need: clusters, estimates and power control."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, PRNGKeyArray, UInt32

from cranjax.core.programs import program
from cranjax.core.source import Keys
from cranjax.fronthaul.channels.estimation import assign_pilots, mmse_estimate
from cranjax.fronthaul.channels.fading import correlation
from cranjax.fronthaul.clusters import pilot_clusters, user_centric_clusters
from cranjax.fronthaul.link.power import fractional_power_control
from cranjax.numerics import lapack
from cranjax.numerics.linalg import adjoint, matmul


class Whitening(NamedTuple):
    """A Hermitian filter that makes noise plus estimation error white, and its inverse."""

    filter: Inexact[Array, "*block rrh antenna antenna"]
    inverse: Inexact[Array, "*block rrh antenna antenna"]


class Blocks(NamedTuple):
    """Channels at unit transmit and noise power, after any `whitening`.

    Methods see `estimate`, and `gain` likewise, over `floor`: estimation error then looks to them
    like unit noise, and they need no model of it.
    """

    h: Inexact[Array, "*block rrh antenna user"]
    gain: Float[Array, "*block rrh user"]
    clusters: Array  # [*block, user, member], or a mask [*block, user, rrh] for unequal sizes
    seed: UInt32[Array, "*block"]  # of the scorer's own randomness
    key: UInt32[Array, "*block 2"]  # the data of the methods' key
    floor: Float[Array, "*block rrh 1 1"]  # noise plus estimation error
    powers: Float[Array, "*block 1 1 user"]  # of the users, which `h` includes
    estimate: Inexact[Array, "*block rrh antenna user"] | None = None  # None for perfect CSI
    whitening: Whitening | None = None  # where the error differs between directions
    angles: Any = None  # those of a scenario's own directional channels

    @property
    def seen(self) -> Inexact[Array, "*block rrh antenna user"]:
        return self.h if self.estimate is None else self.estimate

    def at_antennas(self, w: Array) -> Array:
        """The rows that a method's `w` amounts to, with the whitening."""
        return w if self.whitening is None else matmul(w, self.whitening.filter)

    def after_whitening(self, w: Array) -> Array:
        return w if self.whitening is None else matmul(w, self.whitening.inverse)


class Rules(NamedTuple):
    """The settings that shape the blocks."""

    cluster_size: int | None  # or else clusters follow the pilots
    pilots: int
    pilot_assignment: str
    allow_for_error: bool
    propagation: Any  # the `Propagation` that gives angles their correlation, if there are any

    def estimator(self, gain: Array, angles: Any, pilot_snr: Any) -> Any:
        """A function of (key, h) for one drop."""
        lags = None if angles is None else correlation(angles, self.propagation)
        known = gain, lags, assign_pilots(gain, self.pilots, self.pilot_assignment), self.pilots
        return lambda key, h: mmse_estimate(key, h, *known, pilot_snr)

    def clusters(self, gain: Array) -> Array:
        if self.cluster_size:
            return user_centric_clusters(gain, self.cluster_size)
        return pilot_clusters(gain, assign_pilots(gain, self.pilots, self.pilot_assignment))


@program("rules")
def prepare(keys: Keys, channels: Any, power_control: Any, pilot_snr: Any, rules: Rules) -> Blocks:
    """`channels` are in units of the noise. Power control and the pilot SNR may be None.

    There is a gain for each drop, and one or more consecutive blocks share it.
    """

    def one(key: PRNGKeyArray, h: Array, estimate: Any, gain: Array, angles: Any) -> Blocks:
        pilot_key, scorer_key, method_key = jax.random.split(key, 3)
        angles = None if angles is None else angles.astype(gain.dtype)
        powers, floor, whitening = jnp.ones_like(gain[:1]), jnp.ones_like(gain[:, :1]), None
        if power_control is not None:
            powers = fractional_power_control(gain, power_control)[None]
        if pilot_snr is not None:  # pilots are sent at full power
            estimate, error = rules.estimator(gain, angles, pilot_snr)(pilot_key, h)
            if rules.allow_for_error:
                floor, whitening = _noise((error * powers[..., None, None]).sum(1))
        if whitening:
            h, estimate = matmul(whitening.filter, h), matmul(whitening.filter, estimate)
        if estimate is not None:
            estimate *= jnp.sqrt(powers / floor)[:, None]
        seed, data = jax.random.bits(scorer_key, dtype=jnp.uint32), jax.random.key_data(method_key)
        links = h * jnp.sqrt(powers)[None], gain * powers / floor, rules.clusters(gain)
        known = estimate, whitening, angles
        return Blocks._make((*links, seed, data, floor[..., None], powers[None], *known))

    drops, own = len(channels.gain), (keys, channels.h, getattr(channels, "estimate", None))
    own = jax.tree.map(lambda x: x.reshape(drops, -1, *x.shape[1:]), own)
    each: Any = jax.vmap(jax.vmap(one, (0, 0, 0, None, None)))
    blocks = each(*own, channels.gain, getattr(channels, "angles", None))
    return jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), blocks)


def _noise(error: Inexact[Array, "rrh n n"]) -> tuple[Float[Array, "rrh 1"], Whitening | None]:
    """Unit noise plus this error, as a power and a filter."""
    if error.shape[-1] == 1:
        return 1 + error[:, 0].real, None
    values, vectors = lapack.eigh((error + adjoint(error)) / 2)
    powers = 1 + jnp.maximum(values, 0)
    floor = powers.mean(1, keepdims=True)
    roots = (vectors * (powers / floor)[:, None] ** exponent for exponent in (-0.5, 0.5))
    return floor, Whitening(*(matmul(root, adjoint(vectors)) for root in roots))
