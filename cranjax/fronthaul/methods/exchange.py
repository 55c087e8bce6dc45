"""Gradient exchange: radio heads report F, and the central processor returns dR/dF.

Since dR/dW = (dR/dF) H^H, a radio head can follow the network's objective without sending H.
T rounds cost (2T + 1) KN entries. The methods differ only in how they turn gradients into steps.
"""

from collections.abc import Callable

import jax
import optax
from jaxtyping import Array, Inexact, PyTree

from cranjax.core.method import Exchange, Local, Method, Reply, Step, bind
from cranjax.fronthaul.draws import Central
from cranjax.fronthaul.methods.local import Design, report
from cranjax.fronthaul.rates import Effective
from cranjax.fronthaul.utilities import ascent
from cranjax.numerics.linalg import adjoint, matmul, remove_span
from cranjax.settings.fronthaul import Problem

OPTIMISERS = {"gd": optax.identity, "adam": optax.scale_by_adam, "rmsprop": optax.scale_by_rms}


def gradient_exchange(
    start: Callable[[Local], Step],
    react: Callable[[Local, PyTree, Inexact[Array, "dim user"]], Step],
    problem: Problem,
    rounds: int,
) -> Method:
    return Method(start, (Exchange(bind(_send_gradient, problem=problem), react, rounds),))


def _send_gradient(central: Central, state: None, f: Effective, *, problem: Problem) -> Reply:
    # Training takes the gradient as data, and so needs no second derivatives.
    return Reply(ascent(jax.lax.stop_gradient(f), central.clusters, problem), gradients=1)


def first_order(
    name: str, design: Callable[[Local], Design], step_size: float, problem: Problem, rounds: int
) -> Method:
    """`gd`, `adam` or `rmsprop` at a constant step size, from the rows that `design` gives."""
    start = bind(_start, bind(design), name=name)
    return gradient_exchange(start, bind(_step, step_size, name=name), problem, rounds)


def _start(design: Callable[[Local], Design], local: Local, *, name: str) -> Step:
    step = report(design(local), local)
    return step._replace(state=(step.design, OPTIMISERS[name]().init(step.design)))


def _step(step_size: Array, local: Local, state: PyTree, gradient: Array, *, name: str) -> Step:
    w, moments = state
    direction, moments = OPTIMISERS[name]().update(turning(w, gradient, local.h), moments)
    step = report(w + step_size * direction, local)
    return step._replace(state=(step.design, moments))


def turning(w: Design, gradient: Inexact[Array, "dim user"], h: Array) -> Design:
    """dR/dW less its part within W's own span, which making the rows orthonormal would undo."""
    return remove_span(matmul(gradient, adjoint(h)), w, passes=1)
