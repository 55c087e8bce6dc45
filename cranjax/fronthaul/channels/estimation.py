"""MMSE channel estimates from pilots that users may share."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, PRNGKeyArray

from cranjax.core.source import gaussian


def mmse_estimate(
    key: PRNGKeyArray,
    h: Inexact[Array, "rrh antenna user"],
    gain: Float[Array, "rrh user"],
    pilot_snr: float | Array,
    pilots: int | None = None,
) -> tuple[Inexact[Array, "rrh antenna user"], Float[Array, "rrh user"]]:
    """The estimate of `h`, and its error variance per antenna.

    User n sends pilot n mod `pilots`. A radio head receives the sum of the channels on each pilot,
    in noise of variance 1 / `pilot_snr`. The estimator takes antennas to be uncorrelated.
    """
    users = h.shape[-1]
    pilots = min(pilots or users, users)
    pilot = jnp.arange(users) % pilots

    def on_each_pilot(x: Array) -> Array:
        return jnp.zeros((*x.shape[:-1], pilots), x.dtype).at[..., pilot].add(x)

    noise = gaussian(key, (*h.shape[:-1], pilots), h.dtype) / pilot_snr**0.5
    received = (on_each_pilot(h) + noise)[..., pilot]
    others = jnp.maximum(on_each_pilot(gain)[..., pilot] - gain, 0) + 1 / pilot_snr
    share = gain / (gain + others)
    return share[:, None] * received, share * others
