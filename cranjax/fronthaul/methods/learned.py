"""`local-dnn` and `meta-gru`: a network designs the first W, and a GRU takes the steps."""

from typing import Protocol

from jaxtyping import Array, Inexact, PyTree

from cranjax.core.method import Local, Method, Step, bind
from cranjax.fronthaul.methods.exchange import gradient_exchange
from cranjax.fronthaul.methods.local import Design, report
from cranjax.settings.fronthaul import Problem


class Networks(Protocol):
    """One radio head's networks. All radio heads share the weights."""

    def begin(self, local: Local, dims: int, network_gains: Array) -> tuple[Design, PyTree]:
        """The first rows, and the optimiser's first memory."""

    def refine(
        self, local: Local, w: Design, memory: PyTree, gradient: Inexact[Array, "dim user"]
    ) -> tuple[Design, PyTree]:
        """The next rows and memory, given dR/dF at `w`."""


def local_dnn(model: Networks, network_gains: Array, local: Local, *, dims: int) -> Design:
    return model.begin(local, dims, network_gains)[0]


def meta_gru(
    model: Networks, problem: Problem, dims: int, rounds: int, network_gains: Array | bool = True
) -> Method:
    start = bind(_begin, model, network_gains, dims=dims)
    return gradient_exchange(start, bind(_refine, model), problem, rounds)


def _begin(model: Networks, network_gains: Array, local: Local, *, dims: int) -> Step:
    return _remember(local, *model.begin(local, dims, network_gains))


def _refine(model: Networks, local: Local, state: PyTree, gradient: Array) -> Step:
    w, memory = state
    return _remember(local, *model.refine(local, w, memory, gradient))


def _remember(local: Local, rows: Design, memory: PyTree) -> Step:
    step = report(rows, local)
    return step._replace(state=(step.design, memory))
