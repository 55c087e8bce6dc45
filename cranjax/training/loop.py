"""The training loop: stages of Adam, with validation, early stopping and exact resumption.

A step's batch and randomness follow from its number alone, and saves hold everything else. So a run
that is killed and started again reaches the same weights as an unbroken one.
"""

import dataclasses
import itertools
import math
import os
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, PyTree

from cranjax.core import mesh
from cranjax.core.algorithm import Batches, Config, Learned, Stage
from cranjax.core.problem import Drops
from cranjax.core.programs import is_crowded, make_room
from cranjax.core.source import Stream
from cranjax.errors import InputError
from cranjax.numerics.lapack import single_threaded_blas
from cranjax.numerics.precision import precision
from cranjax.training import checkpoints, memory

OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())
PLATEAU = optax.contrib.reduce_on_plateau(factor=0.5, patience=3, rtol=1e-9)
WARM_UP = 0.02  # of a stage's steps
STAGE_SHARE = 0.25  # of the mappings, which other code may hold as a stage begins
COLLAPSE = 0.25  # a validation this fraction below the stage's first has diverged


class Task(NamedTuple):
    method: Learned
    model: nnx.Module
    stages: list[Stage]
    batches: Batches
    settings: Any
    about: Config


@dataclasses.dataclass
class Progress:
    stage: int = 0
    step: int = 0  # within the stage
    first: float | None = None  # the stage's validation scores
    best: float | None = None
    stale: int = 0  # validations since the best
    seconds: float = 0.0
    history: list[tuple[str, int, float]] = dataclasses.field(default_factory=list)


Watcher = Callable[[Stage, Progress], Any]


class Stepper:
    """The compiled step and validation of one stage. Its state is (weights, Adam's moments)."""

    def __init__(self, task: Task, stage: Stage) -> None:
        self.trainable = nnx.All(nnx.Param, stage.trainable)
        self.validation = task.batches.validation
        graph, key = nnx.graphdef(task.model), Stream.NOISE.key(task.settings.seed)
        warm_up = optax.linear_schedule(0, stage.learning_rate, math.ceil(WARM_UP * stage.steps))
        cosine = optax.cosine_decay_schedule(
            1, stage.steps, alpha=float(task.settings.schedule == "plateau")
        )

        def advance(state: tuple, drops: Drops, number: Array, step: Array, scale: Array) -> tuple:
            trained, rest = nnx.split_state(state[0], self.trainable, ...)

            def loss(trained: nnx.State) -> tuple[Array, nnx.State]:
                model = nnx.merge(graph, trained, rest, copy=True)
                value = stage.loss(
                    model, drops, jax.random.fold_in(key, number), step / stage.steps
                )
                return value, nnx.state(model, self.trainable, ...)[1]

            (value, rest), gradient = jax.value_and_grad(loss, has_aux=True)(trained)
            direction, moments = OPTIMISER.update(jax.tree.map(jnp.conj, gradient), state[1])
            rate = scale * warm_up(step + 1) * cosine(step)
            new = nnx.merge_state(optax.tree.add_scale(trained, -rate, direction), rest), moments
            return jax.tree.map(lambda new, old: new.astype(old.dtype), new, state), value

        self.advance = jax.jit(advance, donate_argnums=0)
        self.score: Any = jax.jit(
            lambda weights, drops: stage.score(nnx.merge(graph, weights, copy=True), drops)
        )

    def start(self, weights: nnx.State, saved: Any = None, about: Any = None) -> tuple:
        state = weights, OPTIMISER.init(nnx.filter_state(weights, self.trainable))
        state = checkpoints.restore(state, saved, about) if saved else state
        return mesh.replicate(jax.tree.map(np.array, state))  # a copy, as steps overwrite it

    def check_memory(self, weights: nnx.State) -> None:
        """Compiles the step for each kind of batch, which training would do anyway."""
        for drops in {_kind(drops): drops for drops in self.validation}.values():
            with precision(drops.double):
                sizes = (
                    self.advance.lower(self.start(weights), drops, 0, 0, 1.0)
                    .compile()
                    .memory_analysis()
                )
            memory.check(
                sizes.temp_size_in_bytes + 2 * sizes.argument_size_in_bytes if sizes else 0
            )

    def validate(self, weights: nnx.State) -> float:
        scores = []
        for _, same in itertools.groupby(sorted(self.validation, key=_kind), _kind):
            scores += mesh.gather([precision(d.double)(self.score)(weights, d) for d in same])
            if is_crowded():  # as with a mix of many sizes, whose steps must stay compiled
                self.score.clear_cache()
        return float(np.mean(scores))


def _kind(drops: Drops) -> str:
    """Batches of one kind share their compiled code."""
    return f"{drops.problem.scenario} {drops.problem.shape} {drops.double}"


@single_threaded_blas()
def fit(task: Task, out: str | os.PathLike, watch: Watcher | None = None) -> None:
    """Trains into `out`, resuming if it holds a save of the same run."""
    best = nnx.state(task.model)
    progress = Progress()
    settings = task.settings
    earlier, saved = dict[str, Any](), dict[str, Any]()
    if checkpoints.latest(out) is not None:
        earlier, saved = checkpoints.read(out, "weights", "resume")
        for name, value in task.about["run"].items():
            if earlier["run"].get(name, value) != value:
                raise InputError(
                    f"{out} holds a run with --{name}={earlier['run'][name]}, not {value}; "
                    "repeat its flags to resume it, or choose another --out"
                )
        progress = Progress(**{name: earlier["progress"][name] for name in vars(progress)})
        best = checkpoints.restore(best, saved["weights"], earlier)
    began = time.monotonic() - progress.seconds
    left = [(stage, Stepper(task, stage)) for stage in task.stages[progress.stage :]]
    for _, stepper in reversed(left):  # so that the first stage's code is still there
        make_room(STAGE_SHARE)
        stepper.check_memory(best)

    def save(**resume: PyTree) -> None:
        progress.seconds = time.monotonic() - began
        checkpoints.write(out, task.about | {"progress": vars(progress)}, weights=best, **resume)

    def check(sane: bool) -> None:
        if not sane:
            raise InputError(
                f"training diverged by step {progress.step}; {out} keeps the best checkpoint "
                f"(validation {progress.best:.3f}); use a smaller --learning_rate and a new --out"
            )

    for stage, stepper in left:
        state, loss = stepper.start(best, saved.pop("resume", None), earlier), 0.0
        if progress.first is None or progress.best is None:
            progress.first = progress.best = stepper.validate(state[0])
            save(resume=state)
        scale = _plateau_scale(settings, stage, progress)
        while progress.step < stage.steps and progress.stale < settings.patience:
            number = sum(done.steps for done in task.stages[: progress.stage]) + progress.step
            drops = task.batches.training(number)
            check(math.isfinite(loss))  # also waits for the last step
            with precision(drops.double):
                state, loss = stepper.advance(state, drops, number, progress.step, scale)
            progress.step += 1
            if due := progress.step % settings.validate_every == 0 or progress.step == stage.steps:
                score = stepper.validate(state[0])
                check(score >= progress.first - COLLAPSE * abs(progress.first))
                progress.history.append((stage.name, progress.step, score))
                progress.stale = progress.stale + 1
                scale = _plateau_scale(settings, stage, progress)
                if score > progress.best:
                    progress.best, progress.stale = score, 0
                    best = jax.tree.map(np.array, mesh.gather(state[0]))
            stopping = mesh.anywhere(watch is not None and watch(stage, progress) is True)
            if due or stopping:
                save(resume=state)
            if stopping:
                raise KeyboardInterrupt(f"stopped and saved in {out}; the same command resumes")
        progress.stage = progress.stage + 1
        progress.step = 0
        progress.stale = 0
        progress.first = None
        save()
        make_room(STAGE_SHARE if progress.stage < len(task.stages) else 1)


def _plateau_scale(settings: Any, stage: Stage, progress: Progress) -> float:
    """What the `plateau` schedule makes of this stage's validations so far."""
    if settings.schedule != "plateau":
        return 1.0
    scores = [progress.first, *(score for name, _, score in progress.history if name == stage.name)]
    state = jax.lax.scan(
        lambda s, x: (PLATEAU.update({}, s, value=-x)[1], None), PLATEAU.init({}), jnp.array(scores)
    )[0]
    return float(state.scale)
