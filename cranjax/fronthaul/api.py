"""The fronthaul maths for users' own code: physical units, any leading batch axes, jitted.

The uplink is y = H x and the downlink y = H^H x. `snr` is one user's transmit power over the noise
power, and `gap` is the SINR gap to capacity, both linear. W must have orthonormal rows.

Either may be one value for each draw. `clusters` lists each user's radio heads, counting from 0, or
is a boolean mask [user, rrh].

Concrete arrays are computed in float64 where they need it. Under `jit`, `vmap` or `grad`, a draw
that float32 cannot resolve gives NaN: enable `jax_enable_x64` and pass float64.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int, Real

from cranjax.core.options import choose
from cranjax.errors import InputError
from cranjax.fronthaul.clusters import as_members
from cranjax.fronthaul.kernels.beams import mmse_beams
from cranjax.fronthaul.link.link import Link
from cranjax.numerics.arguments import check_batches, each_draw, inexact, positive
from cranjax.numerics.eigen import leading_rows
from cranjax.numerics.linalg import adjoint, matmul
from cranjax.numerics.precision import resolved

F = Inexact[ArrayLike, "*batch rrh dim user"]
W = Inexact[ArrayLike, "*batch rrh dim antenna"]
H = Inexact[ArrayLike, "*batch rrh antenna user"]
Clusters = Int[ArrayLike, "*batch user member"] | Bool[ArrayLike, "*batch user rrh"]
Scalar = Real[ArrayLike, "*#batch"]


def evd(h: H, dims: int) -> Inexact[Array, "*batch rrh dim antenna"]:
    """Each radio head's `dims` leading eigenvectors of H H^H, as rows."""
    if not 1 <= dims <= jnp.shape(h)[-2]:
        raise InputError(f"dims={dims}, but h has {jnp.shape(h)[-2]} antennas")
    return _leading_rows(inexact(h), dims)


@jax.jit
def effective_channel(w: W, h: H) -> Inexact[Array, "*batch rrh dim user"]:
    """The channel as the central processor sees it after compression, (3): F_b = W_b H_b."""
    return matmul(inexact(w), inexact(h))


def uplink_rates(
    f: F, clusters: Clusters, *, snr: Scalar, gap: Scalar = 1.0
) -> Float[Array, "*batch user"]:
    """The paper's (8): log2(1 + SINR / gap) in bit/s/Hz, with c_n from `beamformers` and

    SINR = snr |c_n^H f_n|^2 / (snr x the sum over i != n of |c_n^H f_i|^2 + 1).
    """
    return _checked(_rates, f, clusters, snr, gap, link="uplink")


def downlink_rates(
    f: F, clusters: Clusters, *, snr: Scalar, gap: Scalar = 1.0
) -> Float[Array, "*batch user"]:
    """The paper's (16): log2(1 + SINR / gap) in bit/s/Hz, with c_n from `beamformers` and

    SINR = snr |f_n^H c_n|^2 / (snr x the sum over i != n of |f_n^H c_i|^2 + 1).
    """
    return _checked(_rates, f, clusters, snr, gap, link="downlink")


def beamformers(f: F, clusters: Clusters, *, snr: Scalar) -> Inexact[Array, "*batch rrh dim user"]:
    """(9) and (12): c_n = (snr F F^H + I)^-1 f_n on the rows of user n's cluster, at unit norm.

    It is the uplink combiner, applied as c_n^H v, and the downlink precoder, v = sum of c_n s_n.
    """
    return _checked(_beamformers, f, clusters, snr, 1.0)[..., : np.shape(f)[-3], :, :]


def ascent_f(
    f: F, clusters: Clusters, *, link: str, snr: Scalar, gap: Scalar = 1.0
) -> Inexact[Array, "*batch rrh dim user"]:
    """The direction of F in which each draw's sum rate rises fastest.

    For complex F this is the conjugate of what `jax.grad` returns.
    """
    direction = _checked(
        _ascent, f, clusters, snr, gap, link=choose("link", link, ("uplink", "downlink"))
    )
    return direction[..., : np.shape(f)[-3], :, :]


def ascent_w(
    w: W, h: H, clusters: Clusters, *, link: str, snr: Scalar, gap: Scalar = 1.0
) -> Inexact[Array, "*batch rrh dim antenna"]:
    """The same for W, by (19): `ascent_f` times H^H. Make the rows orthonormal after a step."""
    direction = ascent_f(effective_channel(w, h), clusters, link=link, snr=snr, gap=gap)
    return matmul(direction, adjoint(inexact(h)))


@functools.partial(jax.jit, static_argnames="dims")
def _leading_rows(h: Array, dims: int) -> Array:
    return each_draw(lambda h: leading_rows(h, dims), "(m,n)->(k,m)", h)


def _checked(
    kernel: Callable, f: F, clusters: Clusters, snr: Scalar, gap: Scalar, **options: str
) -> Array:
    f, clusters = as_members(f, clusters)
    snr, gap = positive("snr", snr, or_zero=True), positive("gap", gap)
    check_batches(
        f=np.shape(f)[:-3], clusters=clusters.shape[:-2], snr=np.shape(snr), gap=np.shape(gap)
    )
    return resolved(functools.partial(kernel, **options), f, clusters, snr**0.5, gap)


def _each_draw(function: Callable, result: str, f: F, clusters: Array, *numbers: Array) -> Array:
    f = inexact(f)
    return each_draw(
        lambda f, clusters, amplitude, gap: function(f * amplitude, clusters, gap),
        f"(b,k,n),(n,c),(),()->{result}",
        *(f, clusters, *(number.astype(f.real.dtype) for number in numbers)),
    )


@functools.partial(jax.jit, static_argnames="link")
def _rates(f: F, *rest: Array, link: str) -> Array:
    return _each_draw(lambda f, clusters, gap: Link(link, gap).rates(f, clusters), "(n)", f, *rest)


@functools.partial(jax.jit, static_argnames="link")
def _ascent(f: F, *rest: Array, link: str) -> Array:
    return jax.grad(lambda f: _rates(f, *rest, link=link).sum())(inexact(f)).conj()


@jax.jit
def _beamformers(f: F, *rest: Array) -> Array:
    def one(f: Array, clusters: Array, gap: Array) -> Array:
        return adjoint(mmse_beams(f, clusters).weights).reshape(f.shape)

    return _each_draw(one, "(b,k,n)", f, *rest)
