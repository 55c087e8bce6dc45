"""`sketch`, `subspace` and `global`: the central processor designs W within reported rows.

A radio head picks L orthonormal rows V and reports V H once. The central processor returns the best
mixing A, so that W = A V, and it already knows F = A V H. `global` reports every row. `subspace`
first adds rows: for each dR/dF that it is sent, a radio head reports the K new directions of dR/dW.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, Int

from cranjax.core.method import Exchange, Local, Method, Reply, Step, bind, last_reports
from cranjax.fronthaul.assignment import assign_users, priorities
from cranjax.fronthaul.draws import Central
from cranjax.fronthaul.methods.local import Design, heard_elsewhere, mmse_rows, report
from cranjax.fronthaul.methods.mixing import Mixing, optimise
from cranjax.fronthaul.rates import Effective
from cranjax.fronthaul.utilities import ascent
from cranjax.numerics import lapack
from cranjax.numerics.eigen import leading_rows
from cranjax.numerics.linalg import adjoint, matmul, orthonormal_rows
from cranjax.settings.fronthaul import Problem

DISCOUNT = 0.4  # the power of a user's strength elsewhere that divides its channel in choosing V
START_REGULARISER = 10.0
REFINING_HEAT = 0.5


class Terms(NamedTuple):
    """What both sides agree on beforehand."""

    problem: Problem
    dims: int
    rows: int
    steps: int
    packed: bool = True


class Known(NamedTuple):
    """The central processor's state."""

    reported: Inexact[Array, "rrh row user"]
    mixing: Mixing


def sketch(terms: Terms, rounds: int = 0, exact: bool = True) -> Method:
    """A sketch that grows for `rounds` rounds.

    Unless signalling is `exact`, A V H is too coarse for beamforming, and F is reported last.
    """
    growing = Exchange(bind(_send_gradient, terms=terms), _add_rows)
    closing = Exchange(bind(_send_mixing, terms=terms), bind(_adopt, exact=exact))
    start = bind(_report_rows, terms=terms)
    return Method(start, (growing,) * rounds + (closing,), _mixed if exact else last_reports)


def _report_rows(local: Local, *, terms: Terms) -> Step:
    antennas, users = local.h.shape
    basis = jnp.eye(antennas, dtype=local.h.dtype)
    if terms.rows < min(antennas, users):
        basis = leading_rows(local.h * (1 + heard_elsewhere(local)) ** -DISCOUNT, terms.rows)
    # Any rotation of the rows serves equally well, and this one makes V H triangular.
    order, scale = _layout(local.gain[local.rrh])
    rows = matmul(basis, local.h[:, order])
    rotation = lapack.call(functools.partial(jnp.linalg.qr, mode="complete"), rows)[0]
    rows = jnp.triu(matmul(adjoint(rotation), rows))
    basis, rows = matmul(adjoint(rotation), basis)[: terms.rows], rows[: terms.rows]
    w = matmul(_first_mixing(rows, _priorities(local.gain, terms)[local.rrh, order], terms), basis)
    return Step(w, (rows / scale)[_sent(terms, users)], (w, basis))


def _add_rows(local: Local, state: tuple[Design, Array], gradient: Array) -> Step:
    w, basis = state
    new = orthonormal_rows(matmul(gradient, adjoint(local.h)), against=basis)
    return Step(w, matmul(new, local.h), (w, jnp.concatenate([basis, new])))


def _adopt(local: Local, state: tuple[Design, Array], mixing: Array, *, exact: bool) -> Step:
    step = report(matmul(mixing, state[1]), local)
    return step._replace(report=None) if exact else step


def _send_gradient(central: Central, known: Known | None, reports: Array, *, terms: Terms) -> Reply:
    reply = _send_mixing(central, known, reports, terms=terms)
    gradient = ascent(_mixed(central, reply.state, None), central.clusters, terms.problem)
    return Reply(gradient, reply.state, reply.gradients + 1)


def _send_mixing(central: Central, known: Known | None, reports: Array, *, terms: Terms) -> Reply:
    if known is None:
        reported = jax.vmap(functools.partial(_unpack, terms=terms))(reports, central.gain)
        first = functools.partial(_first_mixing, terms=terms)
        start = jax.vmap(first)(reported, _priorities(central.gain, terms))
    else:
        reported = jnp.concatenate([known.reported, reports], 1)
        start = jnp.pad(known.mixing, ((0, 0), (0, 0), (0, reports.shape[1])))
    heat = 1.0 if known is None else REFINING_HEAT
    mixing, gradients = optimise(
        start, reported, central.clusters, terms.problem, terms.steps, heat
    )
    return Reply(mixing, Known(reported, mixing), gradients)


def _mixed(central: Central, known: Known, reports: None) -> Effective:
    return matmul(known.mixing, known.reported)


def _first_mixing(rows: Inexact[Array, "row user"], priority: Array, terms: Terms) -> Array:
    return orthonormal_rows(mmse_rows(rows, priority, START_REGULARISER, terms.dims))


def _priorities(gain: Array, terms: Terms) -> Array:
    return priorities(gain, assign_users(terms.rows * gain, terms.dims))


def _layout(gain: Float[Array, " user"]) -> tuple[Int[Array, " user"], Float[Array, " user"]]:
    """The order of a report's columns, and what each is divided by.

    Both sides know these, so they cost nothing. They leave the strongest users the fewest entries,
    and all entries of like size, which is what quantised signalling needs.
    """
    order = jnp.argsort(-gain)
    return order, jnp.sqrt(1 + gain[order])


def _unpack(report: Array, gain: Float[Array, " user"], terms: Terms) -> Inexact[Array, "row user"]:
    order, scale = _layout(gain)
    rows = jnp.zeros((terms.rows, len(gain)), report.dtype).at[_sent(terms, len(gain))].set(report)
    return (rows * scale)[:, jnp.argsort(order)]


def _sent(terms: Terms, users: int) -> tuple[np.ndarray, ...]:
    """Where the entries of the first report lie in V H."""
    return np.triu_indices(terms.rows, 0 if terms.packed else -terms.rows, users)
