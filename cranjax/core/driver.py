"""Runs a method on a batch of draws, passing its messages and counting them."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PyTree

from cranjax.core.codec import allowance, components, transmit
from cranjax.core.method import Bound, Exchange, Local, Method, Reply, Step, bind
from cranjax.core.stopwatch import Stopwatch

EXACT_BITS = 32  # what a real number that is not quantised is charged
UNROLLED_TRIPS = 8  # up to which a scan compiles no sooner, and is slower to differentiate


class Cost(NamedTuple):
    """Signalling per edge and coherence block, both directions together."""

    entries: int = 0  # a complex number is one
    bits: int = 0
    round_trips: int = 0

    def plus(self, message: PyTree, precision: float | None, round_trips: int = 0) -> "Cost":
        """This cost and one more message, whose arrays have the axes [draw, edge, ...]."""
        entries, bits = self.entries, self.bits
        for array in jax.tree.leaves(message):
            size = math.prod(array.shape[2:])
            entries += size
            bits += _bits(array, size, precision)
        return Cost(entries, bits, self.round_trips + round_trips)


class Precision(NamedTuple):
    """Bits per real component of the messages. None sends them exactly."""

    report: float | None = None
    reply: float | None = None
    last_report: float | None = None  # the one that the centre finishes from


class Trace(NamedTuple):
    """A run of a method. The lists have one item for the start and one per round trip."""

    designs: list[PyTree]  # [draw, edge, ...]
    costs: list[Cost]  # had the method stopped there
    output: PyTree  # what `finish` gave
    gradients: Int[Array, " draw"] | int
    trips: list[tuple[PyTree, PyTree]]  # each round trip's report and reply, before quantising


def run(
    method: Method,
    h: PyTree,
    gain: PyTree,
    central: PyTree,
    precision: Precision | None = None,
    stopwatch: Stopwatch | None = None,
) -> Trace:
    """Runs `method`. Without a stopwatch, this can be jitted and differentiated.

    Args:
        method: The protocol.
        h: Arrays [draw, edge, ...], of which each edge sees only its own part.
        gain: Arrays [draw, ...] that every edge sees, or None.
        central: Arrays [draw, ...] that the centre sees, or None.
        precision: How finely messages are quantised.
        stopwatch: Times the edges and the centre apart.
    """
    bits, reply_bits, last_bits = precision or Precision()
    call = stopwatch or (lambda side, function, *args: function(*args))

    def send(message: PyTree, bits: float | None) -> PyTree:
        return message if bits is None else call("edge", _transmit(bits), message)

    def round_trip(exchange: Exchange, last: tuple[Step, PyTree]) -> tuple[tuple, Reply]:
        step, state = last
        reports = send(step.report, bits)
        reply = call("central", _at_centre, bind(exchange.answer), central, state, reports)
        message = send(reply.message, reply_bits)
        step = call("edge", _at_edges, bind(exchange.react), h, gain, step.state, message)
        return (step, reply.state), reply

    step, state = call("edge", _at_edges, bind(method.start), h, gain), None
    designs, costs = [step.design], [Cost().plus(step.report, last_bits)]
    sent, trips = Cost(), []
    gradients: Array | int = 0
    for exchange in method.exchanges:
        trip = functools.partial(round_trip, exchange)
        for carry, reply in _repeat(trip, (step, state), exchange.repeats, stopwatch is None):
            sent = sent.plus(step.report, bits).plus(reply.message, reply_bits, round_trips=1)
            trips.append((step.report, reply.message))
            step, state = carry
            gradients += reply.gradients
            designs.append(step.design)
            costs.append(sent.plus(step.report, last_bits))
    reports = send(step.report, last_bits)
    output = call("central", _at_centre, bind(method.finish), central, state, reports)
    return Trace(designs, costs, output, gradients, trips)


def _bits(array: Array, size: int, precision: float | None) -> int:
    if array.dtype == jnp.bool_:
        return size
    if jnp.issubdtype(array.dtype, jnp.integer):
        return size * 8 * array.dtype.itemsize
    parts = size * components(array)
    return parts * EXACT_BITS if precision is None else allowance(parts, precision)


def _repeat(trip: Callable, carry: Any, repeats: int, scan: bool) -> list[tuple[Any, Reply]]:
    """Each repeat's carry and reply: from one `lax.scan`, or call by call, which can be timed."""
    if scan and repeats > UNROLLED_TRIPS:

        def body(carry: Any, _: None) -> tuple:
            carry, reply = trip(carry)
            return carry, (carry, reply)

        stacked: tuple = jax.lax.scan(body, carry, length=repeats)[1]
        return [jax.tree.map(lambda x, i=i: x[i], stacked) for i in range(repeats)]
    trips = []
    for _ in range(repeats):
        trips.append(trip(carry))
        carry = trips[-1][0]
    return trips


@jax.jit
def _at_edges(function: Bound, h: PyTree, gain: PyTree, *own: PyTree) -> Step:
    def one_draw(h: PyTree, gain: PyTree, *own: PyTree) -> Step:
        def one_edge(h: PyTree, index: Array, *own: PyTree) -> Step:
            return function(Local(h, gain, index), *own)

        return jax.vmap(one_edge)(h, jnp.arange(len(jax.tree.leaves(h)[0])), *own)

    return jax.vmap(one_draw)(h, gain, *own)


@jax.jit
def _at_centre(function: Bound, *args: PyTree) -> Any:
    return jax.vmap(function)(*args)


@functools.cache
def _transmit(bits: float) -> Callable[[PyTree], PyTree]:
    each = jax.vmap(jax.vmap(functools.partial(transmit, bits=bits)))
    return jax.jit(functools.partial(jax.tree.map, each))
