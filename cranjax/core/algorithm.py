"""A method as an object: its options, protocol, tuning, search grid, plot style and networks."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from jaxtyping import Array, PRNGKeyArray

from cranjax.core.method import Method
from cranjax.core.options import Options, option
from cranjax.core.problem import Drops, Outcome, Problem
from cranjax.core.settings import TrainingSettings
from cranjax.errors import InputError

Config = dict[str, Any]  # JSON from which a model is built again

PRETRAINED = Path(__file__).parents[1] / "pretrained"


class Checkpoint(NamedTuple):
    """A trained `nnx.Module`, with its configuration in `about["model"]`."""

    model: Any
    about: dict[str, Any]


class Validation(Protocol):
    """Drops that are never test drops."""

    def map(self, function: Callable[[Drops], Any]) -> list[Any]: ...

    def value(self, algorithm: "Algorithm") -> float: ...


class Algorithm[P: Problem](Options):
    """Subclass this, declare options as `name: type = option(...)`, and write `build`."""

    look: ClassVar[tuple[str, str, str] | None] = None  # colour, marker and dashes in plots
    signalling: ClassVar[str] = "counted"  # or "reference", if it is given more than it sends
    central: ClassVar[bool] = False  # whether it makes round trips

    name: str = ""  # these three are set as it is loaded
    trained: Any = None  # the `Checkpoint` of `learned()`
    changes: Config = dataclasses.field(default_factory=dict)  # to the scenario, for it alone

    def build(self, problem: P) -> Method:
        raise NotImplementedError

    def requires(self, problem: P) -> Config:
        """The scenario's settings that it sets for itself."""
        return {}

    def resolved(self, problem: P) -> Self:
        """With the defaults that depend on the problem. It refuses options that do not fit."""
        return self

    def tuned(self, problem: P, validation: Validation) -> Self:
        """With the options that are still None chosen on validation drops."""
        return self

    def grid(self, problem: P, budget: int) -> dict[str, Config]:
        """The options that a frontier tries, by a suffix for the label."""
        return {"": {}}

    def plans(self, problem: P) -> list[Config]:
        """The options that `plan` tries unasked. A method that never wins has none."""
        return []

    def learned(self) -> "Learned | None":
        """The method whose weights this one needs."""
        return None

    def run(self, drops: Drops, **options: Any) -> Outcome:
        problem, method = self._built(drops.problem)
        return problem.run(method, drops, **options)

    def rehearse(self, drops: Drops, stopwatch: Callable) -> None:
        """Passes through the protocol's programs, if it has any, on shapes alone."""
        with contextlib.suppress(NotImplementedError):
            problem, method = self._built(drops.problem)
            problem.drive(method, drops.slots[0], stopwatch=stopwatch)

    @functools.cached_property
    def _built(self) -> Callable[[Any], tuple[P, Method]]:
        @functools.cache  # since new functions would be compiled anew
        def built(problem: P) -> tuple[P, Method]:
            problem = problem.changed(self.changes)
            return problem, self.build(problem)

        return built

    def holding(self, model: Any, about: Config) -> Self:
        return dataclasses.replace(self, trained=Checkpoint(model, about))


class Stage(NamedTuple):
    """`loss(model, drops, key, fraction of the stage done)` is minimised over `trainable`.

    The weights with the highest mean `score(model, drops)` in validation are kept. Whatever `loss`
    changes in the model, such as batch statistics, is carried to the next step.
    """

    name: str
    steps: int
    learning_rate: float
    loss: Callable[[Any, Drops, PRNGKeyArray, Array], Array]
    score: Callable[[Any, Drops], Array]
    trainable: Any = ...  # an NNX filter on the parameters


class Weights(Options):
    checkpoint: str | None = option(None, "folder of a trained model (the shipped one)")


class Learned[P: Problem](Algorithm[P], Weights):
    """A method with weights. `build` finds them in `self.trained.model`."""

    Training: ClassVar[type[TrainingSettings]] = TrainingSettings
    reads: ClassVar[tuple[str, ...]] = ()  # other methods whose checkpoints suit it
    fine_tuning: ClassVar[float] = 0.3  # of the default learning rate, from a trained start

    def networks(self, config: Config, rngs: Any) -> Any:
        """A new `nnx.Module`."""
        raise NotImplementedError

    def configure(
        self, problem: P, settings: Any, validation: list[Drops], start: Config | None
    ) -> Config:
        """The configuration to train, given that of the checkpoint to `start` from."""
        return start or {"sizes": problem.sizes._asdict()}

    def fitted(self, problem: P, config: Config, owner: str) -> Config:
        """What to build a checkpoint's networks from, if they can serve this problem."""
        return config | {"sizes": problem.sizes._asdict()}

    def shipped(self, problem: P) -> Path:
        raise InputError(
            f"{self.name} has weights; train it, and give the folder as its checkpoint"
        )

    def first_weights(self, problem: P, settings: Any, on_file: bool) -> str | Path | None:
        """The checkpoint that training starts from."""
        return settings.checkpoint

    def effort(self, settings: Any) -> tuple[int, int, float]:
        """The default steps, batch size and learning rate."""
        return 2000, 8, 3e-3

    def batches(self, problem: P, settings: Any, data: Callable[..., "Batches"]) -> "Batches":
        """What to train on, where `data(problem)` gives one problem's batches."""
        return data(problem)

    def stages(self, problem: P, settings: Any, config: Config, fresh: bool) -> list[Stage]:
        """By default one, which raises the objective summed over the method's rounds."""

        def value(model: Any, drops: Drops, every_round: bool = False) -> Array:
            return drops.value(self.holding(model, {"model": config}).build(problem), every_round)

        def loss(model: Any, drops: Drops, key: PRNGKeyArray, done: Array) -> Array:
            return -value(model, drops, every_round=True)

        return [Stage(self.name, settings.steps, settings.learning_rate, loss, value)]

    def learned(self) -> "Learned | None":
        return self


class Batches(NamedTuple):
    training: Callable[..., Drops]  # from the step's number
    validation: list[Drops]  # of the same size
