"""Runs a method on a batch of blocks, passing its messages and counting them."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree

from cranjax.core.codec import allowance, components, transmit
from cranjax.core.method import Bound, Central, Chain, Exchange, Local, Method, Reply, Step, bind
from cranjax.core.programs import program
from cranjax.numerics.devices import over_draws
from cranjax.numerics.precision import is_concrete

EXACT_BITS = 32  # what a real number that is not quantised is charged
UNROLLED = 8  # repeats, up to which a scan compiles no sooner, and is slower to differentiate


class Traffic(NamedTuple):
    """What one edge sends or is sent in a block. All edges' messages have one shape."""

    entries: float = 0  # a complex number is one
    bits: float = 0

    def plus(self, message: PyTree, bits: float | None) -> "Traffic":
        """This and one more message, whose arrays have the axes [block, edge, ...]."""
        arrays = jax.tree.leaves(message)
        entries = sum(math.prod(array.shape[2:]) for array in arrays)
        return Traffic(self.entries + entries, self.bits + sum(_bits(a, bits) for a in arrays))

    def times(self, share: float) -> "Traffic":
        return Traffic(self.entries * share, self.bits * share)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Ledger:
    up: Traffic = Traffic()  # to the centre
    down: Traffic = Traffic()
    round_trips: int = 0

    @property
    def total(self) -> Traffic:
        return Traffic(self.up.entries + self.down.entries, self.up.bits + self.down.bits)


class MessageBits(NamedTuple):
    """Bits per real component of the messages. None sends them exactly."""

    report: float | None = None
    reply: float | None = None
    last_report: float | None = None  # the one that the centre finishes from


class Trace(NamedTuple):
    """A run of a method. `steps` and `ledgers` have an item for the start and each round trip."""

    steps: list[Step]  # [block, edge, ...]
    replies: list[Reply]
    ledgers: list[Ledger]  # had the method stopped there
    output: PyTree  # what `finish` gave

    @property
    def gradients(self) -> Int[Array, " block"] | int:
        return sum(reply.gradients for reply in self.replies)


def run(
    method: Method,
    h: PyTree,
    central: Central,
    memory: PyTree = None,
    bits: MessageBits = MessageBits(),
    stopwatch: Callable | None = None,
) -> Trace:
    """Runs `method` for one slot. Without a stopwatch, this can be jitted and differentiated.

    Args:
        method: The protocol.
        h: Arrays [block, edge, ...], of which each edge sees only its own part.
        central: Arrays [block, ...], and one link. Edges see all of it too.
        memory: Arrays [block, edge, ...] that the edges kept from the slot before.
        bits: How finely messages are quantised.
        stopwatch: Times the edges and the centre apart.
    """
    call = stopwatch or _untimed
    act = functools.partial(at_edges, h, central, memory, stopwatch)
    send = functools.partial(sent, stopwatch=stopwatch)

    def round_trip(exchange: Exchange, last: tuple[Step, PyTree], turn: Any) -> tuple:
        step, state = last
        reports = send(step.report, bits.report)
        reply = call("central", _at_centre, bind(exchange.answer), central, turn, state, reports)
        message = send(reply.message, bits.reply)
        step = act(exchange.react, turn, step.state, message)
        return (step, reply.state), (step, reply)

    steps, state = [act(method.start, 0)], None
    replies: list[Reply] = []
    for exchange in method.exchanges:
        turns = range(len(steps), len(steps) + exchange.repeats)
        for step, reply in repeat(
            functools.partial(round_trip, exchange), (steps[-1], state), turns
        ):
            steps, replies, state = [*steps, step], [*replies, reply], reply.state
    reports = send(steps[-1].report, bits.last_report)
    output = call("central", _at_centre, bind(method.finish), central, 0, state, reports)

    ledgers, up, down = [], Traffic(), Traffic()
    for trips, step in enumerate(steps):
        down = down.plus(replies[trips - 1].message, bits.reply) if trips else down
        ledgers.append(Ledger(up.plus(step.report, bits.last_report), down, trips))
        up = up.plus(step.report, bits.report)
    return Trace(steps, replies, ledgers, output)


def at_edges(
    h: PyTree, central: Central, memory: PyTree, stopwatch: Callable | None, *call: Any
) -> Any:
    """Each edge calls `function(local, *own)`, where `call` is (function, turn, *own)."""
    if isinstance(call[0], Chain):
        act, (chain, turn) = functools.partial(at_edges, h, central, memory, stopwatch), call
        return act(chain.then, turn, act(chain.first, turn))
    known = Local(h, central.gain, 0, central.link, central.key, memory, central.clusters)
    return (stopwatch or _untimed)("edge", _at_edges, bind(call[0]), known, *call[1:])


def sent(message: PyTree, bits: float | None, stopwatch: Callable | None) -> PyTree:
    """What the other side decodes."""
    if bits is None:
        return message
    budgets = jax.tree.map(lambda array: _bits(array, bits), message)
    return (stopwatch or _untimed)("edge", _transmit, message, budgets)


def _untimed(side: str, function: Callable, *args: PyTree) -> PyTree:
    return function(*args)


def repeat(function: Callable, carry: PyTree, items: Sequence) -> list:
    """The outputs of `function(carry, item)`, call by call. While compiling, the calls that remain
    once the carry keeps its shapes become one `lax.scan`."""

    def kinds(tree: PyTree) -> PyTree:
        return jax.tree.structure(tree), [(x.shape, x.dtype) for x in jax.tree.leaves(tree)]

    outputs: list = []
    for done, item in enumerate(items):
        before, (carry, output) = kinds(carry), function(carry, item)
        outputs.append(output)
        left = items[done + 1 :]
        if len(left) >= UNROLLED and not is_concrete(carry) and kinds(carry) == before:
            stacked = jax.lax.scan(function, carry, jax.tree.map(lambda *x: jnp.array(x), *left))[1]
            return outputs + [jax.tree.map(lambda x, i=i: x[i], stacked) for i in range(len(left))]
    return outputs


def _bits(array: Any, bits: float | None) -> int:
    size = math.prod(array.shape[2:])
    if not jnp.issubdtype(array.dtype, jnp.inexact):
        return size * (1 if array.dtype == bool else 8 * array.dtype.itemsize)
    parts = size * components(array)
    return parts * EXACT_BITS if bits is None else allowance(parts, bits)


def _key(data: Array, turn: Array, side: Array | int) -> Array:
    return jax.random.fold_in(jax.random.fold_in(jax.random.wrap_key_data(data), turn), side)


@program()
def _at_edges(function: Bound, known: Local, turn: Array, *own: PyTree) -> Any:
    def one_edge(local: Local, *own: PyTree) -> Any:
        key = _key(local.key, turn, 1 + local.rrh)
        return function(local._replace(link=known.link, key=key), *own)

    edges = jax.vmap(one_edge, (Local(0, None, 0, None, None, 0, None), *[0] * len(own)))
    rrh = jnp.arange(jax.tree.leaves(known.h)[0].shape[1])
    blocks = over_draws(lambda local, *own: edges(local._replace(rrh=rrh), *own))
    return blocks(known._replace(rrh=None, link=None), *own)


@program()
def _at_centre(function: Bound, central: Central, turn: Array, *args: PyTree) -> Any:
    def one_block(known: Central, *args: PyTree) -> Any:
        return function(known._replace(link=central.link, key=_key(known.key, turn, 0)), *args)

    return over_draws(one_block)(central._replace(link=None), *args)


@program()
def _transmit(message: PyTree, budgets: PyTree) -> PyTree:
    return jax.tree.map(jax.vmap(jax.vmap(transmit, (0, None)), (0, None)), message, budgets)
