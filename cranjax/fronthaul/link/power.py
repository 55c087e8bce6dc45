"""Users' powers, as fractions of the equal power that `snr` stands for."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from cranjax.numerics.linalg import matmul

BALANCING_STEPS = 8


def fractional_power_control(
    gain: Float[Array, "rrh user"], alpha: Array | float
) -> Float[Array, " user"]:
    """Uplink: a user that is stronger than the median backs off by `alpha` of its excess in dB."""
    total = gain.sum(0)
    median = jnp.nanmedian(jnp.where(total > 0, total, jnp.nan))
    return jnp.where(total > median, median / total, 1) ** alpha


def within_rrh_limit(
    usage: Float[Array, "user rrh"], limit: Array | float
) -> Float[Array, " user"]:
    """Downlink: powers of at most 1 that keep each radio head's `powers @ usage` within `limit`.

    Each beam first backs off by the overload of the radio heads that it leans on. A last, common
    factor makes the limit exact.
    """

    def overload(powers: Array) -> Array:
        return jnp.maximum(matmul(powers[None], usage)[0] / limit, 1)

    def back_off(_: Array, powers: Array) -> Array:
        share = usage / jnp.maximum(usage.sum(1, keepdims=True), 0.5)
        return powers / (1 + (share * (overload(powers) - 1)[None]).sum(1))

    powers = jnp.full(len(usage), jnp.minimum(1.0, limit * usage.shape[1]), usage.dtype)
    powers = jax.lax.fori_loop(0, BALANCING_STEPS, back_off, powers)
    return powers / overload(powers).max()
