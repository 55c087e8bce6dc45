"""The training loop: stages of Adam, with validation, early stopping and exact resumption.

A step's batch and randomness follow from its number alone, and saves hold everything else. So a run
that is killed and started again reaches the same weights as an unbroken one.
"""

import dataclasses
import json
import math
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from cranjax.channels.source import Stream
from cranjax.core import mesh
from cranjax.core.host import keeping_memory, single_threaded_blas
from cranjax.core.signals import stop_requests
from cranjax.settings import InputError
from cranjax.settings.runs import TrainingSettings
from cranjax.training import checkpoints

OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())
WARM_UP = 0.02  # of a stage's steps
PLATEAU = 3  # validations without gain before the `plateau` schedule halves the learning rate
COLLAPSE = 0.25  # a validation this fraction below the stage's first has diverged


@dataclasses.dataclass(frozen=True)
class Stage:
    """`loss(model, batch, key, fraction of the stage done)` is minimised over `trainable`.

    The weights with the highest mean `score(model, batch)` on the validation batches are kept.
    Whatever `loss` changes in the model, such as batch statistics, is carried to the next step.
    """

    name: str
    steps: int
    learning_rate: float
    loss: Callable[[Any, PyTree, PRNGKeyArray, Array], Float[Array, ""]]
    score: Callable[[Any, PyTree], Float[Array, ""]]
    trainable: Any = nnx.Param


@dataclasses.dataclass(frozen=True)
class Task:
    """What to train. A batch's arrays have draws on their first axis, and are already sharded."""

    model: nnx.Module
    config: dict[str, Any]  # JSON from which the system's `build_model` makes `model` again
    stages: Sequence[Stage]
    batch: Callable[[int], PyTree]  # from the step's number
    validation: Sequence[PyTree]


@dataclasses.dataclass
class Progress:
    stage: int = 0
    step: int = 0  # within the stage
    first: float | None = None  # the stage's validation scores
    best: float | None = None
    stale: int = 0  # validations since the best
    halvings: int = 0
    seconds: float = 0.0
    history: list[tuple[str, int, float]] = dataclasses.field(default_factory=list)


Watcher = Callable[[Stage, Progress], None]


def fit(
    task: Task,
    settings: TrainingSettings,
    run: dict[str, Any],
    out: str | os.PathLike,
    watch: Watcher | None = None,
) -> None:
    """Trains into `out`, resuming if it holds a save of the same `run`."""
    about = json.loads(json.dumps({"model": task.config, "run": run}))
    graph, best = nnx.split(task.model)
    progress = Progress()
    saved: dict[str, checkpoints.Arrays] = {}
    if checkpoints.latest(out) is not None:
        earlier, saved = checkpoints.read(out, "weights", "resume")
        _check_same_run(out, earlier["run"], about["run"])
        progress, best = (
            Progress(**earlier["progress"]),
            checkpoints.restore(best, saved["weights"]),
        )
    began = time.monotonic() - progress.seconds
    key = Stream.NOISE.key(settings.seed)

    def save(**resume: PyTree) -> None:
        progress.seconds = time.monotonic() - began
        checkpoints.write(
            out, about | {"progress": dataclasses.asdict(progress)}, weights=best, **resume
        )

    with stop_requests() as stop, single_threaded_blas(), keeping_memory():
        while progress.stage < len(task.stages):
            stage = task.stages[progress.stage]
            earlier_steps = sum(done.steps for done in task.stages[: progress.stage])
            advance, validate = compile_stage(graph, stage, task.validation)
            state = (best, OPTIMISER.init(nnx.filter_state(best, stage.trainable)))
            if "resume" in saved:
                state = checkpoints.restore(state, saved.pop("resume"))
            state = mesh.replicate(jax.tree.map(np.array, state))  # a copy, as steps overwrite it
            if progress.first is None:
                progress.first = progress.best = validate(state[0])
                save(resume=state)
            loss = np.float32(0)
            while progress.step < stage.steps and progress.stale < settings.patience:
                number = earlier_steps + progress.step
                batch = task.batch(number)
                _check_sane(out, progress, math.isfinite(loss))  # also waits for the last step
                rate = stage.learning_rate * _schedule(settings.schedule, stage, progress)
                state, loss = advance(state, batch, key, number, progress.step / stage.steps, rate)
                progress.step += 1
                due = progress.step % settings.validate_every == 0 or progress.step == stage.steps
                if due and _record(out, stage, progress, validate(state[0])):
                    best = jax.tree.map(np.array, mesh.gather(state[0]))
                stopping = mesh.anywhere(stop.is_set())
                if due or stopping:
                    save(resume=state)
                if watch:
                    watch(stage, progress)
                if stopping:
                    raise KeyboardInterrupt(f"stopped and saved in {out}; the same command resumes")
            progress.stage += 1
            progress.step = progress.stale = progress.halvings = 0
            progress.first = None
            save()


def compile_stage(
    graph: Any, stage: Stage, validation: Sequence[PyTree]
) -> tuple[Callable, Callable]:
    """The jitted step of a stage, and the function that validates its weights."""

    def advance(
        state: tuple, batch: PyTree, key: PRNGKeyArray, number: Array, done: Array, rate: Array
    ) -> tuple[tuple, Array]:
        weights, moments = state
        trained, rest = nnx.split_state(weights, stage.trainable, ...)

        def loss(trained: nnx.State) -> tuple[Array, nnx.State]:
            model = nnx.merge(graph, trained, rest, copy=True)
            value = stage.loss(model, batch, jax.random.fold_in(key, number), done)
            return value, nnx.state(model, stage.trainable, ...)[1]

        (value, rest), gradient = jax.value_and_grad(loss, has_aux=True)(trained)
        direction, moments = OPTIMISER.update(gradient, moments)
        trained = jax.tree.map(lambda weight, step: weight - rate * step, trained, direction)
        return (nnx.merge_state(trained, rest), moments), value

    score = jax.jit(lambda weights, batch: stage.score(nnx.merge(graph, weights, copy=True), batch))

    def validate(weights: nnx.State) -> float:
        return float(np.mean([mesh.gather(score(weights, batch)) for batch in validation]))

    return jax.jit(advance, donate_argnums=0), validate


def _schedule(name: str, stage: Stage, progress: Progress) -> float:
    warm = min(1.0, (progress.step + 1) / (WARM_UP * stage.steps))
    if name == "plateau":
        return warm * 0.5**progress.halvings
    return warm * (1 + math.cos(math.pi * progress.step / stage.steps)) / 2


def _record(out: str | os.PathLike, stage: Stage, progress: Progress, score: float) -> bool:
    """Notes a validation score, and says whether it is the best yet."""
    assert progress.first is not None and progress.best is not None
    _check_sane(out, progress, score >= progress.first - COLLAPSE * abs(progress.first))
    progress.history.append((stage.name, progress.step, score))
    progress.stale = 0 if score > progress.best else progress.stale + 1
    progress.halvings += progress.stale > 0 and progress.stale % PLATEAU == 0
    progress.best = max(score, progress.best)
    return progress.stale == 0


def _check_sane(out: str | os.PathLike, progress: Progress, sane: bool) -> None:
    if not sane:
        raise InputError(
            f"training diverged by step {progress.step}; {out} keeps the best checkpoint "
            f"(validation {progress.best:.3f}); use a smaller --learning_rate and a new --out"
        )


def _check_same_run(out: str | os.PathLike, earlier: dict[str, Any], now: dict[str, Any]) -> None:
    for name, value in earlier.items():
        if now.get(name) != value:
            raise InputError(
                f"{out} holds a run with --{name}={value}, not {now.get(name)}; "
                "repeat its flags to resume it, or choose another --out"
            )
