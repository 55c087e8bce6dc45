"""`gd`, `adam` and `rmsprop`: (20) and its variants, at a constant step size."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import optax
from jaxtyping import Array, PyTree

from cranjax.core.algorithm import Learned, Validation
from cranjax.core.method import Chain, Local, Method, Step, bind
from cranjax.core.options import option
from cranjax.core.tuning import best_step_size
from cranjax.fronthaul.methods.exchange import GradientExchange, gradient_exchange, turning
from cranjax.fronthaul.methods.learned import FromLocalDnn
from cranjax.fronthaul.methods.local import Design, LocalMmse, report
from cranjax.fronthaul.problem import Cran


class State(NamedTuple):
    w: Design
    moments: PyTree


class GradientAscent(GradientExchange, LocalMmse, FromLocalDnn):
    """It has the options of both methods that it may start from."""

    look = "#999933", "1", ":"
    optimiser: ClassVar[Any] = staticmethod(optax.identity)
    step_size: float | None = option(
        None, "step of gd, adam and rmsprop (tuned on validation draws)", low=0, high=1e6
    )
    start: str = option(
        "local-dnn", "where gd, adam and rmsprop start", choices=("local-dnn", "local-mmse")
    )

    def learned(self) -> Learned | None:
        return self.local_dnn() if self.start == "local-dnn" else None

    def tuned(self, problem: Cran, validation: Validation) -> Self:
        if self.step_size is not None:
            return self
        return self.replace(
            step_size=best_step_size(lambda size: validation.value(self.replace(step_size=size)))
        )

    def build(self, problem: Cran) -> Method:
        first = (self.learned() or self.part(LocalMmse)).build(problem).start
        start = Chain(bind(first), bind(_start, optimiser=self.optimiser))
        step = bind(_step, self.step_size, optimiser=self.optimiser)
        return gradient_exchange(start, step, self.rounds)


class Adam(GradientAscent):
    look = "#CC79A7", "P", "--"
    optimiser = staticmethod(optax.scale_by_adam)


class RmsProp(GradientAscent):
    look = "#44AA99", "2", "-."
    optimiser = staticmethod(optax.scale_by_rms)


def _start(local: Local, step: Step, *, optimiser: Callable) -> Step:
    return step._replace(state=State(step.design, optimiser().init(step.design)))


def _step(size: Array, local: Local, state: State, gradient: Array, *, optimiser: Callable) -> Step:
    direction, moments = optimiser().update(turning(state.w, gradient, local.h), state.moments)
    step = report(state.w + size * direction, local)
    return step._replace(state=State(step.design, moments))
