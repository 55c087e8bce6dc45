"""Idealised methods. Their stations get more than B real bits carry, so every table marks them."""

from typing import Any

import jax.numpy as jnp
from jax.random import wrap_key_data
from jaxtyping import Array, Complex, Float, Int

from cranjax.core.method import Local, Method, Step, bind
from cranjax.feedback.bits import LevelScale, decibels
from cranjax.feedback.rvq import rvq
from cranjax.feedback.scheme import Scheme, User
from cranjax.feedback.wmmse import coordinated_wmmse, wmmse
from cranjax.numerics.linalg import abs2, energy

Channel = Complex[Array, "rx tx"]


def perfect_csi(noise: float, iterations: int, fair: bool) -> Scheme:
    """WMMSE in each cell alone, on its users' exact channels, assuming this much `noise`."""
    precode = bind(_wmmse, noise, 0.0, iterations=iterations, start="best", fair=fair)
    return Scheme(User.channel, precode)


def rvq_wmmse(noise: float, leakage: float, bits: int, iterations: int, fair: bool) -> Scheme:
    """The same on directions from a random codebook of 2^bits. The gains are given free.

    Errors in the directions leak in proportion to the signal, so the assumed noise may also grow,
    by `leakage` times the strongest user's gain.
    """
    precode = bind(_wmmse, noise, leakage, iterations=iterations, start="matched", fair=fair)
    return Scheme(bind(_rvq_channel, bits=bits), precode)


def best_user(bits: int, levels: LevelScale) -> Scheme:
    """Users report an RVQ beam and its SINR level. The station serves the best of them alone."""
    return Scheme(bind(_beam_and_level, bits=bits - levels.bits, levels=levels), _serve_best)


def coordinated(cells: int, iterations: int, fair: bool) -> Method:
    """WMMSE over the whole network, at a centre that knows every link."""
    finish = bind(_coordinate, cells=cells, iterations=iterations, fair=fair)
    return Method(start=_all_links, finish=finish)


def _wmmse(
    noise: Float[Array, ""],
    leakage: Float[Array, ""],
    h: Complex[Array, "user rx tx"],
    **options: Any,
) -> Complex[Array, "user tx rx"]:
    return wmmse(h, snr=1 / (noise * (1 + leakage * energy(h, (-2, -1)).max())), **options)


def _rvq_channel(user: User, *, bits: int) -> Channel:
    channel = user.channel()
    entries = channel.ravel()
    return (jnp.sqrt(energy(entries)) * rvq(wrap_key_data(user.seed), entries, bits)).reshape(
        channel.shape
    )


def _beam_and_level(
    user: User, *, bits: int, levels: LevelScale
) -> tuple[Complex[Array, " tx"], Int[Array, ""]]:
    channel = user.strongest_mode()
    beam = rvq(wrap_key_data(user.seed), channel, bits).conj()
    sinr = abs2(jnp.sum(channel * beam))
    return beam, jnp.where(sinr > 0, levels.index(decibels(sinr)), -1)


def _serve_best(
    reports: tuple[Complex[Array, "user tx"], Int[Array, " user"]],
) -> Complex[Array, "user tx 1"]:
    beams, levels = reports
    served = (jnp.arange(len(levels)) == jnp.argmax(levels)) & (levels >= 0)
    return jnp.where(served[:, None], beams, 0)[..., None]


def _all_links(local: Local) -> Step:
    return Step(design=None, report=local.h.links)


def _coordinate(central: Any, state: Any, links: Array, *, cells: int, **options: Any) -> Array:
    return coordinated_wmmse(links.reshape(cells, -1, *links.shape[1:]), **options)
