"""Gradient exchange: radio heads report F, and the central processor returns dR/dF.

Since dR/dW = (dR/dF) H^H, which is (19), a radio head can follow the network's objective without
sending H. T rounds cost (2T + 1) KN entries. The methods differ only in the steps that they take.
"""

from collections.abc import Callable

import jax
from jaxtyping import Array, Inexact

from cranjax.core.algorithm import Algorithm, Config
from cranjax.core.method import Central, Exchange, Method, Reply
from cranjax.core.options import option
from cranjax.fronthaul.methods.local import Design
from cranjax.fronthaul.problem import Cran
from cranjax.numerics.linalg import adjoint, matmul, remove_span


class GradientExchange(Algorithm[Cran]):
    central = True
    rounds: int = option(4, "gd, adam, rmsprop, meta-gru: rounds of gradients", low=0, high=1000)

    def grid(self, problem: Cran, budget: int) -> dict[str, Config]:
        most = min((budget // (problem.sizes.dims * problem.sizes.users) - 1) // 2, 32)
        return {f" T={t}": {"rounds": t} for t in sorted({1, 2, 3, 4, 8, most}) if t > 0}


def gradient_exchange(start: Callable, react: Callable, rounds: int) -> Method:
    return Method(start, (Exchange(_send_gradient, react, rounds),))


def _send_gradient(central: Central, state: None, f: Array) -> Reply:
    # Training takes the gradient as data, and so needs no second derivatives.
    return Reply(central.link.ascent(jax.lax.stop_gradient(f), central.clusters), gradients=1)


def turning(w: Design, gradient: Inexact[Array, "dim user"], h: Array) -> Design:
    """dR/dW less its part within W's own span, which making the rows orthonormal would undo."""
    return remove_span(matmul(gradient, adjoint(h)), w, passes=1)
