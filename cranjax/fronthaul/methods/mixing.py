"""The central processor's optimiser: the best K mixtures of the rows that each radio head reported.

It is Adam with Nesterov momentum on matrices with orthonormal rows. It starts at a lowered SNR,
where the objective has fewer local maxima, and raises the SNR to the true one on the way.
"""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Inexact, Int

from cranjax.core.method import Central
from cranjax.numerics.linalg import adjoint, matmul, orthonormal_rows

Mixing = Inexact[Array, "rrh dim row"]

STEP = 0.18  # the first step's length, for each row of a mixing
MOMENTUM = 0.85
SCALE_MEMORY = 0.9
BACK_OFF_DB = 20.0  # how far below the true SNR it starts
ANNEALING = 0.6  # the fraction of the steps by which the SNR is the true one


def optimise(
    mixing: Mixing,
    reported: Inexact[Array, "rrh row user"],
    central: Central,
    steps: int,
    heat: float = 1.0,
) -> tuple[Mixing, Int[Array, ""]]:
    """The mixing after `steps` steps, and the number of gradients that they took.

    `heat` below 1 shortens the steps and the back-off, for a start that is already good.
    """
    adam = optax.scale_by_adam(MOMENTUM, SCALE_MEMORY, eps=1e-6, nesterov=True)

    def step(carry: tuple, done: Array) -> tuple[tuple, None]:
        mixing, moments = carry
        amplitude = 10 ** (-heat * BACK_OFF_DB / 20 * jnp.maximum(1 - done / ANNEALING, 0))
        f = amplitude * matmul(mixing, reported)
        gradient = amplitude * matmul(central.link.ascent(f, central.clusters), adjoint(reported))
        direction, moments = adam.update(_tangent(gradient, mixing), moments)
        length = heat * STEP * (1 - done) / reported.shape[1] ** 0.5
        return (orthonormal_rows(mixing + length * direction), moments), None

    done = jnp.arange(steps, dtype=reported.real.dtype) / steps
    (mixing, moments), _ = jax.lax.scan(step, (mixing, adam.init(mixing)), done)
    return mixing, moments.count


def _tangent(gradient: Mixing, mixing: Mixing) -> Mixing:
    """What keeps the rows orthonormal. Quantisers care how they turn within their span."""
    overlap = matmul(gradient, adjoint(mixing))
    return gradient - matmul((overlap + adjoint(overlap)) / 2, mixing)
