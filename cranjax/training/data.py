"""Training and validation drops: fresh ones from a scenario, or a file's split by drop."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cranjax.core import mesh
from cranjax.core.algorithm import Batches
from cranjax.core.options import linear
from cranjax.core.problem import Drops, Problem
from cranjax.core.source import Channels, Stream, draw_keys
from cranjax.errors import InputError
from cranjax.files.channels import ChannelFile
from cranjax.training import memory

BYTES_PER_ENTRY = 48  # of a batch's channels, over all the copies that drawing and scaling make


def batches(
    file: ChannelFile | None, settings: Any, problem: Problem, drawn_from: Any = None
) -> Batches:
    """Of `batch_size` drops, rounded up to fill the devices, of this scenario or another."""
    size, seed = mesh.divisible(settings.batch_size), settings.seed
    count = -(-settings.validation_draws // size) * size
    memory.check(BYTES_PER_ENTRY * (size + count // 4) * np.prod(problem.shape), on_host=True)
    if file and drawn_from:
        raise InputError("a mix of scenarios cannot come from --channels; drop one of them")
    drawing = problem.system.problem(drawn_from or problem.scenario)
    training, held_out = (
        file.read if file else drawing.source(s.key(seed))
        for s in (Stream.TRAINING, Stream.VALIDATION)
    )
    kept, held = _split(file, settings) if file else (None, np.arange(count))
    noise, validation_noise = draw_keys(Stream.NOISE.key(seed), [2**32 - 1, 2**32 - 2])

    def batch(step: int, change_db: Callable[[int], np.ndarray] | None = None) -> Drops:
        numbers = (step * size + np.arange(size)) % 2**32
        channels = training(
            numbers if kept is None else np.random.default_rng([seed, step]).choice(kept, size)
        )
        if change_db:
            scale = np.float32(linear(change_db(size)))
            channels = Channels((channels.h.T * scale**0.5).T, (channels.gain.T * scale).T)
        return problem.on_devices(draw_keys(noise, numbers), channels)

    held = np.resize(held, min(count, -(-len(held) // size) * size)).reshape(-1, size)
    return Batches(
        batch,
        [problem.on_devices(draw_keys(validation_noise, part), held_out(part)) for part in held],
    )


def _split(file: ChannelFile, settings: Any) -> tuple[np.ndarray, np.ndarray]:
    """Draws to train on, and draws to validate on, which share no drop."""
    if (drops := file.drops) < 2:
        raise InputError("the file has one drop, but training needs a second one to validate on")
    rng = np.random.default_rng(settings.seed)
    held = rng.permutation(drops) < np.clip(round(settings.held_out * drops), 1, drops - 1)
    held = held.repeat(file.draws_per_drop)
    return np.flatnonzero(~held), rng.permutation(np.flatnonzero(held))
