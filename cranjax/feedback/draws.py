"""A batch of draws as the users see it, and how strong those users are."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from cranjax.channels.source import Channels
from cranjax.feedback.bits import decibels
from cranjax.feedback.scheme import User
from cranjax.numerics.linalg import abs2


def prepare(keys: PRNGKeyArray, channels: Channels, scenario: Any) -> User:
    """Every user's view, with the axes [draw, cell, user], of channels in units of the noise."""
    return _views(keys, channels.h)


@jax.jit
def _views(keys: PRNGKeyArray, h: Array) -> User:
    cells, users = h.shape[1:3]
    return User(
        links=h.astype(jnp.result_type(h, jnp.complex64)),
        serving=jnp.broadcast_to(jnp.eye(cells, dtype=bool)[None, :, None], h.shape[:4]),
        seed=jax.vmap(lambda key: jax.random.key_data(jax.random.split(key, (cells, users))))(keys),
    )


@jax.jit
def alone_db(users: User) -> Float[Array, "*batch"]:
    """The SINR that each user expects if its station serves it alone."""
    return decibels(abs2(users.channel()).sum((-2, -1)))


def median_db(levels_db: Sequence[np.ndarray]) -> int:
    """The median of batches of `alone_db` over unblocked users. Level scales follow it."""
    levels = np.concatenate(levels_db, axis=None)
    heard = levels[levels > -99]
    return round(np.median(heard)) if heard.size else 0
