"""Runs a method through the slots of a grid, so that no message is used before it arrives.

The protocol runs on one slot's channel, for the middle band of each group. With r round trips, its
design comes into use r x `round_trip_slots` later. In every block, a radio head holds that design
or refits it, and reports F. The uplink's beams use that report, and the downlink's an older one.

One function advances a slot, and is called in a loop or, while compiling, scanned.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree

from cranjax.core import driver
from cranjax.core.method import Guide, Local, Method, Step
from cranjax.core.problem import Outcome, Rates, Record
from cranjax.core.programs import program
from cranjax.errors import InputError
from cranjax.fronthaul.blocks import Blocks
from cranjax.fronthaul.link.scoring import score
from cranjax.fronthaul.link.shortlist import filled, shortened
from cranjax.numerics.linalg import matmul, orthonormal_rows
from cranjax.numerics.precision import is_concrete

STORED_SLOTS = 8  # past which a gradient computes each slot again, and stores only the carry
REFIT_TURN = 2**20  # for the keys of what happens outside the protocol


class Run(NamedTuple):
    """What a run of the protocol leaves behind, for each group of bands."""

    design: Array
    state: PyTree  # if the method refits
    f: Any  # if it serves as the block's report
    gradients: Array


class Report(NamedTuple):
    design: Array
    f: Array  # as the centre decoded it
    known: Array  # what the beams are made from: that, unless they are given the truth


class Carry(NamedTuple):
    memory: PyTree
    pending: tuple[Run, ...]  # newest first
    current: Run
    reports: tuple[Report, ...]  # on their way through the centre, newest first
    rates: Rates


class Timeline:
    """One method on one batch of drops. `ledger` is what it sends per block."""

    def __init__(
        self, problem: Any, method: Method, slots: Sequence[Blocks], stopwatch: Callable | None
    ) -> None:
        self.problem, self.method, self.slots, self.stopwatch = problem, method, slots, stopwatch
        self.scenario = s = problem.scenario
        self.period, self.lead = s.slots_per_design or 1, method.refit.lead if method.refit else 0
        self.delay = method.round_trips * s.round_trip_slots
        self.lag = s.report_lag
        self.groups = np.arange(s.bands) // (s.bands_per_design or 1)
        sizes = np.bincount(self.groups)
        self.middles = np.cumsum(sizes) - sizes + sizes // 2
        self.is_fresh = not (self.delay or method.refit or self.period > 1 or sizes.max() > 1)
        first = slots[0]
        self._memory = method.refit and self._at_edges(first, None, method.refit.init)
        self._shapes, ledgers = jax.eval_shape(self._design, first, self._memory, None)
        self.ledger = self._per_block(ledgers, first)

    def run(self, record: Record | None) -> Outcome:
        s, first, memory, run = self.scenario, self.slots[0], self._memory, _zeros(self._shapes)
        in_flight = min(self.delay // self.period + 1, s.slots)
        w: Any = np.zeros((len(first.h), *run.design.shape[1:]), first.h.dtype)
        f: Any = np.zeros((*w.shape[:3], first.h.shape[-1]), w.dtype)
        rates: Any = np.zeros((len(w) // s.bands, f.shape[-1]), first.gain.dtype)
        carry = Carry(memory, (run,) * in_flight, run, (Report(w, f, f),) * self.lag, rates)
        if is_concrete(first, jnp.zeros(())):  # which under jit is traced, whatever the channels
            for slot, blocks in enumerate(self.slots):
                carry = self._advance(carry, slot, blocks, record)
        else:
            stacked = np.arange(s.slots), jax.tree.map(lambda *x: jnp.stack(x), *self.slots)
            advance = lambda carry, slot: (self._advance(carry, *slot), None)  # noqa: E731
            if s.slots > STORED_SLOTS:
                advance = jax.checkpoint(advance, prevent_cse=False)
            carry = jax.lax.scan(advance, carry, stacked)[0]
        gradients = carry.current.gradients.mean() * self._share + self.problem.allocates
        return Outcome([carry.rates / (s.slots - s.warm_up_slots)], [self.ledger], gradients)

    def _advance(
        self, carry: Carry, slot: Any, blocks: Blocks, record: Record | None = None
    ) -> Carry:
        memory, pending, current, reports, rates = carry
        refit, since = self.method.refit, slot - self.lead
        due, arrived = (since >= 0) & (since % self.period == 0), since >= self.delay
        design = functools.partial(self._design, blocks, memory, self.stopwatch)
        in_time = slot + self.delay < self.scenario.slots  # or it would be run for nothing
        newest = _when(due & in_time, lambda: design()[0], pending[0])
        pending = _when(due, lambda: (newest, *pending[:-1]), pending)
        waited = (since - self.delay) % self.period
        current = _when(arrived & (waited == 0), lambda: pending[-1], current)
        if self.delay and not refit:
            starting = due & (since < self.delay)
            current = _when(starting, lambda: self._start(blocks, current), current)

        age = (waited + self.delay + 1) * arrived - 1
        report, memory = self._report(blocks, memory, current, age)
        *waiting, (w, f, known) = report, *reports
        if self.lag and refit and refit.keep:
            w = self._at_edges(blocks, memory, refit.keep, w, f)
        if record:
            record("", blocks.at_antennas(w))
            record(".f", known / self.problem.unit(blocks))
        scored = lambda: rates + slot_rates(self.problem, w, known, self.ledger, blocks)  # noqa: E731
        rates = _when(slot >= self.scenario.warm_up_slots, scored, rates)
        return Carry(memory, pending, current, tuple(waiting), rates)

    def _design(self, blocks: Blocks, memory: PyTree, stopwatch: Any) -> tuple[Run, list]:
        blocks, memory = self._bands((blocks, memory), self.middles, self.scenario.bands)
        trace = self.problem.drive(self.method, blocks, memory=memory, stopwatch=stopwatch)
        w, last, state = self.problem.checked(trace, blocks).steps[-1]
        w, gradients = w.astype(blocks.h.dtype), jnp.asarray(trace.gradients, jnp.float32)
        shorten = functools.partial(shortened, self.problem.link.shortlist)
        f = shorten(trace.output.astype(w.dtype), blocks.gain) if self.is_fresh else None
        sent = driver.Ledger(driver.Traffic().plus(last, self.problem.bits.last_report))
        return Run(w, state if self.method.refit else None, f, gradients), [trace.ledgers[-1], sent]

    def _start(self, blocks: Blocks, current: Run) -> Run:
        blocks = self._bands(blocks, self.middles, self.scenario.bands)
        w = self._at_edges(blocks, None, self.method.start).design
        return current._replace(design=w.astype(blocks.h.dtype))

    def _report(self, blocks: Blocks, memory: PyTree, run: Run, age: Any) -> tuple[Report, PyTree]:
        w, state = self._bands((run.design, run.state), self.groups, len(self.middles))
        guide = Guide(w, state, age + np.zeros(w.shape[:2], np.int32))
        refit = self.method.refit
        w, f, memory = self._at_edges(blocks, memory, refit.step if refit else _hold, guide)
        wanted = *self.problem.sizes.checked(w, 2).shape[:3], self.problem.sizes.users
        if getattr(f, "shape", ()) != wanted:
            raise InputError("its refit must report F, of shape (dims, users)")
        shortlist, bits = self.problem.link.shortlist, self.problem.bits.last_report
        if self.is_fresh:
            short = run.f
        else:
            short = driver.sent(shortened(shortlist, f, blocks.gain), bits, self.stopwatch)
        f = filled(shortlist, short, f, blocks.gain)
        known = matmul(w, blocks.h) if self.scenario.beams_from == "truth" else f
        return Report(*(x.astype(blocks.h.dtype) for x in (w, f, known))), memory

    def _per_block(self, ledgers: list[driver.Ledger], blocks: Blocks) -> driver.Ledger:
        """Unless a run's last report serves as the block's own, it is not sent, and F is."""
        whole, last = ledgers
        if not self.is_fresh:
            columns = self.problem.link.shortlist.columns(blocks.h.shape[-1])
            f = jax.ShapeDtypeStruct((1, 1, self.scenario.dims, columns), blocks.h.dtype)
            up = driver.Traffic(*np.subtract(whole.up, last.up).tolist()).times(self._share)
            up = up.plus(f, self.problem.bits.last_report)
            whole = dataclasses.replace(whole, up=up, down=whole.down.times(self._share))
        return self.problem.with_allocation(whole)

    @property
    def _share(self) -> float:
        """Runs of the protocol per block."""
        runs = len(range(self.lead, self.scenario.slots, self.period)) * len(self.middles)
        return runs / self.scenario.slots / self.scenario.bands

    def _at_edges(self, blocks: Blocks, memory: PyTree, function: Callable, *own: PyTree) -> Any:
        known = blocks.seen, self.problem.central(blocks), memory, self.stopwatch
        return driver.at_edges(*known, function, REFIT_TURN, *own)

    def _bands(self, tree: PyTree, chosen: np.ndarray, count: int) -> PyTree:
        return tree if len(chosen) == count else _take(tree, chosen, count)


def slot_rates(problem: Any, w: Array, known: Any, ledger: driver.Ledger, blocks: Blocks) -> Rates:
    """Each drop's mean over its bands."""
    s = problem.scenario
    rules = s.bit_allocation, "estimate", problem.takes_rows_as_given
    rates = score(w, known, problem.most_bits(ledger), blocks, problem.link, *rules)
    return rates.reshape(-1, s.bands, rates.shape[-1]).mean(1)


def _hold(local: Local, guide: Guide) -> Step:
    w = orthonormal_rows(guide.design)
    return Step(w, matmul(w, local.h))


@program("count")
def _take(tree: PyTree, chosen: Array, count: int) -> PyTree:
    """The `chosen` of each drop's `count` blocks."""

    def take(x: Array) -> Array:
        return jax.lax.collapse(x.reshape(len(x) // count, count, *x.shape[1:])[:, chosen], 0, 2)

    return jax.tree.map(take, tree)


def _when(flag: Any, new: Callable[[], PyTree], old: PyTree) -> PyTree:
    if is_concrete(flag):
        return new() if flag else old
    return jax.lax.cond(flag, new, lambda: old)


def _zeros(shapes: PyTree) -> PyTree:
    return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
