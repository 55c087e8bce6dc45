"""`sketch`, `subspace` and `global`: the central processor designs W within reported rows.

A radio head picks L orthonormal rows V and reports V H once. The central processor returns the best
mixing A, so that W = A V, and it already knows F = A V H. `global` reports every row. `subspace`
first adds rows: for each dR/dF that it is sent, a radio head reports the K new directions of dR/dW.
"""

import functools
import math
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, Int

from cranjax.core.algorithm import Algorithm, Config
from cranjax.core.limits import MAX_ANTENNAS
from cranjax.core.method import Central, Exchange, Local, Method, Reply, Step, bind, last_reports
from cranjax.core.options import option
from cranjax.errors import InputError
from cranjax.fronthaul.methods.assignment import assign_users, priorities
from cranjax.fronthaul.methods.local import Design, heard_elsewhere, mmse_rows, report
from cranjax.fronthaul.methods.mixing import Mixing, optimise
from cranjax.fronthaul.problem import Cran, Sizes
from cranjax.numerics import lapack
from cranjax.numerics.eigen import leading_rows
from cranjax.numerics.linalg import adjoint, matmul, orthonormal_rows

DISCOUNT = 0.4  # the power of a user's strength elsewhere that divides its channel in choosing V
START_REGULARISER = 10.0
REFINING_HEAT = 0.5


class Global(Algorithm[Cran]):
    look = "#000000", "*", "-."
    central_steps: int | None = option(
        None, "gradients in one central optimisation (50; global: 200)", low=1, high=100_000
    )
    packed: bool = option(True, "send channel reports in triangular form, which is lossless")

    def resolved(self, problem: Cran) -> Self:
        return self.filled(central_steps=200)

    def build(self, problem: Cran) -> Method:
        return self.protocol(problem, _rank(problem.sizes))

    def protocol(self, problem: Cran, rows: Any, rounds: int = 0) -> Method:
        """Under quantised signalling, A V H is too coarse for beams, and F is reported last."""
        shape = {"shape": Shape(problem.sizes.dims, rows, self.packed)}
        exact, steps = problem.scenario.signalling_bits is None, self.central_steps
        growing = Exchange(bind(_send_gradient, steps=steps, **shape), _add_rows)
        closing = Exchange(bind(_send_mixing, steps=steps, **shape), bind(_adopt, exact=exact))
        exchanges = (growing,) * rounds + (closing,)
        return Method(bind(_report_rows, **shape), exchanges, _mixed if exact else last_reports)


class Sketch(Global):
    look = "#009E73", "D", "-"
    rows_per_dim: ClassVar[tuple[float, ...]] = (4.5, 1.5, 2, 3, 6, 8)  # the first is the default
    sketch_rows: int | None = option(
        None, "rows L in the first report (4.5 K; subspace: 5 K)", low=1, high=MAX_ANTENNAS
    )

    def resolved(self, problem: Cran) -> Self:
        _, antennas, _, dims, _ = problem.sizes
        rows = self.sketch_rows or min(math.ceil(self.rows_per_dim[0] * dims), _rank(problem.sizes))
        if not dims <= rows <= antennas:
            raise InputError(
                f"--sketch_rows={rows}, but it must be from K={dims} to the {antennas} antennas"
            )
        return self.filled(sketch_rows=rows, central_steps=50)

    def build(self, problem: Cran) -> Method:
        return self.protocol(problem, self.sketch_rows)

    def grid(self, problem: Cran, budget: int, rounds: int = 0) -> dict[str, Config]:
        """These sizes only pick candidates: the driver does the counting."""
        _, antennas, users, dims, _ = problem.sizes
        allowed = range(dims + 1, min(antennas, users) - rounds * dims)
        budget -= rounds * dims * (2 * users + dims)
        fitting = [n for n in allowed if n * (users + dims - (n - 1) / 2) <= budget]
        sizes = {round(ratio * dims) for ratio in self.rows_per_dim} | set(fitting[-1:])
        return {f" L={n}": {"sketch_rows": n} for n in allowed if n in sizes}


class Subspace(Sketch):
    look = "#882255", "p", "-"
    rows_per_dim = (5, 3)
    rounds: int = option(1, "subspace: rounds that add rows", low=0, high=1000)

    def resolved(self, problem: Cran) -> Self:
        """It stops growing once no K directions are left."""
        sized: Any = super().resolved(problem)
        left = (_rank(problem.sizes) - sized.sketch_rows) // problem.sizes.dims
        return sized.replace(rounds=max(0, min(self.rounds, left)))

    def build(self, problem: Cran) -> Method:
        return self.protocol(problem, self.sketch_rows, self.rounds)

    def grid(self, problem: Cran, budget: int, rounds: int = 1) -> dict[str, Config]:
        return super().grid(problem, budget, rounds)


class Shape(NamedTuple):
    """Of the first report, which both sides agree on beforehand."""

    dims: int
    rows: int
    packed: bool


class EdgeState(NamedTuple):
    w: Design
    basis: Inexact[Array, "row antenna"]


class CentreState(NamedTuple):
    reported: Inexact[Array, "rrh row user"]
    mixing: Mixing


def _rank(sizes: Sizes) -> int:
    """More rows than these would be empty."""
    return max(sizes.dims, min(sizes.antennas, sizes.users))


def _report_rows(local: Local, *, shape: Shape) -> Step:
    antennas, users = local.h.shape
    basis = jnp.eye(antennas, dtype=local.h.dtype)
    if shape.rows < min(antennas, users):
        basis = leading_rows(local.h * (1 + heard_elsewhere(local)[None]) ** -DISCOUNT, shape.rows)
    # Any rotation of the rows serves equally well, and this one makes V H triangular.
    order, scale = _layout(local.gain[local.rrh])
    rows = matmul(basis, local.h[:, order])
    rotation = lapack.call(functools.partial(jnp.linalg.qr, mode="complete"), rows)[0]
    rows = jnp.triu(matmul(adjoint(rotation), rows))
    basis, rows = matmul(adjoint(rotation), basis)[: shape.rows], rows[: shape.rows]
    w = matmul(_first_mixing(rows, _priorities(local.gain, shape)[local.rrh, order], shape), basis)
    return Step(w, (rows / scale[None])[_sent(shape, users)], EdgeState(w, basis))


def _add_rows(local: Local, state: EdgeState, gradient: Array) -> Step:
    new = orthonormal_rows(matmul(gradient, adjoint(local.h)), against=state.basis)
    return Step(
        state.w, matmul(new, local.h), EdgeState(state.w, jnp.concatenate([state.basis, new]))
    )


def _adopt(local: Local, state: EdgeState, mixing: Array, *, exact: bool) -> Step:
    step = report(matmul(mixing, state.basis), local)
    return step._replace(report=None) if exact else step


def _send_gradient(
    central: Central, state: CentreState | None, reports: Array, **options: Any
) -> Reply:
    reply = _send_mixing(central, state, reports, **options)
    gradient = central.link.ascent(_mixed(central, reply.state, None), central.clusters)
    return Reply(gradient, reply.state, reply.gradients + 1)


def _send_mixing(
    central: Central, state: CentreState | None, reports: Array, *, shape: Shape, steps: int
) -> Reply:
    if state is None:
        reported = jax.vmap(functools.partial(_unpack, shape=shape))(reports, central.gain)
        first = functools.partial(_first_mixing, shape=shape)
        start = jax.vmap(first)(reported, _priorities(central.gain, shape))
    else:
        reported = jnp.concatenate([state.reported, reports], 1)
        start = jnp.pad(state.mixing, ((0, 0), (0, 0), (0, reports.shape[1])))
    heat = 1.0 if state is None else REFINING_HEAT
    mixing, gradients = optimise(start, reported, central, steps, heat)
    return Reply(mixing, CentreState(reported, mixing), gradients)


def _mixed(central: Central, state: CentreState, reports: None) -> Inexact[Array, "rrh dim user"]:
    return matmul(state.mixing, state.reported)


def _first_mixing(rows: Inexact[Array, "row user"], priority: Array, shape: Shape) -> Array:
    return orthonormal_rows(mmse_rows(rows, priority, START_REGULARISER, shape.dims))


def _priorities(gain: Array, shape: Shape) -> Array:
    return priorities(gain, assign_users(shape.rows * gain, shape.dims))


def _layout(gain: Float[Array, " user"]) -> tuple[Int[Array, " user"], Float[Array, " user"]]:
    """The order of a report's columns, and what each is divided by.

    Both sides know these, so they cost nothing. They leave the strongest users the fewest entries,
    and all entries of like size, which is what quantised signalling needs.
    """
    order = jnp.argsort(-gain)
    return order, jnp.sqrt(1 + gain[order])


def _unpack(report: Array, gain: Float[Array, " user"], shape: Shape) -> Inexact[Array, "row user"]:
    order, scale = _layout(gain)
    rows = jnp.zeros((shape.rows, len(gain)), report.dtype).at[_sent(shape, len(gain))].set(report)
    return (rows * scale[None])[:, jnp.argsort(order)]


def _sent(shape: Shape, users: int) -> tuple[np.ndarray, ...]:
    """Where the entries of the first report lie in V H."""
    return np.triu_indices(shape.rows, 0 if shape.packed else -shape.rows, users)
