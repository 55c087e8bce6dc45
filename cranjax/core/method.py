"""A protocol: pure functions for the edges, and pure functions for the centre.

An edge is a radio head or a user, and the centre is the central processor or a station. Each
function is written for one draw, and an edge's for one edge. Its arguments are all that it can
see, so a method learns about the rest of the network only through counted messages.
"""

import dataclasses
import operator
import sys
import types
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import jax
from jaxtyping import Array, Int, PyTree


class Local(NamedTuple):
    """What one edge knows."""

    h: PyTree  # its own channel: [antenna, user] at a radio head
    gain: PyTree  # the slowly varying gains of the whole network: [rrh, user]
    rrh: Any  # its own number among the edges
    link: Any = None  # how rates are made: a `cranjax.Link` at a radio head
    key: Any = None  # a random key, new for each edge each time that it acts
    memory: PyTree = None  # the state of its `Refit` after the slot before, if the method has one
    clusters: PyTree = None  # [user, member]: the radio heads that serve each user


class Central(NamedTuple):
    """What the centre knows before any message arrives."""

    gain: PyTree = None
    clusters: PyTree = None  # [user, member]: the radio heads that serve each user
    link: Any = None
    key: Any = None


class Step(NamedTuple):
    """What an edge has after it acts."""

    design: PyTree  # the matrix it would use if the protocol ended here
    report: PyTree  # the message that it sends to the centre
    state: PyTree = None  # what it remembers


class Reply(NamedTuple):
    """What the centre has after it acts."""

    message: PyTree  # one message per edge, along the first axis
    state: PyTree = None
    gradients: Int[Array, ""] | int = 0  # evaluations of the objective's gradient


class Exchange(NamedTuple):
    """A round trip, which is made `repeats` times."""

    answer: Callable[[Central, PyTree, PyTree], Reply]  # (central, state, reports)
    react: Callable[[Local, PyTree, PyTree], Step]  # (local, state, message)
    repeats: int = 1


class Guide(NamedTuple):
    """The last `Step` of the newest run of the protocol whose replies have all arrived."""

    design: PyTree
    state: PyTree
    age: Int[
        Array, ""
    ]  # slots since its channel; negative, with arrays of zeros, until one arrives


@dataclasses.dataclass(frozen=True)
class Refit:
    """What an edge does in every block of a grid, in place of holding its last design.

    `step(local, guide)` reports F, and its state is the next slot's `local.memory`. Where the
    centre transmits from a report that is some slots old, `keep(local, design, report)` is given
    that slot's, and returns the design to apply now.
    """

    init: Callable[[Local], PyTree]
    step: Callable[[Local, Guide], Step]
    keep: Callable[[Local, PyTree, PyTree], PyTree] | None = None
    lead: int = 0  # slots that pass before the protocol first runs


def last_reports(central: Central, state: PyTree, reports: PyTree) -> PyTree:
    return reports


@dataclasses.dataclass(frozen=True)
class Method:
    """A protocol: the edges start, some round trips follow, and the centre finishes.

    `finish(central, state, reports)` gives what the centre transmits or receives with: the
    effective channel F for fronthaul, and the precoders for limited feedback.
    """

    start: Callable[[Local], Step]
    exchanges: tuple[Exchange, ...] = ()
    finish: Callable[[Central, PyTree, PyTree], PyTree] = last_reports
    refit: Refit | None = None

    @property
    def round_trips(self) -> int:
        return sum(exchange.repeats for exchange in self.exchanges)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Bound:
    """A function with some arguments filled in, which `jax.jit` takes as an argument."""

    arrays: tuple[PyTree, ...]
    function: Callable = dataclasses.field(metadata={"static": True})
    options: tuple[tuple[str, Hashable], ...] = dataclasses.field(metadata={"static": True})

    def __call__(self, *args: Any) -> Any:
        return self.function(*self.arrays, *args, **dict(self.options))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Chain:
    """An edge's `then(local, first(local))`. Methods that begin alike share `first`'s code."""

    first: Bound
    then: Bound

    def __call__(self, local: Local) -> Step:
        return self.then(local, self.first(local))


def bind(function: Callable, *arrays: PyTree, **options: Hashable) -> Any:
    """Like `functools.partial`, but compiled code is shared by all bindings of equal `options`.

    The leading `arrays`, such as weights and step sizes, are traced and can be differentiated.
    So is a Flax network that is the function, or that owns it.
    """
    if isinstance(function, Bound | Chain) and not arrays and not options:
        return function
    if is_network(function):
        function, arrays = operator.call, (function, *arrays)
    elif isinstance(function, types.MethodType) and is_network(function.__self__):
        arrays, function = (function.__self__, *arrays), function.__func__
    return Bound(arrays, function, tuple(options.items()))


def is_network(thing: Any) -> bool:
    """Whether it is an `nnx.Module`. Flax is slow to import, and is loaded if there are any."""
    return "flax.nnx" in sys.modules and isinstance(thing, sys.modules["flax.nnx"].Module)
