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
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int, PRNGKeyArray

from cranjax.channels import cran, multicell
from cranjax.channels.source import Channels, draw_keys
from cranjax.fronthaul import rates
from cranjax.fronthaul.beams import mmse_beams
from cranjax.fronthaul.clusters import as_members
from cranjax.numerics.arguments import check_batches, inexact, positive
from cranjax.numerics.eigen import leading_rows
from cranjax.numerics.linalg import adjoint, matmul
from cranjax.numerics.precision import in_float64, is_concrete
from cranjax.settings.options import InputError, choose

F = Inexact[ArrayLike, "*batch rrh dim user"]
W = Inexact[ArrayLike, "*batch rrh dim antenna"]
H = Inexact[ArrayLike, "*batch rrh antenna user"]
Clusters = Int[ArrayLike, "*batch user member"] | Bool[ArrayLike, "*batch user rrh"]
Scalar = Float[ArrayLike, "*#batch"]

_SINR: dict[str, Callable] = {"uplink": rates.uplink_sinr, "downlink": rates.downlink_sinr}


def sample_channels(key: PRNGKeyArray, scenario: Any, draws: int) -> Channels:
    """Independent draws: `.h` [draw, rrh, antenna, user] and `.gain` [draw, rrh, user].

    A feedback scenario gives `.h` [draw, cell, user, station, rx, tx].
    """
    sample = multicell.sample if scenario.system == "feedback" else cran.sample
    return sample(draw_keys(key, jnp.arange(draws)), scenario)


def evd(h: H, dims: int) -> Inexact[Array, "*batch rrh dim antenna"]:
    """Each radio head's `dims` leading eigenvectors of H H^H, as rows."""
    if not 1 <= dims <= jnp.shape(h)[-2]:
        raise InputError(f"dims={dims}, but h has {jnp.shape(h)[-2]} antennas")
    return _leading_rows(inexact(h), dims)


@jax.jit
def effective_channel(w: W, h: H) -> Inexact[Array, "*batch rrh dim user"]:
    """The channel as the central processor sees it after compression: F_b = W_b H_b."""
    return matmul(inexact(w), inexact(h))


def uplink_rates(
    f: F, clusters: Clusters, *, snr: Scalar, gap: Scalar = 1.0
) -> Float[Array, "*batch user"]:
    """Rates in bit/s/Hz, with an MMSE combiner for each user over its cluster."""
    return _checked(_rates, f, clusters, snr, gap, link="uplink")


def downlink_rates(
    f: F, clusters: Clusters, *, snr: Scalar, gap: Scalar = 1.0
) -> Float[Array, "*batch user"]:
    """Rates in bit/s/Hz, with an MMSE precoder of equal power for each user over its cluster."""
    return _checked(_rates, f, clusters, snr, gap, link="downlink")


def beamformers(f: F, clusters: Clusters, *, snr: Scalar) -> Inexact[Array, "*batch rrh dim user"]:
    """Each user's MMSE beam c_n, of unit norm and zero outside its cluster.

    It is the uplink combiner, applied as c_n^H v, and the downlink precoder, v = sum of c_n s_n.
    """
    return _checked(_beamformers, f, clusters, snr, 1.0)[..., : np.shape(f)[-3], :, :]


def ascent_f(
    f: F, clusters: Clusters, *, link: str, snr: Scalar, gap: Scalar = 1.0
) -> Inexact[Array, "*batch rrh dim user"]:
    """The direction of F in which each draw's sum rate rises fastest.

    For complex F this is the conjugate of what `jax.grad` returns.
    """
    direction = _checked(_ascent, f, clusters, snr, gap, link=choose("link", link, _SINR))
    return direction[..., : np.shape(f)[-3], :, :]


def ascent_w(
    w: W, h: H, clusters: Clusters, *, link: str, snr: Scalar, gap: Scalar = 1.0
) -> Inexact[Array, "*batch rrh dim antenna"]:
    """The same for W: `ascent_f` times H^H. Make the rows orthonormal again after a step."""
    direction = ascent_f(effective_channel(w, h), clusters, link=link, snr=snr, gap=gap)
    return matmul(direction, adjoint(inexact(h)))


_leading_rows = jax.jit(leading_rows, static_argnums=1)


def _checked(
    kernel: Callable, f: F, clusters: Clusters, snr: Scalar, gap: Scalar, **options: str
) -> Array:
    f, clusters = as_members(f, clusters)
    snr, gap = positive("snr", snr, or_zero=True), positive("gap", gap)
    check_batches(f=np.shape(f)[:-3], clusters=clusters.shape[:-2], snr=snr.shape, gap=gap.shape)
    function = functools.partial(kernel, **options)
    result = function(f, clusters, snr**0.5, gap)
    if is_concrete(result) and not np.isfinite(result).all():
        return in_float64(function, f, clusters, snr**0.5, gap)
    return result


def _each_draw(function: Callable, result: str, f: F, clusters: Array, amplitude: Array) -> Array:
    f = inexact(f)
    scaled = f * amplitude.astype(f.real.dtype)[..., None, None, None]
    return jnp.vectorize(function, signature=f"(b,k,n),(n,c)->{result}")(scaled, clusters)


@functools.partial(jax.jit, static_argnames="link")
def _rates(f: F, clusters: Array, amplitude: Array, gap: Array, link: str) -> Array:
    sinr = _each_draw(_SINR[link], "(n)", f, clusters, amplitude)
    return rates.spectral_efficiency(sinr, gap.astype(sinr.dtype)[..., None])


@functools.partial(jax.jit, static_argnames="link")
def _ascent(f: F, clusters: Array, amplitude: Array, gap: Array, link: str) -> Array:
    return jax.grad(lambda f: _rates(f, clusters, amplitude, gap, link).sum())(inexact(f)).conj()


@jax.jit
def _beamformers(f: F, clusters: Array, amplitude: Array, gap: Array) -> Array:
    def one(f: Array, clusters: Array) -> Array:
        return adjoint(mmse_beams(f, clusters).weights).reshape(f.shape)

    return _each_draw(one, "(b,k,n)", f, clusters, amplitude)
