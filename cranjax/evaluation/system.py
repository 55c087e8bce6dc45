"""What evaluation needs from a system. Each has a module here, named after it, with a `SYSTEM`."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from cranjax.channels.source import Channels
from cranjax.core.driver import Cost
from cranjax.core.stopwatch import Stopwatch
from cranjax.settings.entries import Entry


class Chunk(NamedTuple):
    numbers: Int[np.ndarray, " draw"]  # of its draws; a short chunk repeats its last
    draws: int  # draws before the repeats
    double: bool
    prepared: PyTree


class Outcome(NamedTuple):
    """One method's result on one chunk of draws."""

    design: Array | None  # [draw, ...]
    rates: list[Float[Array, "draw user"]]  # after each round
    costs: list[Cost]  # likewise
    gradients: Int[Array, " draw"] | int = 0


class Runner(NamedTuple):
    """A method that is ready to run."""

    run: Callable[[Chunk, Stopwatch], Outcome]
    details: dict[str, Any]  # the settings in force, complete after the first chunk
    signalling: str = "counted"  # or "declared", or "reference" if it is given more than it sends


class Context(NamedTuple):
    """What a method may be built from."""

    scenario: Any
    shape: tuple[int, ...]  # of one draw of h
    # Maps a function over prepared chunks of draws that are never test draws.
    on_validation: Callable[[Callable[[PyTree], Any]], list[Any]]


class System(NamedTuple):
    sample: Callable[[PRNGKeyArray, Any], Channels]  # (a key per draw, scenario)
    prepare: Callable[[PRNGKeyArray, Channels, Any], PyTree]  # from channels in noise units
    build: Callable[[Entry, Context], Runner]  # raises `InputError` at once, and does no long work
    # For designs made elsewhere: one draw's shape, and the rates of (designs, prepared chunk).
    design_shape: Callable[[Context], tuple[int, ...]]
    score: Callable[[Array, PyTree, Context], Float[Array, "draw user"]]
    entries_per_draw: Callable[[Context], int]  # in its largest array, which sets the chunk size
    rate_label: str
    # `mean_rate` is the mean over users times this: 1 per user, or the users per cell for a sum.
    rate_scale: Callable[[Context], int]
    extras: Callable[[Context, Cost, float], dict[str, Any]]  # further figures, given the mean rate
    needs_double: Callable[[np.ndarray, float], bool]  # (h, snr)
    validation_multiple: int = 1  # of the usual draws for tuning, where rates vary more


def system_of(scenario: Any) -> System:
    return importlib.import_module(f"cranjax.evaluation.{scenario.system}").SYSTEM


def draw_shape(scenario: Any) -> tuple[int, ...]:
    """The shape of one draw of the scenario's own channels."""
    sample = system_of(scenario).sample
    return jax.eval_shape(lambda: sample(jax.random.key(0)[None], scenario)).h.shape[1:]


def blank(context: Context) -> Channels:
    """One draw of the right shape and field, for finding faults without running anything."""
    axes = context.scenario.axes
    links = [
        n for n, name in zip(context.shape, axes.names, strict=True) if name not in axes.antennas
    ]
    real = getattr(context.scenario, "field", "complex") == "real"
    h = np.zeros((1, *context.shape), np.float32 if real else np.complex64)
    return Channels(h, np.zeros((1, *links), np.float32))
