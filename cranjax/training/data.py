"""Training and validation draws: fresh ones from a scenario, or a file's split by drop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray

from cranjax.channels.source import Channels, Simulated, Source, Stream, draw_keys
from cranjax.core import mesh
from cranjax.settings import InputError
from cranjax.settings.runs import TrainingSettings

Batch = tuple[PRNGKeyArray, Channels]  # a key per draw for its noise, and physical channels


class Data(NamedTuple):
    batch: Callable[[int], Batch]  # from the step's number
    validation: list[Batch]  # of the same size


def training_data(
    sample: Callable[[PRNGKeyArray, Any], Channels],
    scenario: Any,
    file: Source | None,
    settings: TrainingSettings,
    batch_size: int,
) -> Data:
    """Batches of `batch_size` draws, rounded up to fill the devices."""
    size, seed = mesh.divisible(batch_size), settings.seed
    training: Source = file or Simulated(sample, scenario, Stream.TRAINING.key(seed))
    held_out: Source = file or Simulated(sample, scenario, Stream.VALIDATION.key(seed))
    count = -(-settings.validation_draws // size) * size
    kept, held = _split(file, settings) if file else (None, np.arange(count))
    noise, validation_noise = draw_keys(Stream.NOISE.key(seed), np.array([2**32 - 1, 2**32 - 2]))

    def batch(step: int) -> Batch:
        numbers = (step * size + np.arange(size)) % 2**32
        chosen = numbers if kept is None else np.random.default_rng([seed, step]).choice(kept, size)
        return draw_keys(noise, numbers), training.read(chosen)

    held = np.resize(held, min(count, -(-len(held) // size) * size)).reshape(-1, size)
    return Data(batch, [(draw_keys(validation_noise, part), held_out.read(part)) for part in held])


def _split(file: Source, settings: TrainingSettings) -> tuple[np.ndarray, np.ndarray]:
    """Draws to train on, and draws to validate on, which share no drop."""
    drops = file.draws // file.draws_per_drop
    if drops < 2:
        raise InputError("the file has one drop, but training needs a second one to validate on")
    rng = np.random.default_rng(settings.seed)
    held = rng.permutation(drops) < np.clip(round(settings.held_out * drops), 1, drops - 1)
    held = held.repeat(file.draws_per_drop)
    return np.flatnonzero(~held), rng.permutation(np.flatnonzero(held))
