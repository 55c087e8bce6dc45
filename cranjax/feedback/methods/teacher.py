"""A plain scalar quantiser, which an encoder may learn to copy before it is trained on the rate.

From a random start, gradients through a sign only find codes in which each bit is one cut through
the space of channels, and those are too coarse for nulls. This code has several bits for the
magnitude and the phase of each of the first few entries. It is a Gray code, so an encoder that
misjudges a boundary is only one step out.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from cranjax.feedback.methods.autoencoder import Features, from_features
from cranjax.numerics.linalg import abs2

LEVEL_BITS = 3
BITS_PER_ENTRY = 7


def described_entries(bits: int, entries: int) -> int:
    """How many of the channel's entries the code describes. The first is its reference."""
    return min(1 + max(round((bits - LEVEL_BITS) / BITS_PER_ENTRY), 1), entries)


def teacher_outputs(features: Features, bits: int) -> Float[Array, "*batch bit"]:
    """Smooth functions of the features, whose signs are the code's bits."""
    direction, level = from_features(features)
    count = described_entries(bits, direction.shape[-1])
    power = abs2(direction[..., :count]) + 1e-12
    level += jnp.log10(power.mean(-1) * direction.shape[-1])
    before = jnp.cumsum(power, -1)[..., :-1] / jnp.broadcast_to(
        np.arange(1, count), power[..., 1:].shape
    )
    # Each quantity is spread over (0, 1), to be cut into equal steps.
    places = jnp.concatenate(
        [
            jax.scipy.stats.norm.cdf((level[..., None] - 0.8) / 1.2),
            jax.nn.sigmoid(0.7 * jnp.log(power[..., 1:] / before)),
            jnp.angle(direction[..., 1:count]) / (2 * jnp.pi) + 0.5,
        ],
        axis=-1,
    )
    per_entry = (bits - LEVEL_BITS + np.arange(count - 1)[::-1]) // (count - 1)
    magnitude = (per_entry - 1) // 2
    widths = [LEVEL_BITS, *magnitude, *(per_entry - magnitude)]
    waves = [
        places[..., i] * 2.0**depth for i, width in enumerate(widths) for depth in range(width)
    ]
    return jnp.cos(jnp.pi * jnp.stack(waves, -1))
