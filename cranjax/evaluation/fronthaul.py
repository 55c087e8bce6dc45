"""Runs and scores the fronthaul methods."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from cranjax.channels import cran
from cranjax.core import mesh
from cranjax.core.driver import Cost, Precision, Trace
from cranjax.core.method import Method
from cranjax.core.stopwatch import Stopwatch
from cranjax.evaluation import catalogue
from cranjax.evaluation.custom import load_custom
from cranjax.evaluation.custom_fronthaul import custom_protocol
from cranjax.evaluation.system import Chunk, Context, Outcome, Runner, System
from cranjax.evaluation.tuning import best_step_size
from cranjax.fronthaul import allocation
from cranjax.fronthaul.beams import FLOAT32_ENERGY, peak_energy
from cranjax.fronthaul.draws import Draws, prepare, run
from cranjax.fronthaul.load import fronthaul_load
from cranjax.fronthaul.methods.exchange import OPTIMISERS
from cranjax.fronthaul.scoring import Rules, mean_utility, score, score_single_cell
from cranjax.settings.entries import Entry
from cranjax.settings.fronthaul import Scenario
from cranjax.settings.limits import cran_entries

REPLY_EXTRA_BITS = 3  # a mixing is short, and its errors let strong users through
LAST_REPORT_EXTRA_BITS = 4  # beams need a finer F than designs do


def _build(entry: Entry, context: Context) -> Runner:
    scenario = context.scenario
    scenario.check_users(context.shape[-1])
    if (custom := load_custom(entry)) is not None:
        return _custom(entry, custom, context)
    if entry.name == "single-cell":
        return Runner(functools.partial(_single_cell, scenario), {}, "reference")
    if entry.name in OPTIMISERS:
        return _tuned(entry, context)
    method, details = catalogue.protocol(entry.name, entry.settings, context)
    return Runner(functools.partial(_run_and_score, method, scenario), details)


def _single_cell(scenario: Scenario, chunk: Chunk, stopwatch: Stopwatch) -> Outcome:
    return Outcome(None, [score_single_cell(chunk.prepared, Rules.of(scenario))], [Cost()])


def _tuned(entry: Entry, context: Context) -> Runner:
    """Without a `step_size`, the first chunk waits for one to be found on validation draws."""
    scenario = context.scenario
    method, details = catalogue.stepped(entry.name, entry.settings, context)
    details["step_size"] = entry.settings.step_size

    def value(step_size: float) -> float:
        def on(draws: Draws) -> np.ndarray:
            trace = run(method(step_size), draws, _precision(scenario), Stopwatch())
            rates = score(trace.designs[-1], draws, None, Rules.of(scenario))
            return mesh.gather(mean_utility(rates, scenario.problem))

        return float(np.mean(context.on_validation(on)))

    def run_tuned(chunk: Chunk, stopwatch: Stopwatch) -> Outcome:
        if details["step_size"] is None:
            details["step_size"] = best_step_size(value)
        return _run_and_score(method(details["step_size"]), scenario, chunk, stopwatch)

    return Runner(run_tuned, details)


def _custom(entry: Entry, custom: Any, context: Context) -> Runner:
    method, check = custom_protocol(entry, custom, context)
    return Runner(functools.partial(_run_and_score, method, context.scenario, check=check), {})


def _run_and_score(
    method: Method,
    scenario: Scenario,
    chunk: Chunk,
    stopwatch: Stopwatch,
    check: Callable[[Trace, Draws], None] | None = None,
) -> Outcome:
    draws: Draws = chunk.prepared
    trace = run(method, draws, _precision(scenario), stopwatch)
    designs, costs, reported, gradients, _ = trace
    if scenario.signalling_bits is None:
        reported = None
        if check:
            check(trace, draws)
    else:  # only the last round ends with a report that is fine enough for beams
        designs, costs = designs[-1:], costs[-1:]
    if scenario.bit_allocation != "equal":
        depths = jax.ShapeDtypeStruct(designs[-1].shape[:3], np.uint8)  # a byte per dimension
        costs = [cost.plus(depths, None) for cost in costs]
        gradients += allocation.GRADIENTS
    rates = [score(w, draws, reported, Rules.of(scenario)) for w in designs]
    return Outcome(designs[-1], rates, costs, gradients)


def _precision(scenario: Scenario) -> Precision:
    if (bits := scenario.signalling_bits) is None:
        return Precision()
    reply = scenario.reply_bits or bits + REPLY_EXTRA_BITS
    return Precision(bits, reply, scenario.last_report_bits or bits + LAST_REPORT_EXTRA_BITS)


def _design_shape(context: Context) -> tuple[int, ...]:
    return (context.shape[0], context.scenario.dims, context.shape[1])


def _entries_per_draw(context: Context) -> int:
    rrhs, antennas, users = context.shape
    return cran_entries(rrhs, antennas, users, context.scenario.dims, context.scenario.cluster_size)


SYSTEM = System(
    sample=cran.sample,
    prepare=prepare,
    build=_build,
    design_shape=_design_shape,
    score=lambda w, draws, context: score(w, draws, None, Rules.of(context.scenario)),
    entries_per_draw=_entries_per_draw,
    rate_label="Rate per user",
    needs_double=lambda h, snr: (
        snr * peak_energy(np.square(abs(h), dtype=float).sum(2)).max() > FLOAT32_ENERGY
    ),
    rate_scale=lambda context: 1,
    extras=lambda context, cost, rate: fronthaul_load(context.scenario, cost.bits, rate),
)
