"""Downlink rates of a multi-cell MIMO network.

User k of cell c receives y = sum_s H[c, k, s] sum_j V[s, j] x[s, j] + n, with unit-power symbols,
unit-power noise and a power budget of 1 at each station. It decodes its own streams together and
treats all others as noise.

No covariance matrix is ever formed: an interferer 70 dB above the noise would erase the noise
from it in float32. Everything comes from the QR factorisation of [A; I] instead.
"""

import chex
import jax
import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Float, Inexact

from cranjax.numerics.linalg import abs2, adjoint, matmul, regularised_qr

Links = Inexact[Array, "cell user station rx tx"]
Precoders = Inexact[Array, "cell user tx rx"]

# Proportional fairness maximises the sum of log(rate + this), which a blocked user leaves finite.
RATE_FLOOR = 0.05


def qr_blocks(
    a: Inexact[Array, "*batch row column"],
) -> tuple[Inexact[Array, "*batch row column"], Inexact[Array, "*batch column column"]]:
    """The blocks Q1 = A Q2 and Q2 of the thin Q of [A; I], so that Q2 Q2^H = (I + A^H A)^-1."""
    if a.shape[-1] == 1:
        scale = jax.lax.rsqrt(1 + abs2(a).sum(-2, keepdims=True)).astype(a.dtype)
        return a * scale, scale
    q = regularised_qr(a)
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
    return -2 * jnp.linalg.slogdet(qr_blocks(signal)[1]).logabsdet / jnp.log(2)


@jax.jit
def multicell_rates(
    h: Inexact[Array, "*batch cell user station rx tx"],
    v: Inexact[Array, "*batch cell user tx stream"],
    *,
    snr: float = 1.0,
) -> Float[Array, "*batch cell user"]:
    """Every user's rate in bit/s/Hz, with all interference from its own and other cells.

    `snr` is a station's power budget over the noise power, and `v` is in units of that budget.
    """
    chex.assert_axis_dimension(h, -3, h.shape[-5])
    chex.assert_equal(v.shape[-4:-1], (*h.shape[-5:-3], h.shape[-1]))

    def one_draw(h: Links, v: Precoders) -> Float[Array, "cell user"]:
        signal, interference = received(h, v)
        return capacity(matmul(whitener(interference), signal))

    signature = "(cell,user,cell,rx,tx),(cell,user,tx,stream)->(cell,user)"
    return jnp.vectorize(one_draw, signature=signature)(h * snr**0.5, v)


def utility(rates: Float[Array, "*batch"], fair: bool) -> Float[Array, "*batch"]:
    """What each user adds to the objective: its rate, or for proportional fairness its log."""
    return jnp.log(rates + RATE_FLOOR) if fair else rates
