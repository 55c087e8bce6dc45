"""Feeds draws to the devices in chunks of one size, each in the precision that it needs."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Int, PRNGKeyArray

from cranjax.channels.source import Channels, Source, draw_keys, gaussian, in_noise_units
from cranjax.core import mesh
from cranjax.evaluation.system import Chunk, System
from cranjax.numerics.precision import on_host, precision
from cranjax.settings.limits import MAX_SNR_DB
from cranjax.settings.options import InputError

CPU_ENTRIES = 2**21  # per chunk and device: about what a CPU's cache holds
ACCELERATOR_ENTRIES = 2**26


def chunk_size(entries_per_draw: int, draws: int) -> int:
    budget = CPU_ENTRIES if jax.default_backend() == "cpu" else ACCELERATOR_ENTRIES
    fitting = 2 ** int(np.log2(np.clip(budget / entries_per_draw, 1, 4096)))
    return mesh.divisible(min(fitting * jax.device_count(), draws))


def chunks(
    system: System, scenario: Any, source: Source, key: PRNGKeyArray, draws: int, size: int
) -> Iterator[Chunk]:
    """The first `draws` draws. Use each chunk inside `precision(chunk.double)`."""
    for first in range(0, draws, size):
        numbers = np.minimum(np.arange(first, first + size), draws - 1)
        channels = source.read(numbers)
        peak = float(channels.gain.max()) * scenario.snr
        if not peak <= 10 ** (MAX_SNR_DB / 10 + 2):
            raise InputError(f"a link is over {MAX_SNR_DB} dB above the noise; check --snr_db")
        double = system.needs_double(channels.h, scenario.snr)
        with precision(double):
            scaled = in_noise_units(channels, scenario.snr, double)
            prepared = system.prepare(draw_keys(key, numbers), scaled, scenario)
            prepared = prepared if on_host(double) else mesh.shard(prepared)
        yield Chunk(numbers, min(size, draws - first), double, prepared)


@dataclasses.dataclass(frozen=True)
class Refaded:
    """A file's large-scale gains under fresh Rayleigh fading: validation draws for that file."""

    file: Source
    key: PRNGKeyArray
    antenna_axes: tuple[int, ...]
    draws: int = 2**32
    draws_per_drop: int = 1

    def read(self, numbers: Int[np.ndarray, " draw"]) -> Channels:
        h, gain = self.file.read(numbers * self.file.draws_per_drop % self.file.draws)
        kind = np.complex64 if np.iscomplexobj(h) else np.float32
        fading = jax.vmap(lambda key: gaussian(key, h.shape[1:], kind))(
            draw_keys(self.key, numbers)
        )
        return Channels(np.sqrt(np.expand_dims(gain, self.antenna_axes)) * np.asarray(fading), gain)
