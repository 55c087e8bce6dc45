"""Runs and scores the limited-feedback methods."""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jaxtyping import Array, Float

from cranjax.channels import multicell
from cranjax.channels.source import Stream, draw_keys
from cranjax.core import driver, mesh
from cranjax.core.driver import Cost
from cranjax.core.method import Method
from cranjax.core.stopwatch import Stopwatch
from cranjax.evaluation.custom import blaming, load_custom
from cranjax.evaluation.feedback_catalogue import (
    ITERATIONS,
    baseline_details,
    baseline_scheme,
    learned,
)
from cranjax.evaluation.system import Chunk, Context, Outcome, Runner, System, blank
from cranjax.evaluation.tuning import best_step_size
from cranjax.feedback import references
from cranjax.feedback.draws import alone_db, median_db, prepare
from cranjax.feedback.rates import FLOAT32_ENERGY, multicell_rates, utility
from cranjax.feedback.scheme import Scheme, User
from cranjax.feedback.wmmse import within_budget
from cranjax.settings.entries import Entry
from cranjax.settings.feedback import LEARNED_METHODS, MethodSettings
from cranjax.settings.options import InputError

LEAKAGES = (0.0, 1e-3, 1e-2)  # that tuning tries for rvq-wmmse


def _build(entry: Entry, context: Context) -> Runner:
    scenario, name, settings = context.scenario, entry.name, entry.settings
    if (custom := load_custom(entry)) is not None:
        return Runner(functools.partial(_run, _custom(entry, custom, context)), {})
    if name in LEARNED_METHODS:
        scheme, details = learned(name, settings, scenario)
        return Runner(functools.partial(_run, scheme.method(scenario.cells)), details)
    if name == "coordinated-wmmse":
        iterations = settings.iterations or ITERATIONS[name]
        method = references.coordinated(scenario.cells, iterations, scenario.fair)
        return Runner(functools.partial(_run, method), {"iterations": iterations}, "reference")
    return _baseline(name, settings, context)


def _baseline(name: str, settings: MethodSettings, context: Context) -> Runner:
    """An untrained method. The first chunk waits for it to be fitted to validation draws."""
    scenario = context.scenario
    details = baseline_details(name, settings, scenario)

    def method(**trial: float) -> Method:
        return baseline_scheme(name, details | trial, scenario).method(scenario.cells)

    def value(**trial: float) -> float:
        def on(users: User) -> np.ndarray:
            return mesh.gather(_outcome(method(**trial), users, Stopwatch()).rates[-1])

        return float(utility(jnp.stack(context.on_validation(on)), scenario.fair).mean())

    def best_noise(leakage: float) -> dict[str, float]:
        def noise(signal_scale: float) -> dict[str, float]:
            noise_db = round(10 * math.log10(1 / signal_scale), 2)
            return {"assumed_noise_db": noise_db} | ({"leakage": leakage} if leakage else {})

        return noise(best_step_size(lambda scale: value(**noise(scale))))

    def run(chunk: Chunk, stopwatch: Stopwatch) -> Outcome:
        if details.get("median_db", 0) is None:
            details["median_db"] = median_db(mesh.gather(context.on_validation(alone_db)))
        if details.get("assumed_noise_db", 0) is None:
            trials = map(best_noise, LEAKAGES if name == "rvq-wmmse" else (0.0,))
            details.update(max(trials, key=lambda trial: value(**trial)))
        outcome = _run(method(), chunk, stopwatch)
        if name in ("rvq-wmmse", "best-user"):  # they send a codeword itself, not its B-bit index
            bits = scenario.feedback_bits
            return outcome._replace(costs=[Cost(entries=bits, bits=bits)])
        return outcome

    return Runner(run, details, "counted" if name == "zero-forcing" else "reference")


def _custom(entry: Entry, custom: Scheme | Callable, context: Context) -> Method:
    """A user's `Scheme`, or their function from the scenario to one, with its shapes checked."""
    scenario = context.scenario
    users = jax.eval_shape(
        lambda channels: prepare(draw_keys(Stream.TEST.key(0), np.arange(1)), channels, scenario),
        blank(context),
    )
    with blaming(entry):
        scheme = custom if isinstance(custom, Scheme) else custom(scenario)
        if not isinstance(scheme, Scheme):
            raise InputError(f"the method {entry.label} must give a cranjax.Scheme")
        sent = jax.eval_shape(scheme.report, jax.tree.map(_one_user, users))
        if getattr(sent, "dtype", None) != jnp.bool_ or sent.size > scenario.feedback_bits:
            raise InputError(
                f"the method {entry.label} must report one array of at most "
                f"{scenario.feedback_bits} booleans; change it or --feedback_bits"
            )
        method = scheme.method(scenario.cells)
        v = jax.eval_shape(lambda users: _drive(method, users).output, users)
    _, *wanted = _design_shape(context)
    shape = list(getattr(v, "shape", ())[2:])
    if len(shape) != 3 or shape[:2] != wanted[:2] or shape[2] > wanted[2]:
        raise InputError(
            f"the method {entry.label} gives precoders of shape {shape}, but they must be "
            f"[user, tx, rx] = {wanted}"
        )
    return method


def _one_user(x: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(x.shape[3:], x.dtype)


def _drive(method: Method, users: User, stopwatch: Stopwatch | None = None) -> driver.Trace:
    return driver.run(method, _in_a_row(users), None, None, stopwatch=stopwatch)


@jax.jit
def _in_a_row(users: User) -> User:
    return jax.tree.map(lambda x: jax.lax.collapse(x, 1, 3), users)


def _run(method: Method, chunk: Chunk, stopwatch: Stopwatch) -> Outcome:
    return _outcome(method, chunk.prepared, stopwatch)


def _outcome(method: Method, users: User, stopwatch: Stopwatch) -> Outcome:
    trace = _drive(method, users, stopwatch)
    v, rates = _score(trace.output, users)
    return Outcome(v, [rates], trace.costs)


@jax.jit
def _score(v: Array, users: User) -> tuple[Array, Float[Array, "draw user"]]:
    """The precoders that are sent, within their budget and with Nr streams, and their rates."""
    h = users.links
    v = jnp.pad(v.astype(h.dtype), [(0, 0)] * 4 + [(0, h.shape[-2] - v.shape[-1])])
    v = within_budget(v)
    return v, rearrange(multicell_rates(h, v), "draw cell user -> draw (cell user)")


def _design_shape(context: Context) -> tuple[int, ...]:
    cells, users, _, rx, tx = context.shape
    return cells, users, tx, rx


SYSTEM = System(
    sample=multicell.sample,
    prepare=prepare,
    build=_build,
    design_shape=_design_shape,
    score=lambda v, users, context: _score(v, users)[1],
    entries_per_draw=lambda context: context.scenario.entries_per_draw,
    rate_label="Sum rate per cell",
    rate_scale=lambda context: context.scenario.users_per_cell,
    extras=lambda context, cost, rate: {},
    needs_double=lambda h, snr: (
        snr * np.square(abs(h), dtype=float).sum((-3, -2, -1)).max() > FLOAT32_ENERGY
    ),
    validation_multiple=6,
)
