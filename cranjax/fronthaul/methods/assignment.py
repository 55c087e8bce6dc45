"""Shares the users out among the radio heads' dimensions, from the large-scale gains alone.

If each radio head takes its own K strongest users, an irregular network serves some users many
times and others never. Every node knows the gains, so all can work out the same assignment.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

REPEAT_PENALTY = 10.0  # in nepers of gain, for each radio head that already serves a user


def assign_users(gain: Float[Array, "rrh user"], dims: int) -> Bool[Array, "rrh user"]:
    """Up to `dims` users for each radio head, matched greedily. `gain` includes the array's.

    A link counts for more when its user and its radio head have few other good ones.
    """
    others = jnp.log1p(gain.sum(0, keepdims=True)) + jnp.log1p(gain.sum(1, keepdims=True))
    merit = jnp.where(gain > 0, jnp.log1p(gain) - others / 2, -jnp.inf)
    rrh, user = jnp.indices(gain.shape, sparse=True)

    def take_best(state: tuple[Array, Array]) -> tuple[Array, Array]:
        """A link that is best for both its ends would be taken anyway, so all such go at once."""
        taken, _ = state
        closed = taken | (taken.sum(1, keepdims=True) >= dims)
        offers = jnp.where(closed, -jnp.inf, merit - REPEAT_PENALTY * taken.sum(0)[None])
        best = (
            (offers.argmax(0)[None] == rrh)
            & (offers.argmax(1)[:, None] == user)
            & (offers > -jnp.inf)
        )
        return taken | best, best.any()

    start = (jnp.zeros(gain.shape, bool), jnp.array(True))
    return jax.lax.while_loop(lambda state: state[1], take_best, start)[0]


def priorities(gain: Float[Array, "*rrh user"], assigned: Bool[Array, "*rrh user"]) -> Array:
    """An order of the users at a radio head: its assigned ones, and then the rest, by gain."""
    return jnp.where(assigned, gain, -1 / gain)
