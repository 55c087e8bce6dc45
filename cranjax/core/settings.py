"""Settings of a run that hold for both systems: its draws, its file, and its training."""

from cranjax.core.limits import MAX_DRAWS
from cranjax.core.options import Options, option
from cranjax.errors import InputError


class FileSettings(Options):
    """How to read an array of channels."""

    variable: str | None = option(
        None, "the channel: NAME, STRUCT.FIELD, or RE+IM for two halves (h, or the only one)"
    )
    layout: str = option(
        "native",
        "native, sionna, sionna-rt, their -downlink forms, cell-free-book, or axes such as "
        "'user antenna rrh draw'",
    )
    gain: str | None = option(None, "the variable of large-scale gains (gain, or estimated)")
    gain_db: str | None = option(None, "the same, in dB")
    estimate: str | None = option(None, "a channel estimate to design on (the channel itself)")
    users: int | None = option(None, "draw groups of this many from the file's users", low=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gain and self.gain_db:
            raise InputError("--gain and --gain_db both name the gains; use one")


class DrawSettings(Options):
    draws: int | None = option(
        None, "channel draws (200, 8 drops of a grid, or all of a file's)", low=1, high=MAX_DRAWS
    )
    seed: int = option(0, "seed of all random draws", low=0, high=2**31 - 1)
    baseline: str | None = option(None, "a method's label, to give every paired difference from")
    declared_entries: int | None = option(None, "the signalling that --designs took", low=0)


class View(Options):
    """How saved runs are shown."""

    methods: tuple[str, ...] | None = option(None, "the labels to show, in order (all)")
    labels: tuple[str, ...] | None = option(None, "what to call them instead, in that order")
    baseline: str | None = option(None, "a method's label, to give every paired difference from")
    x: str | None = option(None, "a setting, or a column of table.csv, to plot against")
    y: str = option("mean_rate", "the column of table.csv to plot")
    x_label: str | None = option(None, "the horizontal axis's title (its name and unit)")
    y_label: str | None = option(None, "the same for the vertical axis")
    x_limits: tuple[float, ...] | None = option(None, "LOW,HIGH (to fit the points)")
    y_limits: tuple[float, ...] | None = option(None, "the same for the vertical axis")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, limits in {"x_limits": self.x_limits, "y_limits": self.y_limits}.items():
            if limits and (len(limits) != 2 or limits[0] >= limits[1]):
                raise InputError(f"--{name} must be LOW,HIGH, with the lower first")


class TrainingSettings(Options):
    """None leaves the choice to the method, which may add options of its own."""

    steps: int | None = option(None, "optimiser steps, over all stages", low=1, high=10**9)
    batch_size: int | None = option(None, "draws per step", low=1, high=65_536)
    learning_rate: float | None = option(None, "Adam's peak step size", low=1e-12, high=1e12)
    schedule: str = option(
        "cosine",
        "lower the learning rate along a cosine, or halve it on each plateau",
        choices=("cosine", "plateau"),
    )
    validate_every: int = option(200, "steps between validations and saves", low=1)
    validation_draws: int | None = option(
        None, "draws that each validation scores (64; 2 drops of a grid)", low=1, high=65_536
    )
    patience: int = option(20, "validations without gain that end a stage", low=1)
    seed: int = option(0, "seed of all random draws", low=0, high=2**31 - 1)
    checkpoint: str | None = option(None, "folder of a trained model to start from")
    held_out: float = option(0.2, "fraction of a file's drops kept for validation", low=0, high=1)
