"""`local-dnn` and `meta-gru`: a network designs the first W, and a GRU takes the steps."""

from typing import Protocol

import jax.numpy as jnp
from jaxtyping import Array, Inexact, PyTree

from cranjax.core.method import Local, Method, Step, bind
from cranjax.fronthaul.methods.exchange import gradient_exchange
from cranjax.fronthaul.methods.local import Design, report
from cranjax.settings.fronthaul import Problem

DECAY = 1.5  # the power of the round's number by which steps shrink after the trained rounds


class Networks(Protocol):
    """One radio head's networks. All radio heads share the weights."""

    def begin(self, local: Local, dims: int, network_gains: Array) -> tuple[Design, PyTree]:
        """The first rows, and the first memory: a named tuple with the GRU's `hidden` state."""

    def refine(
        self, local: Local, w: Design, memory: PyTree, gradient: Inexact[Array, "dim user"]
    ) -> tuple[Design, PyTree]:
        """The next rows and memory, given dR/dF at `w`."""


def local_dnn(model: Networks, network_gains: Array, local: Local, *, dims: int) -> Design:
    return model.begin(local, dims, network_gains)[0]


def meta_gru(
    model: Networks,
    problem: Problem,
    dims: int,
    rounds: int,
    trained_rounds: int,
    network_gains: Array | bool = True,
) -> Method:
    start = bind(_begin, model, network_gains, dims=dims)
    return gradient_exchange(start, bind(_refine, model, trained_rounds), problem, rounds)


def _begin(model: Networks, network_gains: Array, local: Local, *, dims: int) -> Step:
    rows, memory = model.begin(local, dims, network_gains)
    step = report(rows, local)
    return step._replace(state=(step.design, memory, jnp.float32(1)))


def _refine(
    model: Networks, trained_rounds: Array, local: Local, state: PyTree, gradient: Array
) -> Step:
    """A GRU that runs on past the rounds it was trained for drifts, and the rate collapses.

    So its last trained step is repeated instead, ever more gently.
    """
    w, before, number = state
    rows, memory = model.refine(local, w, before, gradient)
    hidden = jnp.where(number < trained_rounds, memory.hidden, before.hidden)
    step = report(w + jnp.minimum(1, trained_rounds / number) ** DECAY * (rows - w), local)
    return step._replace(state=(step.design, memory._replace(hidden=hidden), number + 1))
