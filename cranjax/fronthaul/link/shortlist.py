"""Messages that cover only a radio head's strongest users, whom both sides know from the gains.

A short report has those users' columns, and then columns that stand for all the others: for F,
one, with the root of each row's remaining power. The centre spreads it over [dim, user + extra].
It takes the power in the extra columns as that row's own noise.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, Int

from cranjax.core.programs import program
from cranjax.numerics.linalg import energy, inverse_root

Gain = Float[Array, " user"]  # one radio head's


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Shortlist:
    """With no `size`, messages cover all users, and pass through these functions unchanged."""

    size: int | None = None

    @classmethod
    def of(cls, size: int | None, users: int) -> "Shortlist":
        return cls(size if size and size + 1 < users else None)  # or it would save nothing

    def users(self, gain: Gain) -> Int[Array, " listed"]:
        """Strongest first."""
        return jax.lax.top_k(gain, self.size or len(gain))[1]

    def others(self, f: Inexact[Array, "row wide"], gain: Gain) -> Inexact[Array, "row wide"]:
        return f.at[:, self.users(gain)].set(0)

    def columns(self, users: int) -> int:
        return self.size + 1 if self.size else users

    def shorten(self, f: Array, gain: Gain) -> Inexact[Array, "dim column"]:
        """The report of one radio head's F, be it whole, short or spread."""
        if f.shape[1] == self.columns(len(gain)):
            return f
        rest = energy(self.others(f, gain))
        return jnp.concatenate([f[:, self.users(gain)], rest * inverse_root(rest)], 1)

    def fill(self, short: Array, f: Inexact[Array, "dim user"], gain: Gain) -> Array:
        """A short F or dR/dF, with the other users' columns in proportion to those of `f`."""
        if not self.size:
            return short
        others = self.others(f, gain)
        others *= short[:, -1:].real * inverse_root(energy(others))
        return others.at[:, self.users(gain)].set(short[:, :-1])

    def spread(self, short: Array, gain: Gain) -> Inexact[Array, "row wide"]:
        """The centre's view of a report."""
        if not self.size:
            return short
        listed = jnp.zeros((len(short), len(gain)), short.dtype)
        listed = listed.at[:, self.users(gain)].set(short[:, : self.size])
        return jnp.concatenate([listed, short[:, self.size :]], 1)

    def gather(self, wide: Inexact[Array, "row wide"], gain: Gain) -> Array:
        """The inverse of `spread`, for a reply."""
        if not self.size:
            return wide
        return jnp.concatenate([wide[:, self.users(gain)], wide[:, len(gain) :]], 1)

    def at_centre(self, f: Array, gain: Float[Array, "rrh user"]) -> Array:
        """The centre's view of every radio head's F."""
        return jax.vmap(lambda f, gain: self.spread(self.shorten(f, gain), gain))(f, gain)

    def fits(self, columns: int, users: int) -> bool:
        return columns in (users, self.columns(users)) or bool(self.size and columns > users)


@program()
def shortened(shortlist: Shortlist, f: Array, gain: Float[Array, "block rrh user"]) -> Array:
    return jax.vmap(jax.vmap(shortlist.shorten))(f, gain)


@program()
def filled(shortlist: Shortlist, short: Array, f: Array, gain: Array) -> Array:
    return jax.vmap(jax.vmap(shortlist.fill))(short, f, gain)
