"""Downlink rates of a multi-cell MIMO network.

User k of cell c receives y = sum_s H[c, k, s] sum_j V[s, j] x[s, j] + n, with unit-power symbols,
unit-power noise and a power budget of 1 at each station. It decodes its own streams together and
treats all others as noise.

No covariance matrix is ever formed: an interferer 70 dB above the noise would erase the noise
from it in float32. Everything comes from the QR factorisation of [A; I] instead.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, ArrayLike, Float, Inexact, Real

from cranjax.errors import InputError
from cranjax.numerics import lapack
from cranjax.numerics.arguments import check_batches, each_draw, inexact, positive
from cranjax.numerics.linalg import abs2, adjoint, matmul
from cranjax.numerics.precision import in_float64, is_concrete

Links = Inexact[Array, "cell user station rx tx"]
Precoders = Inexact[Array, "cell user tx rx"]

# Proportional fairness maximises the sum of log(rate + this), which a blocked user leaves finite.
RATE_FLOOR = 0.05
FLOAT32_ENERGY = 1e12  # a user's |h|^2 over all links, up to which float32 resolves any null
HOPELESS_ENERGY = 4e12  # the same over its interference, past which a float32 rate is 0.05 out


def qr_blocks(
    a: Inexact[Array, "*batch row column"],
) -> tuple[Inexact[Array, "*batch row column"], Inexact[Array, "*batch column column"]]:
    """The blocks Q1 = A Q2 and Q2 of the thin Q of [A; I], so that Q2 Q2^H = (I + A^H A)^-1."""
    if a.shape[-1] == 1:
        scale = jax.lax.rsqrt(1 + abs2(a).sum(-2, keepdims=True)).astype(a.dtype)
        return a * scale, scale
    q = lapack.regularised_qr(a)
    return q[..., : a.shape[-2], :], q[..., a.shape[-2] :, :]


def whitener(interference: Inexact[Array, "*batch rx stream"]) -> Inexact[Array, "*batch rx rx"]:
    """The filter that turns unit noise plus these interfering streams into unit white noise."""
    return adjoint(qr_blocks(adjoint(interference))[1])


def received(
    h: Links, v: Precoders
) -> tuple[Inexact[Array, "cell user rx rx"], Inexact[Array, "cell user rx stream"]]:
    """What reaches each user of its own streams, and of everyone else's."""
    cells, users, _, rx, _ = h.shape
    gains = matmul(
        rearrange(h, "cell user station rx tx -> station (cell user rx) tx"),
        rearrange(v, "station user tx stream -> station tx (user stream)"),
    )
    gains = rearrange(
        gains,
        "station (cell user rx) (other stream) -> cell user rx (station other) stream",
        cell=cells,
        rx=rx,
        stream=v.shape[-1],
    )
    own = jnp.eye(cells * users, dtype=bool).reshape(cells, users, 1, -1, 1)
    signal = jnp.where(own, gains, 0).sum(-2)
    return signal, jnp.where(own, 0, gains).reshape(cells, users, rx, -1)


def capacity(signal: Inexact[Array, "*batch rx stream"]) -> Float[Array, "*batch"]:
    """log2 det(I + S^H S): the rate of streams S in unit white noise."""
    if signal.shape[-1] == 1:
        return jnp.log1p(abs2(signal).sum((-2, -1))) / jnp.log(2)
    triangle = lapack.qr(lapack.above_identity(signal))[1]
    return jnp.log2(abs2(jnp.diagonal(triangle, 0, -2, -1))).sum(-1)


def user_rates(h: Links, v: Precoders) -> Float[Array, "cell user"]:
    """One draw's rates. A user gets NaN if rounding could be much of the interference it hears."""
    signal, interference = received(h, v)
    white = whitener(interference)
    sent = abs2(v).sum((-2, -1))
    others = sent.sum(1)[None, None] - sent[..., None] * jnp.eye(len(v), dtype=sent.dtype)[:, None]
    leak = (abs2(h).sum((-2, -1)) * others).sum(-1) * abs2(white).sum((-2, -1)) / h.shape[-2] ** 2
    unresolved = leak > HOPELESS_ENERGY * (jnp.finfo(jnp.float32).eps / jnp.finfo(h.dtype).eps) ** 2
    return capacity(matmul(white, signal)) + jnp.where(unresolved, jnp.nan, 0).astype(leak.dtype)


def multicell_rates(
    h: Inexact[ArrayLike, "*batch cell user station rx tx"],
    v: Inexact[ArrayLike, "*batch cell user tx stream"],
    *,
    snr: Real[ArrayLike, "*#batch"] = 1.0,
) -> Float[Array, "*batch cell user"]:
    """Every user's rate in bit/s/Hz, with all interference from its own and other cells.

    It is log2 det(I + S^H (I + Z Z^H)^-1 S), where S is what the user receives of its own streams,
    and Z of all others. `snr` is a station's power budget over the noise power, and `v` is in units
    of that budget. Concrete arrays are computed in float64 where they need it. Under `jit`, `vmap`
    or `grad`, a rate that float32 cannot resolve is NaN.
    """
    links, beams, snr = np.shape(h), np.shape(v), positive("snr", snr, or_zero=True)
    if len(links) < 5 or links[-3] != links[-5] or beams[-4:-1] != (*links[-5:-3], links[-1]):
        raise InputError(
            f"h has shape {links} and v {beams}, but they must be "
            "[..., cell, user, station, rx, tx] and [..., cell, user, tx, stream]"
        )
    check_batches(h=links[:-5], v=beams[:-4], snr=np.shape(snr))
    return in_enough_precision(_rates, h, v, snr**0.5)


def in_enough_precision(function: Callable, h: Any, other: Any, amplitude: Any) -> Array:
    """`function` of these three, in float64 if they are concrete and `h * amplitude` needs it."""
    peak = _peak_energy(h, amplitude)
    if is_concrete(peak, other) and not peak <= FLOAT32_ENERGY:
        return in_float64(function, h, other, amplitude)
    return function(h, other, amplitude)


@jax.jit
def _peak_energy(h: Array, amplitude: Array) -> Array:
    h = inexact(h)
    return (
        abs2(
            jnp.multiply(*jnp.broadcast_arrays(h, amplitude.astype(h.real.dtype)[..., *[None] * 5]))
        )
        .sum((-3, -2, -1))
        .max()
    )


@jax.jit
def _rates(h: Array, v: Array, amplitude: Array) -> Array:
    h = inexact(h)
    return each_draw(
        lambda h, v, amplitude: user_rates(h * amplitude, v),
        "(cell,user,cell,rx,tx),(cell,user,tx,stream),()->(cell,user)",
        *(h, inexact(v), amplitude.astype(h.real.dtype)),
    )


def utility(rates: Float[Array, "*batch"], fair: bool) -> Float[Array, "*batch"]:
    """What each user adds to the objective: its rate, or for proportional fairness its log."""
    return jnp.log(rates + RATE_FLOOR) if fair else rates
