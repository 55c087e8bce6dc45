"""Which radio heads serve which users."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from cranjax.errors import InputError
from cranjax.numerics.precision import is_concrete

Clusters = Int[Array, "user member"] | Bool[Array, "user rrh"]


def user_centric_clusters(
    gain: Float[ArrayLike, "*batch rrh user"], size: int
) -> Int[Array, "*batch user member"]:
    """Each user's `size` radio heads of largest gain, strongest first."""
    gain = jnp.asarray(gain)
    if not 1 <= size <= gain.shape[-2]:
        raise InputError(f"clusters of {size}, but there are {gain.shape[-2]} radio heads")
    return jax.lax.top_k(gain.mT, size)[1]


def pilot_clusters(
    gain: Float[Array, "rrh user"], pilot: Int[Array, " user"]
) -> Bool[Array, "user rrh"]:
    """A user's strongest radio head, and each that hears it best of all those on its pilot."""
    rrh, user = jnp.indices(gain.shape, sparse=True)
    sharing = (pilot[:, None] == pilot[None])[None]
    best = jnp.where(sharing, gain[:, None], -1).argmax(2)
    return ((best == user) | (gain.argmax(0)[None] == rrh)).T


def membership(clusters: Clusters, rrhs: int) -> Bool[Array, "user rrh"]:
    if clusters.dtype == bool:
        return clusters
    return (clusters[:, :, None] == jnp.arange(rrhs, dtype=clusters.dtype)[None, None]).any(1)


def as_members(f: Any, clusters: Any) -> tuple[Any, Any]:
    """A user's F and clusters, which may be a boolean mask [user, rrh], as the kernels take them.

    Small clusters of unequal size are filled up with radio heads that hear nothing.
    """
    shape, xp = np.shape(f), np if is_concrete(clusters) else jnp
    clusters = xp.asarray(clusters)
    masked = clusters.dtype == bool
    fits = len(shape) >= 3 and clusters.ndim >= 2 and clusters.shape[-2] == shape[-1]
    if not fits or not (shape[-3] if masked else 1) <= clusters.shape[-1] <= shape[-3]:
        raise InputError(
            f"f has shape {shape} and clusters {clusters.shape}, but they must be "
            "[..., rrh, dim, user], and [..., user, cluster size] or a boolean [..., user, rrh]"
        )
    if not masked:
        if clusters.dtype.kind not in "iu" or (xp is np and not _are_distinct(clusters, shape[-3])):
            raise InputError(
                f"clusters must be whole numbers from 0 to {shape[-3] - 1}, with no radio head "
                "twice for one user; count from 0, or give a mask [user, rrh] as booleans"
            )
        return f, clusters.astype(np.int32)
    rrhs, sizes = shape[-3], clusters.sum(-1, keepdims=True)
    if xp is jnp or sizes.max() * shape[-2] > shape[-1]:
        return f, clusters
    least, most = sizes.min(), max(sizes.max(), 1)
    place = xp.broadcast_to(xp.arange(most), (*sizes.shape[:-1], most))
    members = xp.where(
        place < sizes, xp.argsort(~clusters, stable=True)[..., :most], rrhs + place - sizes
    )
    padding = [(0, 0)] * (len(shape) - 3) + [(0, most - least), (0, 0), (0, 0)]
    return (np if is_concrete(f) else jnp).pad(f, padding), members.astype(np.int32)


def _are_distinct(clusters: Int[np.ndarray, "*batch user member"], rrhs: int) -> bool:
    ordered = np.sort(clusters)
    return bool(
        ordered.min(initial=0) >= 0 and ordered.max(initial=0) < rrhs and np.diff(ordered).all()
    )
