"""Which radio heads serve which users."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from cranjax.settings import InputError


def user_centric_clusters(
    gain: Float[ArrayLike, "*batch rrh user"], size: int
) -> Int[Array, "*batch user member"]:
    """Each user's `size` radio heads of largest gain, strongest first."""
    gain = jnp.asarray(gain)
    if not 1 <= size <= gain.shape[-2]:
        raise InputError(f"clusters of {size}, but there are {gain.shape[-2]} radio heads")
    return jax.lax.top_k(gain.mT, size)[1]
