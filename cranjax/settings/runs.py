"""Settings of a run that hold for both systems: its draws, its file, and its training."""

import dataclasses
from typing import NamedTuple

from cranjax.settings.limits import MAX_DRAWS
from cranjax.settings.options import Options, option

DEFAULT_DRAWS = 200


class Axes(NamedTuple):
    """The axes of one draw of a system's channels."""

    names: tuple[str, ...]
    antennas: tuple[str, ...]  # those that gains lack; `--antennas` is the last one's length
    layouts: dict[str, str]  # named orders besides `native`, which is draw and then `names`


@dataclasses.dataclass(frozen=True)
class FileSettings(Options):
    """How to read an array of channels."""

    variable: str | None = option(None, "the channel array's name (h, or the only one)")
    layout: str = option(
        "native", "native, sionna, cell-free-book, or axes such as 'user antenna rrh draw'"
    )


@dataclasses.dataclass(frozen=True)
class DrawSettings(Options):
    draws: int | None = option(
        None, f"channel draws ({DEFAULT_DRAWS}, or all of a file's)", low=1, high=MAX_DRAWS
    )
    seed: int = option(0, "seed of all random draws", low=0, high=2**31 - 1)
    declared_entries: int | None = option(None, "the signalling that --designs took", low=0)


@dataclasses.dataclass(frozen=True)
class TrainingSettings(Options):
    """None leaves the choice to the method and architecture."""

    architecture: str = option(
        "compact", "our small networks, or the paper's", choices=("compact", "paper")
    )
    steps: int | None = option(None, "optimiser steps, over all stages", low=1, high=10**9)
    batch_size: int | None = option(None, "draws per step", low=1, high=65_536)
    learning_rate: float | None = option(None, "Adam's peak step size", low=1e-12, high=1e12)
    schedule: str = option(
        "cosine",
        "lower the learning rate along a cosine, or halve it on each plateau",
        choices=("cosine", "plateau"),
    )
    validate_every: int = option(200, "steps between validations and saves", low=1)
    validation_draws: int = option(64, "draws that each validation scores", low=1, high=65_536)
    patience: int = option(20, "validations without gain that end a stage", low=1)
    seed: int = option(0, "seed of all random draws", low=0, high=2**31 - 1)
    checkpoint: str | None = option(None, "folder of a trained model to start from")
    held_out: float = option(0.2, "fraction of a file's drops kept for validation", low=0, high=1)


@dataclasses.dataclass(frozen=True)
class FronthaulTraining(TrainingSettings):
    rounds: int = option(4, "rounds of gradient feedback", low=1, high=100)
    end_to_end: bool = option(
        True, "keep training the initial network with the GRU; false freezes it"
    )
    initial_share: float = option(
        0.3, "fraction of the steps that train the initial network alone", low=0, high=1
    )
    shared_mlp: bool = option(True, "paper: one MLP for all radio heads; false gives one each")
    mix: bool = option(False, "compact: vary sizes, field, SNR, shadowing and correlation")
