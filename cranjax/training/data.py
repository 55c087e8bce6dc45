"""Training and validation drops: fresh ones from a scenario, or a file's split by drop."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cranjax.core import mesh
from cranjax.core.algorithm import Batches
from cranjax.core.problem import Drops, Problem
from cranjax.core.source import Channels, Stream, draw_keys
from cranjax.errors import InputError
from cranjax.files.channels import ChannelFile
from cranjax.training import memory

BYTES_PER_ENTRY = 48  # of a batch's channels, over all the copies that drawing and scaling make


def batches(
    file: ChannelFile | None,
    settings: Any,
    problem: Problem,
    drawn_from: Any = None,
    change: Callable[[np.random.Generator, Channels], Channels] = lambda rng, channels: channels,
) -> Batches:
    """Of `batch_size` drops, rounded up to fill the devices.

    They may be drawn from another scenario of the same sizes, and pass through a random `change`.
    """
    size, seed = mesh.divisible(settings.batch_size), settings.seed
    count = -(-settings.validation_draws // size) * size
    memory.check(
        BYTES_PER_ENTRY * (size + count // 4) * np.prod(problem.scenario.grid + problem.shape),
        on_host=True,
    )
    if file and drawn_from:
        raise InputError("a mix of scenarios cannot come from --channels; drop one of them")
    drawing = problem.system.problem(drawn_from or problem.scenario)
    training, held_out = (drawing.source(s.key(seed)) for s in (Stream.TRAINING, Stream.VALIDATION))
    kept, held = None, np.arange(count)
    if file and file.pool is not None:
        training, held_out = (part.read for part in _split_pool(file, settings))
    elif file:
        training, held_out, (kept, held) = file.read, file.read, _split(file, settings)
    noise, validation_noise = draw_keys(Stream.NOISE.key(seed), [2**32 - 1, 2**32 - 2])

    def batch(step: int) -> Drops:
        numbers, rng = (step * size + np.arange(size)) % 2**32, np.random.default_rng([seed, step])
        channels = change(rng, training(numbers if kept is None else rng.choice(kept, size)))
        return problem.on_devices(draw_keys(noise, numbers), channels)

    def validation(numbers: np.ndarray) -> Drops:
        channels = change(np.random.default_rng([seed, numbers[0], 2]), held_out(numbers))
        return problem.on_devices(draw_keys(validation_noise, numbers), channels)

    parts = np.resize(held, min(count, -(-len(held) // size) * size)).reshape(-1, size)
    return Batches(batch, list(map(validation, parts)))


def _split_pool(file: ChannelFile, settings: Any) -> tuple[ChannelFile, ChannelFile]:
    """Groups to train on, and groups to validate on, which share no position."""
    assert file.pool is not None
    users, group = np.random.default_rng(settings.seed).permutation(file.pool), file.sizes["user"]
    if len(users) < 2 * group:
        raise InputError(f"training needs twice --users={group} users, but {file}")
    held = np.clip(round(settings.held_out * len(users)), group, len(users) - group)
    return file.among(users[held:]), file.among(users[:held])


def _split(file: ChannelFile, settings: Any) -> tuple[np.ndarray, np.ndarray]:
    """Draws to train on, and draws to validate on, which share no drop."""
    if (drops := file.drops) < 2:
        raise InputError("the file has one drop, but training needs a second one to validate on")
    rng = np.random.default_rng(settings.seed)
    held = rng.permutation(drops) < np.clip(round(settings.held_out * drops), 1, drops - 1)
    held = held.repeat(file.draws_per_drop)
    return np.flatnonzero(~held), rng.permutation(np.flatnonzero(held))
