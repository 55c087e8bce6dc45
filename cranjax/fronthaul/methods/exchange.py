"""Gradient exchange: radio heads report F, and the central processor returns dR/dF.

Since dR/dW = (dR/dF) H^H, which is (19), a radio head can follow the network's objective without
sending H. T rounds cost (2T + 1) KN entries. The methods differ only in the steps that they take.
"""

from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import Array, Inexact

from cranjax.core.algorithm import Algorithm, Config
from cranjax.core.method import Central, Exchange, Local, Method, Reply, Step, bind
from cranjax.core.options import option
from cranjax.fronthaul.methods.local import Design
from cranjax.fronthaul.problem import Cran
from cranjax.numerics.linalg import adjoint, matmul, remove_span


class GradientExchange(Algorithm[Cran]):
    central = True
    rounds: int = option(4, "gd, adam, rmsprop, meta-gru: rounds of gradients", low=0, high=1000)

    def grid(self, problem: Cran, budget: int) -> dict[str, Config]:
        most = min((budget // problem.report_entries - 1) // 2, 32)
        return {f" T={t}": {"rounds": t} for t in sorted({1, 2, 3, 4, 8, most}) if t > 0}


def gradient_exchange(start: Callable, react: Callable, rounds: int) -> Method:
    """`react(local, state, dR/dF)` keeps its design in `state.w`."""
    return Method(start, (Exchange(_send_gradient, bind(_receive, react), rounds),))


def _send_gradient(central: Central, state: None, f: Array) -> Reply:
    link, gain = central.link, central.gain
    # Training takes the gradient as data, and so needs no second derivatives.
    gradient = link.ascent(
        link.shortlist.at_centre(jax.lax.stop_gradient(f), gain), central.clusters
    )
    return Reply(jax.vmap(link.shortlist.gather)(gradient, gain), gradients=1)


def _receive(react: Callable, local: Local, state: Any, reply: Array) -> Step:
    f = jax.lax.stop_gradient(matmul(state.w, local.h))
    return react(local, state, local.link.shortlist.fill(reply, f, local.gain[local.rrh]))


def turning(w: Design, gradient: Inexact[Array, "dim user"], h: Array) -> Design:
    """dR/dW less its part within W's own span, which making the rows orthonormal would undo."""
    return remove_span(matmul(gradient, adjoint(h)), w, passes=1)
