"""Feeds draws to the devices in chunks of one size: test draws, and validation draws for tuning."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray

from cranjax.core import mesh
from cranjax.core.algorithm import Algorithm
from cranjax.core.problem import Drops, Problem
from cranjax.core.source import Channels, Source, Stream, draw_keys
from cranjax.core.stopwatch import Stopwatch
from cranjax.errors import InputError
from cranjax.numerics.devices import on_cpu
from cranjax.numerics.precision import is_concrete, precision

CPU_ENTRIES = 2**21  # per chunk and device: about what a CPU's cache holds
ACCELERATOR_ENTRIES = 2**26
VALIDATION_DRAWS = 32
VALIDATION_CHUNKS = 4  # at most, which matters only for large networks


class Chunk(NamedTuple):
    numbers: Int[np.ndarray, " draw"]  # of its draws; a short chunk repeats its last
    draws: int  # before the repeats
    drops: Drops


def chunk_size(problem: Problem, draws: int) -> int:
    budget = CPU_ENTRIES if on_cpu() else ACCELERATOR_ENTRIES
    fitting = 2 ** int(np.log2(np.clip(budget / problem.scenario.entries(problem.shape), 1, 4096)))
    return mesh.divisible(min(fitting * jax.device_count(), draws))


def chunks(
    problem: Problem, source: Source, key: PRNGKeyArray, draws: int, size: int
) -> Iterator[Chunk]:
    for first in range(0, draws, size):
        numbers = np.minimum(np.arange(first, first + size), draws - 1)
        drops = problem.on_devices(draw_keys(key, numbers), source(numbers))
        yield Chunk(numbers, min(size, draws - first), drops)


class ValidationDraws:
    """Fresh draws, or new ones that are made like the `given` ones.

    They come in the test chunks' size, so that they need no code of their own.
    """

    def __init__(
        self, problem: Problem, given: Source | None, key: PRNGKeyArray, size: int
    ) -> None:
        self.problem, self.given, self.key = problem.one_block(), given, key
        self.size = size * math.prod(problem.scenario.grid[1:])
        self._openings: dict = {}

    def map(self, function: Callable[[Drops], Any]) -> list[Any]:
        return [precision(drops.double)(function)(drops) for drops in self._drops]

    def value(self, algorithm: Algorithm) -> float:
        def last_rates(drops: Drops) -> np.ndarray:
            stopwatch = Stopwatch().sharing(self._openings)
            return mesh.gather(algorithm.run(drops, stopwatch=stopwatch).rates[-1])

        rates = self.map(last_rates)
        return float(self.problem.utility(jax.numpy.asarray(np.concatenate(rates), np.float32)))

    @functools.cached_property
    def _drops(self) -> list[Drops]:
        key, problem = jax.random.fold_in(self.key, Stream.VALIDATION), self.problem
        if not is_concrete(key):
            raise InputError(
                "no method is tuned under jit; give it the settings that `evaluate` reports"
            )

        draws = (
            self.size
            * min(-(-VALIDATION_DRAWS // self.size), VALIDATION_CHUNKS)
            * problem.tuning_effort
        )
        source = functools.partial(self._shuffled, key) if self.given else problem.source(key)
        noise = jax.random.fold_in(key, 2**32 - 1)
        return [chunk.drops for chunk in chunks(problem, source, noise, draws, self.size)]

    def _shuffled(self, key: PRNGKeyArray, numbers: np.ndarray) -> Channels:
        """Each link keeps its gain, and takes another's fading, turned by a random phase.

        Links that shared an array still do, so they stay as correlated as they were.
        """
        assert self.given
        (h, gain), antennas = self.given(numbers), self.problem.antenna_axes
        rng = np.random.default_rng([*jax.random.key_data(key).tolist(), numbers[0]])
        parts = (1, 1j) if np.iscomplexobj(h) else (1,)
        noise = sum(part * rng.standard_normal(h.shape) for part in parts) / len(parts) ** 0.5
        amplitude = np.sqrt(np.expand_dims(gain, antennas))
        fading = np.divide(h, amplitude, out=np.array(noise), where=amplitude > 0)
        for axis in set(range(-h.ndim, 0)) - set(antennas):
            fading = rng.permutation(fading, axis + h.ndim)
        turn = np.mean(noise, antennas, keepdims=True)
        return Channels(amplitude * fading * turn / abs(turn), gain)
