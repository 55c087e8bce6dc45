"""Predicts and denoises a radio head's channel from its last few slots, with no side information.

For each user, it picks the Doppler shift and the noise level under which those slots are most
likely, and applies the Wiener filter of Jakes's spectrum for that pair. The slots are kept as
backward differences, since float32 would lose a slow channel's change in the slots themselves.
"""

import functools
import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, Int
from scipy import special

from cranjax.numerics.linalg import matmul

DEPTH = 6  # slots remembered
SHIFTS = 2.4 * np.linspace(0, 1, 32) ** 2.5  # in radians per slot
NOISES = np.geomspace(1e-9, 10, 12)  # over the channel's power


class History(NamedTuple):
    differences: list[Inexact[Array, "antenna user"]]  # the newest slot, its change, and so on
    length: Int[Array, ""]  # of those that are valid


class Filters(NamedTuple):
    """For each count of slots and each hypothesis."""

    misfit: Float[Array, "depth pair hypothesis"]  # weighs the differences' products
    taps: Float[Array, "depth hypothesis horizon depth"]
    error: Float[Array, "depth hypothesis horizon"]  # over the channel's power


def no_history(h: Inexact[Array, "antenna user"]) -> History:
    return History([jnp.zeros_like(h)] * DEPTH, jnp.int32(0))


def remember(history: History, h: Inexact[Array, "antenna user"]) -> History:
    differences = [h]
    for older in history.differences[:-1]:
        differences.append(differences[-1] - older)
    return History(differences, jnp.minimum(history.length + 1, DEPTH))


def predict(
    filters: Filters, history: History
) -> tuple[Inexact[Array, "horizon antenna user"], Float[Array, "horizon user"]]:
    """The channel at each horizon of `filters`, and the share of its power that is unforeseen."""
    d, last = history.differences, history.length - 1
    pairs = itertools.combinations_with_replacement(d, 2)
    products = jnp.stack([(a.real * b.real + a.imag * b.imag).sum(0) for a, b in pairs], 1)
    misfit, taps, error = (table[last].astype(products.dtype) for table in filters)
    misfit, number = matmul(products, misfit), jnp.arange(len(taps), dtype=products.dtype)[None]
    least = misfit == misfit.min(1, keepdims=True)  # on a CPU, argmin takes four times as long
    best = jnp.where(least, number, len(taps) - 1).min(1).astype(jnp.int32)
    taps = taps[best].T
    return jnp.asarray(sum(taps[k, :, None] * d[k][None] for k in range(DEPTH))), error[best].T


@functools.cache
def filters(*horizons: float) -> Filters:
    """For these numbers of slots ahead."""
    ago = np.arange(DEPTH)
    differencing = special.comb(ago[:, None], ago) * (-1.0) ** ago
    shift, noise = (x.reshape(-1, 1, 1) for x in np.meshgrid(SHIFTS, NOISES, indexing="ij"))
    covariance = special.j0(shift * (ago[:, None] - ago)) + noise * np.eye(DEPTH)
    covariance = differencing @ covariance @ differencing.T
    cross = special.j0(shift * (np.array(horizons)[:, None] + ago)) @ differencing.T
    inverse, volume = np.zeros((DEPTH, *covariance.shape)), np.zeros((DEPTH, len(shift), 1, 1))
    for n in range(1, DEPTH + 1):
        inverse[n - 1, :, :n, :n] = np.linalg.inv(covariance[:, :n, :n])
        volume[n - 1, :, 0, 0] = np.exp(np.linalg.slogdet(covariance[:, :n, :n])[1] / n)
    misfit = inverse * volume * (2 - np.eye(DEPTH))  # the likelihood at the best power, in order
    misfit = misfit[..., *np.triu_indices(DEPTH)].swapaxes(1, 2)
    misfit *= 1 + 1e-5 * np.arange(len(shift))  # so that a tie goes to the slowest and cleanest
    taps = cross @ inverse
    return Filters._make(map(np.float32, (misfit, taps, (1 - (taps * cross).sum(-1)).clip(0))))
