"""The weighted minimum mean-square error (WMMSE) algorithm of Shi et al.

Each iteration takes every user's MMSE receiver U and weight W = (its error covariance)^-1, then
gives each station the precoders V = (sum H^H U W U^H H + mu I)^-1 H^H U W. The weighted sum rate
never falls. Noise and power budgets are 1, as in `rates`.

The code keeps square roots: with W = R^H R and A = R U^H H, the new V is the ridge solution of
A V = R, which stays finite and differentiable at any rank. A cell alone is a network of one cell.
"""

import functools
from typing import Any, Literal, NamedTuple, get_args

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, ArrayLike, Float, Inexact, Real

from cranjax.core.options import choose
from cranjax.errors import InputError
from cranjax.feedback.rates import (
    RATE_FLOOR,
    Links,
    Precoders,
    capacity,
    in_enough_precision,
    qr_blocks,
    received,
    utility,
    whitener,
)
from cranjax.feedback.selection import best_served
from cranjax.numerics import lapack
from cranjax.numerics.arguments import Given, check_batches, each_draw, inexact, positive
from cranjax.numerics.linalg import abs2, adjoint, energy, inverse_root, matmul, normalise

Start = Literal["matched", "leakage", "best"]

# A multiplier this far below its upper bound stands for zero: the budget does not bind.
_LOG_MULTIPLIER_RANGE = 24.0
_BISECTIONS = 26
# Below this multiplier no user hears the station at all, and it stays silent.
_SILENCE = 1e-20
_STEEPEST = 1e15  # a gradient that one more iteration cannot take beyond float32


class Receivers(NamedTuple):
    """Each user's MMSE receiver U and weight W, in square-root form."""

    root: Inexact[Array, "cell user rx rx"]  # R, where W = R^H R
    combiner: Inexact[Array, "cell user rx rx"]  # R U^H
    rate: Float[Array, "cell user"]

    def weighted(self, weights: Float[Array, "cell user"]) -> "Receivers":
        """The same receivers, with each user's W multiplied by its weight."""
        scale = jnp.sqrt(weights)[..., None, None].astype(self.root.dtype)
        return Receivers(scale * self.root, scale * self.combiner, self.rate)


def mmse_receivers(h: Links, v: Precoders) -> Receivers:
    """The first half of an iteration: the best U and W for these precoders."""
    signal, interference = received(h, v)
    white = whitener(interference)
    signal = matmul(white, signal)
    q1, q2 = qr_blocks(signal)
    root = matmul(adjoint(q1), signal) + adjoint(q2)
    return Receivers(root, matmul(adjoint(q1), white), capacity(signal))


def least_squares_problems(
    h: Links, receivers: Receivers
) -> tuple[Inexact[Array, "station row tx"], Inexact[Array, "station row stream"]]:
    """Each station's A and R: it wants A V = R for its own users' rows, and 0 for all others."""
    cells, users = h.shape[:2]
    a = matmul(receivers.combiner[:, :, None], h)
    own = jnp.eye(cells * users, dtype=bool).reshape(cells, users, 1, cells, users, 1)
    target = jnp.where(own, receivers.root[:, :, :, None, None, :], 0)
    return (
        rearrange(a, "cell user station rx tx -> station (cell user rx) tx"),
        rearrange(
            target, "cell user rx station other stream -> station (cell user rx) (other stream)"
        ),
    )


def ridge_inverse(a: Inexact[Array, "*batch row tx"]) -> Inexact[Array, "*batch tx row"]:
    """(A^H A + I)^-1 A^H, by factorising whichever of A and A^H has fewer columns."""
    if a.shape[-2] < a.shape[-1]:
        return adjoint(ridge_inverse(adjoint(a)))
    q1, q2 = qr_blocks(a)
    return matmul(q2, adjoint(q1))


def _bisect(a: Inexact[Array, "row tx"], target: Inexact[Array, "row stream"]) -> Float[Array, ""]:
    """The least mu at which the ridge solution of A V = target has a power of 1 or less."""
    left, singular = lapack.left_singular(a)
    reach = singular * jnp.sqrt(abs2(matmul(adjoint(left), target)).sum(-1))
    # The power is at most sum(reach^2) / mu^2, and at most |target|^2 / (4 mu).
    ceiling = jnp.minimum(reach.sum(), abs2(target).sum() / 4)

    def halve(log_high: Array, width: Array) -> tuple[Array, None]:
        power = jnp.sum((reach / (singular**2 + ceiling * jnp.exp(log_high - width))) ** 2)
        return jnp.where(power <= 1, log_high - width, log_high), None

    halvings = jnp.arange(1, _BISECTIONS + 1, dtype=reach.dtype)
    widths = (_LOG_MULTIPLIER_RANGE + jnp.log1p(ceiling)) / 2**halvings
    return ceiling * jnp.exp(jax.lax.scan(halve, jnp.zeros_like(ceiling), widths)[0])


def solve_within_budget(
    a: Inexact[Array, "row tx"], target: Inexact[Array, "row stream"]
) -> Inexact[Array, "tx stream"]:
    """The V of power at most 1 that brings A V closest to the target."""
    scale = inverse_root(_bisect(*jax.lax.stop_gradient((a, target))), _SILENCE)
    inverse = ridge_inverse(a * scale)
    v = matmul(inverse, target * scale)
    # Bisection has no derivative, so mu gets one from the implicit function theorem: it moves V
    # along `shrink` = -dV/dlog(mu), just far enough to hold the power still. This adds 0 to V.
    shrink = jax.lax.stop_gradient(v - matmul(inverse, matmul(a * scale, v)))
    power = abs2(v).sum()
    slope = jax.lax.stop_gradient(2 * jnp.real(jnp.sum(v.conj() * shrink)))
    binds = (power > 0.99) & (slope > 1e-6)
    change = jnp.where(binds, power - jax.lax.stop_gradient(power), 0)
    v = v - shrink * (change / jnp.where(binds, slope, 1))
    return v * jax.lax.stop_gradient(jax.lax.rsqrt(jnp.maximum(power, 1)))


def by_user(v: Inexact[Array, "cell tx stream"], users: int) -> Precoders:
    """Splits each station's matrix of streams among its users."""
    return rearrange(v, "cell tx (user rx) -> cell user tx rx", user=users)


def full_power(v: Inexact[Array, "*batch user tx rx"]) -> Inexact[Array, "*batch user tx rx"]:
    """Scales each station's precoders to a total power of 1. A silent station stays silent."""
    return normalise(v, (-3, -2, -1))


def within_budget(v: Inexact[Array, "*batch user tx rx"]) -> Inexact[Array, "*batch user tx rx"]:
    """Scales down the precoders of each station whose total power is over 1."""
    return jnp.where(energy(v, (-3, -2, -1)) > 1, full_power(v), v)


def first_precoders(h: Links, start: Start) -> Precoders:
    """Matched filters, or beams of equal power with the best ratio of signal to leakage."""
    cells, users = h.shape[:2]
    if start == "matched":
        return full_power(adjoint(jnp.einsum("cucrt->curt", h)))
    rows = rearrange(h, "cell user station rx tx -> station (cell user rx) tx")
    beams = normalise(ridge_inverse(rows / users**0.5), axis=-2)
    own = jnp.einsum("ctcs->cts", beams.reshape(cells, h.shape[-1], cells, -1))
    return full_power(by_user(own, users))


def _iterate(
    h: Links,
    weights: Float[Array, "cell user"],
    *,
    iterations: int,
    bisection: bool,
    start: Start,
    fair: bool,
) -> Precoders:
    def step(v: Precoders, _: None) -> tuple[Precoders, None]:
        receivers = mmse_receivers(h, _bound_gradient(v))
        receivers = receivers.weighted(weights / (receivers.rate + RATE_FLOOR) if fair else weights)
        a, target = least_squares_problems(h, receivers)
        if bisection:
            return by_user(jax.vmap(solve_within_budget)(a, target), h.shape[1]), None
        scale = inverse_root(abs2(receivers.combiner).sum(), _SILENCE)
        return full_power(by_user(matmul(ridge_inverse(a * scale), target), h.shape[1])), None

    def climb(served: Links) -> Precoders:
        return jax.lax.scan(step, first_precoders(served, start), length=iterations)[0]

    def value(v: Precoders) -> Array:
        return (weights * utility(mmse_receivers(h, v).rate, fair)).sum()

    if start != "best":
        return climb(h)
    # Iterations cannot choose between users who look alike, nor bring back one who has no power.
    served = jax.vmap(best_served)(jnp.einsum("cucrt->curt", h).reshape(len(h), -1, h.shape[-1]))
    designs = jax.vmap(climb)(jnp.stack([h, h * served.reshape(*h.shape[:2], 1, -1, 1)]))
    return designs[jnp.argmax(jax.vmap(value)(designs))]


@jax.custom_vjp
def _bound_gradient(v: Precoders) -> Precoders:
    """Identical users hold the iterations on a saddle, where each one multiplies the gradient."""
    return v


_bound_gradient.defvjp(
    lambda v: (v, None), lambda _, slope: (slope / jnp.maximum(abs(slope).max() / _STEEPEST, 1),)
)


def wmmse(
    h: Inexact[Given, "*batch user rx tx"],
    weights: Real[Given, "*#batch user"] | None = None,
    *,
    snr: Real[ArrayLike, "*#batch"] = 1.0,
    iterations: int = 20,
    bisection: bool = False,
    start: Start = "matched",
    fair: bool = False,
) -> Inexact[Array, "*batch user tx rx"]:
    """One station's precoders, of total power at most 1, for its users' weighted sum rate.

    Args:
        h: each user's channel, y = H v.
        weights: each user's weight in the sum, 1 by default.
        snr: the power budget over the noise power.
        iterations: how many to run.
        bisection: whether to search for mu. If not, the noise is scaled by Tr(V V^H), which gives
            mu = sum Tr(U W U^H) in closed form. That is faster and has the same fixed points.
        start: matched filters, or regularised zero-forcing ("leakage"), which needs far fewer
            iterations at high SNR. "best" runs that twice, from all users and from a greedy choice
            of them, and keeps the better result.
        fair: whether to maximise the weighted sum of log rates instead (proportional fairness).
    """
    if np.ndim(h) < 3:
        raise InputError(f"h has shape {np.shape(h)}, but it must be [..., user, rx, tx]")
    weights = None if weights is None else weights[..., None, :]
    options = {"iterations": iterations, "bisection": bisection, "start": start, "fair": fair}
    return _checked(h[..., None, :, None, :, :], weights, snr, **options)[..., 0, :, :, :]


def coordinated_wmmse(
    h: Inexact[Given, "*batch cell user station rx tx"],
    weights: Real[Given, "*#batch cell user"] | None = None,
    *,
    snr: Real[ArrayLike, "*#batch"] = 1.0,
    iterations: int = 20,
    start: Start = "best",
    fair: bool = False,
) -> Inexact[Array, "*batch cell user tx rx"]:
    """All stations' precoders, designed together from every link. Arguments are as in `wmmse`.

    Each station has its own budget, so only the bisection form applies.
    """
    if np.ndim(h) < 5 or h.shape[-3] != h.shape[-5]:
        raise InputError(
            f"h has shape {np.shape(h)}, but it must be [..., cell, user, station, rx, tx]"
        )
    return _checked(h, weights, snr, iterations=iterations, bisection=True, start=start, fair=fair)


def _checked(h: Any, weights: Any, snr: Any, **options: Any) -> Array:
    choose("start", options["start"], get_args(Start))
    weights = np.ones(h.shape[-5:-3]) if weights is None else weights
    weights, snr = positive("weights", weights, or_zero=True), positive("snr", snr, or_zero=True)
    check_batches(h=h.shape[:-5], weights=weights.shape[:-2], snr=snr.shape)
    return in_enough_precision(functools.partial(_batched, **options), h, weights, snr**0.5)


@functools.partial(jax.jit, static_argnames=("iterations", "bisection", "start", "fair"))
def _batched(h: Array, weights: Array, amplitude: Array, **options: Any) -> Array:
    h = inexact(h)
    return each_draw(
        lambda h, weights, amplitude: _iterate(h * amplitude, weights, **options),
        "(cell,user,cell,rx,tx),(cell,user),()->(cell,user,tx,rx)",
        *(h, weights.astype(h.real.dtype), amplitude.astype(h.real.dtype)),
    )
