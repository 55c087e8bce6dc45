"""Pilots that users may share, and the MMSE channel estimates that they give.

A radio head receives y, the sum of the channels on one pilot, in noise of variance 1 / `pilot_snr`.
With R a link's covariance and Psi that of its y, the estimate is R Psi^-1 y, and its error has the
covariance R - R Psi^-1 R.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, Int, PRNGKeyArray

from cranjax.core.source import gaussian
from cranjax.fronthaul.channels.fading import Lags, toeplitz
from cranjax.numerics import lapack
from cranjax.numerics.linalg import adjoint, matmul, row_times

Channel = Inexact[Array, "rrh antenna user"]


def assign_pilots(gain: Float[Array, "rrh user"], pilots: int, rule: str) -> Int[Array, " user"]:
    """In turn, or once all are taken, the one least heard at a user's strongest radio head."""
    users = jnp.arange(gain.shape[1], dtype=jnp.int32)
    if rule == "cyclic":
        return users % pilots
    at_strongest = gain[gain.argmax(0)]

    def choose(user: Array, pilot: Array) -> Array:
        taken = (pilot[None] == users[:pilots, None]) & (users < user)[None]
        least = jnp.where(taken, at_strongest[user][None], 0).sum(1).argmin()
        return pilot.at[user].set(least.astype(pilot.dtype))

    return jax.lax.fori_loop(pilots, len(users), choose, users)


def mmse_estimate(
    key: PRNGKeyArray,
    h: Channel,
    gain: Float[Array, "rrh user"],
    correlation: Lags | None,
    pilot: Int[Array, " user"],
    pilots: int,
    pilot_snr: float | Array,
) -> tuple[Channel, Inexact[Array, "rrh user n n"]]:
    """The estimate, and each link's error covariance, which is 1 x 1 with no `correlation`."""
    sends = pilot[:, None] == jnp.arange(pilots)[None]
    noise = gaussian(key, (*h.shape[:-1], pilots), h.dtype) / pilot_snr**0.5
    received = matmul(h, sends.astype(h.dtype)) + noise
    own = gain[:, None] if correlation is None else gain[:, None] * correlation
    sharing = (pilot[:, None] == pilot[None]) & ~jnp.eye(len(pilot), dtype=bool)
    others = matmul(own, sharing.astype(own.dtype)).at[:, 0].add(1 / pilot_snr)
    if correlation is None:
        share = own / (own + others)
        return share * received[..., pilot], (share * others).mT[..., None]

    # Products of whitened halves stay accurate where Psi^-1 itself would not.
    total = matmul(own, sends.astype(own.dtype)).at[:, 0].add(1 / pilot_snr)
    white = adjoint(lapack.inverse(lapack.cholesky(toeplitz(total))))
    own, others = (matmul(white[:, pilot], toeplitz(x)) for x in (own, others))
    estimate = row_times(row_times(received.mT, white.mT)[:, pilot], own.conj())
    return estimate.mT, matmul(adjoint(own), others)
