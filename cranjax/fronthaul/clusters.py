"""Which radio heads serve which users."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from cranjax.settings import InputError


def user_centric_clusters(
    gain: Float[ArrayLike, "*batch rrh user"], size: int
) -> Int[Array, "*batch user member"]:
    """Each user's `size` radio heads of largest gain, strongest first."""
    gain = jnp.asarray(gain)
    if not 1 <= size <= gain.shape[-2]:
        raise InputError(f"clusters of {size}, but there are {gain.shape[-2]} radio heads")
    return jax.lax.top_k(gain.mT, size)[1]


def membership(clusters: Int[Array, "user member"], rrhs: int) -> Bool[Array, "user rrh"]:
    return (clusters[:, :, None] == jnp.arange(rrhs, dtype=clusters.dtype)).any(1)
