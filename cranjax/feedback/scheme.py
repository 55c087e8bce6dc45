"""A limited-feedback scheme: what each user reports, and what its station makes of the reports."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Bool, Complex, PyTree, UInt32

from cranjax.core import mesh
from cranjax.core.method import Local, Method, Step, bind
from cranjax.core.programs import program
from cranjax.feedback.codes.bits import decibels
from cranjax.feedback.rates import whitener
from cranjax.numerics.eigen import leading_rows
from cranjax.numerics.linalg import abs2, matmul


class User(NamedTuple):
    """All that one user knows, at unit noise and station power. Fields may have batch axes."""

    links: Complex[Array, "*batch station rx tx"]
    serving: Bool[Array, "*batch station"]  # true for its own station
    seed: UInt32[Array, "*batch 2"]  # for `jax.random.wrap_key_data`, if it needs random numbers

    def hears_station(self) -> Bool[Array, "*batch"]:
        return (self.links.any((-2, -1)) & self.serving).any(-1)

    def channel(self, antennas: Any = None) -> Complex[Array, "*batch rx tx"]:
        """The link from its own station, whitened by the noise and interference that it expects.

        It expects every other station to spread its power over its first `antennas`, or all.
        """
        own = self.serving[..., None, None]
        others = _leading(jnp.where(own, 0, self.links), antennas)
        streams = rearrange(others, "... station rx tx -> ... rx (station tx)")
        white = whitener(streams / (self.links.shape[-1] if antennas is None else antennas) ** 0.5)
        return matmul(white, jnp.where(own, self.links, 0).sum(-3))

    def strongest_mode(self, antennas: Any = None) -> Complex[Array, "*batch tx"]:
        """That link through the receive beam that suits a single stream best."""
        return strongest_mode(self.channel(antennas), antennas)


def strongest_mode(
    channel: Complex[Array, "*batch rx tx"], antennas: Any = None
) -> Complex[Array, "*batch tx"]:
    if channel.shape[-2] > 1:
        channel = matmul(leading_rows(_leading(channel, antennas), 1), channel)
    return channel[..., 0, :]


def _leading(x: Array, antennas: Any) -> Array:
    place = jax.lax.broadcasted_iota(jnp.int32, x.shape, x.ndim - 1)
    return x if antennas is None else jnp.where(place < antennas, x, 0)


class Precoded(NamedTuple):
    v: Any
    read: Complex[Array, "*batch user n tx"] | None = None  # what the station took each channel for


class Scheme(NamedTuple):
    """Two pure functions, for one user and for one station.

    `report` gives an array of B booleans. `precode` gets its own cell's reports along a first axis,
    and gives precoders of total power at most 1, with up to Nr streams for each user. `read`, if it
    is given, turns one report into the channel [tx] or [rx, tx] that it stands for, at any scale.
    """

    report: Callable[[User], PyTree]
    precode: Callable[[PyTree], Complex[Array, "user tx stream"]]
    read: Callable[[PyTree], Array] | None = None

    def method(self, cells: int) -> Method:
        """The scheme as a protocol for the driver, whose edges are all cells' users in turn."""
        return Method(
            start=bind(_report, bind(self.report)),
            finish=bind(_precode, bind(self.precode), self.read and bind(self.read), cells=cells),
        )


def _report(report: Callable, local: Local) -> Step:
    return Step(design=None, report=report(local.h))


def _precode(
    precode: Callable, read: Any, central: Any, state: Any, reports: PyTree, *, cells: int
) -> Precoded:
    by_cell = jax.tree.map(lambda x: x.reshape(cells, -1, *x.shape[1:]), reports)
    channels = read and jax.vmap(lambda report: jnp.atleast_2d(read(report)))(reports)
    return Precoded(jax.vmap(precode)(by_cell), channels)


def unless_blocked(bits: Bool[Array, "*batch bit"], user: User) -> Bool[Array, "*batch bit"]:
    """Keeps the message of all zeros for a user who cannot hear its station at all.

    Any other user who would have sent that one message of the 2^B changes its last bit.
    """
    bits = bits.at[..., -1].set(bits[..., -1] | ~bits.any(-1))
    return bits & user.hears_station()[..., None]


def is_heard(bits: Bool[Array, "*batch bit"]) -> Bool[Array, "*batch"]:
    """Whether a message from `unless_blocked` comes from a user who can be served."""
    return bits.any(-1)


def median_db(batches: Callable[[Callable], list[Any]]) -> int:
    """The median SINR of unblocked users if served alone, from a map over batches of drops."""
    levels = np.concatenate(mesh.gather(batches(lambda drops: _alone_db(drops.slots[0]))), None)
    return round(np.median(levels[levels > -99])) if (levels > -99).any() else 0


@program()
def _alone_db(users: User) -> Array:
    return decibels(abs2(users.channel()).sum((-2, -1)))
