"""The protocol in which the central processor designs W within rows that the radio heads report.

A radio head picks L orthonormal rows V and reports V H once. The first K are its own design, from
which the centre starts. The centre returns a mixing A, so that W = A V, and it already knows
F = A V H. Before that, it may send dR/dF, and a radio head then adds the K new rows of dR/dW.

With a shortlist, L more columns stand for the other users: a triangular root of their covariance.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, Int

from cranjax.core.algorithm import Algorithm
from cranjax.core.method import (
    Central,
    Chain,
    Exchange,
    Local,
    Method,
    Reply,
    Step,
    bind,
    last_reports,
)
from cranjax.core.options import option
from cranjax.fronthaul.link.shortlist import Shortlist
from cranjax.fronthaul.methods.local import Design, heard_elsewhere, report
from cranjax.fronthaul.methods.mixing import Mixing, Reported
from cranjax.fronthaul.problem import Cran, Sizes
from cranjax.numerics.eigen import leading_rows
from cranjax.numerics.linalg import adjoint, matmul, orthonormal_rows, remove_span

DISCOUNT = 0.4  # the power of a user's strength elsewhere that divides its channel in choosing V


class CentralDesign(Algorithm[Cran]):
    central = True
    packed: bool = option(True, "send channel reports in triangular form, which is lossless")

    def protocol(
        self, problem: Cran, first: Any, optimise: Callable, rows: Any = None, rounds: int = 0
    ) -> Method:
        """`first(local)` is a radio head's own `Step`. By default it reports the whole channel.

        Under quantised signalling, A V H is too coarse for beams, and F is reported last.
        """
        shape, exact = (
            Shape.of(problem, rows, self.packed),
            problem.scenario.signalling_bits is None,
        )
        redone = None if shape.own_rows else first
        growing = Exchange(bind(_send_gradient, redone, optimise, shape=shape), _add_rows)
        answer = bind(_send_mixing, redone, optimise, shape=shape)
        exchanges = (growing,) * rounds + (Exchange(answer, bind(_adopt, exact=exact)),)
        start = Chain(first, bind(_report_rows, shape=shape))
        return Method(start, exchanges, _mixed if exact else last_reports)


class Shape(NamedTuple):
    """Of the first report, which both sides agree on beforehand."""

    sizes: Sizes
    rows: int
    packed: bool
    listed: int | None  # users

    @classmethod
    def of(cls, problem: Cran, rows: int | None, packed: bool = True) -> "Shape":
        sizes = problem.sizes
        return cls(sizes, min(rows or sizes.rank, sizes.rank), packed, problem.link.shortlist.size)

    @property
    def own_rows(self) -> int:
        """Those that are the radio head's design. From a whole channel, the centre works it out."""
        return self.sizes.dims * (self.rows < self.sizes.rank or bool(self.listed))

    @property
    def sent(self) -> tuple[np.ndarray, ...]:
        """Where its entries lie in V H."""
        diagonal = self.own_rows if self.packed else self.rows
        users = np.triu(np.ones((self.rows, self.listed or self.sizes.users)), -diagonal)
        return np.hstack([users, np.tri(self.rows, self.rows * bool(self.listed))]).nonzero()

    def entries(self, rounds: int = 0) -> int:
        """Of the whole protocol, for choosing sizes. The driver does the counting."""
        _, _, users, dims, _ = self.sizes
        columns = self.listed + self.rows + dims if self.listed else users
        return len(self.sent[0]) + dims * self.rows + rounds * dims * (2 * columns + dims)


class EdgeState(NamedTuple):
    w: Design
    basis: Inexact[Array, "row antenna"]


class CentreState(NamedTuple):
    reported: Reported
    mixing: Mixing


def _report_rows(local: Local, first: Step, *, shape: Shape) -> Step:
    w, (order, scale) = first.design, _layout(local.gain[local.rrh], shape)
    own, extra = w[: shape.own_rows], shape.rows - shape.own_rows
    rest = jnp.eye(len(local.h), dtype=w.dtype)[: None if extra else 0]
    if len(own) and extra:
        discounted = adjoint(local.h) * (1 + heard_elsewhere(local)[:, None]) ** -DISCOUNT
        rest = orthonormal_rows(leading_rows(adjoint(remove_span(discounted, own, 1)), extra), own)
    if extra:  # any rotation of these rows serves equally well, and this one makes them triangular
        heard = jax.lax.stop_gradient(matmul(rest, local.h[:, order]))
        rest = matmul(adjoint(jnp.linalg.qr(heard, mode="complete")[0]), rest)
    basis = jnp.concatenate([own, rest[:extra]])
    rows = matmul(basis, jnp.concatenate([local.h[:, order], _unlisted(local, basis)], 1))
    return Step(w, (rows / scale[None])[shape.sent], EdgeState(w, basis))


def _unlisted(local: Local, basis: Array) -> Inexact[Array, "antenna column"]:
    """Columns that `basis` sees with the unlisted users' covariance, and as a lower triangle."""
    if not local.link.shortlist.size:
        return local.h[:, :0]
    others = local.link.shortlist.others(local.h, local.gain[local.rrh])
    others = jnp.pad(others, ((0, 0), (0, max(len(basis) - others.shape[1], 0))))
    return matmul(others, adjoint(orthonormal_rows(matmul(basis, others))))


def _columns(local: Local, basis: Array) -> Inexact[Array, "antenna column"]:
    """The channel as later messages cover it."""
    wide = jnp.concatenate([local.h, _unlisted(local, basis)], 1)
    return local.link.shortlist.gather(wide, local.gain[local.rrh])


def _add_rows(local: Local, state: EdgeState, gradient: Array) -> Step:
    new = matmul(gradient, adjoint(_columns(local, state.basis)))
    new = orthonormal_rows(new, against=state.basis)
    basis = jnp.concatenate([state.basis, new])
    return Step(state.w, matmul(new, _columns(local, basis)), EdgeState(state.w, basis))


def _adopt(local: Local, state: EdgeState, mixing: Array, *, exact: bool) -> Step:
    step = report(matmul(mixing, state.basis), local)
    return step._replace(report=None) if exact else step


def _send_gradient(
    first: Callable, optimise: Callable, central: Central, *args: Any, shape: Shape
) -> Reply:
    reply = _send_mixing(first, optimise, central, *args, shape=shape)
    gradient = central.link.ascent(_mixed(central, reply.state, None), central.clusters)
    gradient = jax.vmap(central.link.shortlist.gather)(gradient, central.gain)
    return Reply(gradient, reply.state, reply.gradients + 1)


def _send_mixing(
    first: Callable,
    optimise: Callable,
    central: Central,
    state: CentreState | None,
    reports: Array,
    *,
    shape: Shape,
) -> Reply:
    def own_design(rows: Array, rrh: Array) -> Array:
        if shape.own_rows:
            return jnp.eye(shape.own_rows, shape.rows, dtype=rows.dtype)
        h = jnp.pad(rows, ((0, shape.sizes.antennas - shape.rows), (0, 0)))
        local = Local(h, central.gain, rrh, central.link, central.key, clusters=central.clusters)
        return orthonormal_rows(first(local).design[:, : shape.rows])

    if state is None:
        reported = jax.vmap(functools.partial(_unpack, shape=shape))(reports, central.gain)
        start = jax.vmap(own_design)(reported, jnp.arange(len(reports)))
    else:
        new = jax.vmap(central.link.shortlist.spread)(reports, central.gain)
        old = jnp.pad(state.reported, ((0, 0), (0, 0), (0, new.shape[2] - state.reported.shape[2])))
        reported = jnp.concatenate([old, new], 1)
        start = jnp.pad(state.mixing, ((0, 0), (0, 0), (0, reports.shape[1])))
    mixing, gradients = optimise(start, reported, central, state is not None)
    return Reply(mixing, CentreState(reported, mixing), gradients)


def _mixed(central: Central, state: CentreState, reports: None) -> Inexact[Array, "rrh dim wide"]:
    return matmul(state.mixing, state.reported)


def _layout(gain: Float[Array, " user"], shape: Shape) -> tuple[Int[Array, " listed"], Array]:
    """The order of a report's columns, and what each is divided by.

    Both sides know these, so they cost nothing. They leave the strongest users the fewest entries,
    and all entries of like size, which is what quantised signalling needs.
    """
    order = Shortlist(shape.listed).users(gain)
    unlisted = jnp.full(shape.rows * bool(shape.listed), gain.at[order].set(0).sum())
    return order, jnp.sqrt(1 + jnp.concatenate([gain[order], unlisted]))


def _unpack(report: Array, gain: Float[Array, " user"], shape: Shape) -> Inexact[Array, "row wide"]:
    scale = _layout(gain, shape)[1]
    rows = jnp.zeros((shape.rows, len(scale)), report.dtype).at[shape.sent].set(report)
    return Shortlist(shape.listed or len(gain)).spread(rows * scale[None], gain)
