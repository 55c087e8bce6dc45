"""`guided`: the centre designs now and then, and each radio head refits that design in every block.

A radio head predicts its channel for the middle of the time that a design will serve, and sends a
sketch of that. In each block it leans on the centre's design as far as the channel has turned out
as foreseen, and otherwise on its own. On the downlink it plans for the slot in which its report
will be used, and then keeps F where it said that it would be.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from cranjax.core.algorithm import PRETRAINED, Batches, Config, Stage
from cranjax.core.method import Guide, Local, Method, Refit, Step, bind
from cranjax.core.options import option
from cranjax.core.problem import Drops
from cranjax.core.settings import TrainingSettings
from cranjax.errors import InputError
from cranjax.fronthaul.methods import mix, prediction
from cranjax.fronthaul.methods.central import Shape
from cranjax.fronthaul.methods.learned import LocalDnn
from cranjax.fronthaul.methods.local import Design
from cranjax.fronthaul.methods.prediction import Filters, History
from cranjax.fronthaul.methods.sketch import Sketch
from cranjax.fronthaul.networks.compact import Scene
from cranjax.fronthaul.networks.refit import GuidedNetworks
from cranjax.numerics.linalg import matmul

PERIOD = 24  # slots that a design serves
# For the sketches, over the reports of F: 100 entries in all on the paper's network.
EXTRA_SIGNALLING = 24 / 76
TRAINING_STEPS = 20  # of the central optimiser


class RefitTraining(TrainingSettings):
    mix: bool = option(False, "guided: train on many networks and speeds")


class Guided(LocalDnn, Sketch):
    look, steps = ("#332288", "h", "-"), 100
    Training, reads = RefitTraining, ("local-dnn", "meta-gru", "guided")  # type: ignore[assignment]
    fine_tuning = 1.0

    def requires(self, problem: Any) -> Config:
        """The period stretches so that a drop holds a whole number of them."""
        if not (s := problem.scenario).grid:
            raise InputError(
                "guided needs slots and bands; use --scenario=ofdm-uplink or ofdm-downlink"
            )
        return {"slots_per_design": s.slots_per_design or -(-s.slots // max(s.slots // PERIOD, 1))}

    def resolved(self, problem: Any) -> Self:
        sizes = problem.sizes
        budget = EXTRA_SIGNALLING * problem.report_entries * min(problem.scenario.slots, PERIOD)
        fitting = (
            n for n in range(sizes.dims, sizes.rank + 1) if Shape.of(problem, n).entries() <= budget
        )
        return Sketch.resolved(self.filled(sketch_rows=max(fitting, default=sizes.dims)), problem)

    def build(self, problem: Any, rows: Any = None, rounds: int = 0) -> Method:
        model, s = self.trained.model, problem.scenario
        if not isinstance(model, GuidedNetworks):
            raise InputError(f"{self.checkpoint} has no refit; train it with --method=guided")
        sketch, lag = Sketch.build(self, problem), s.report_lag
        near = prediction.filters(0, lag)
        far = prediction.filters(s.round_trip_slots + lag + (s.slots_per_design - 1) / 2)
        (exchange,), waited = sketch.exchanges, s.warm_up_slots - s.round_trip_slots - lag
        refit = Refit(
            bind(_init, model, dims=problem.sizes.dims),
            bind(_follow, model, near, self.network_gains, dims=problem.sizes.dims),
            bind(_keep, model),
            lead=min(max(waited, 2), prediction.DEPTH - 1),  # to gather slots to predict from
        )
        exchange = exchange._replace(react=bind(_adopt, exchange.react))
        return Method(bind(_start, sketch.start, far), (exchange,), sketch.finish, refit)

    def grid(self, problem: Any, budget: int, rounds: int = 0) -> dict[str, Config]:
        return {}

    def plans(self, problem: Any) -> list[Config]:
        return [{}, {"slots_per_design": 8}] if problem.scenario.grid else []

    def networks(self, config: Config, rngs: nnx.Rngs) -> nnx.Module:
        if config["method"] != "guided":
            return super().networks(config, rngs)
        return GuidedNetworks(**config["sizes"], rngs=rngs)

    def shipped(self, problem: Any) -> Path:
        return PRETRAINED / "guided"

    def first_weights(self, problem: Any, settings: Any, on_file: bool) -> str | Path | None:
        return settings.checkpoint or self.shipped(problem)

    def effort(self, settings: Any) -> tuple[int, int, float]:
        return 2000, 8, 1e-3

    def batches(self, problem: Any, settings: Any, data: Callable[..., Batches]) -> Batches:
        self.requires(problem)
        return mix.moving(problem, settings.seed, data) if settings.mix else data(problem)

    def configure(
        self, problem: Any, settings: Any, validation: list[Drops], start: Config | None
    ) -> Config:
        assert start is not None
        if "width" not in start["sizes"]:
            raise InputError("guided starts from compact networks of format 2; drop --checkpoint")
        return start

    def stages(self, problem: Any, settings: Any, config: Config, fresh: bool) -> list[Stage]:
        def value(model: Any, drops: Drops) -> Array:
            problem = drops.problem.changed(self.requires(drops.problem))
            usual = problem.changed({"slots": PERIOD, "warm_up_slots": 0})  # for the sketch's size
            method = self.replace(central_steps=TRAINING_STEPS).resolved(usual)
            drops = dataclasses.replace(drops, problem=problem)
            return drops.value(method.holding(model, {}).build(problem))

        def loss(model: Any, drops: Drops, key: PRNGKeyArray, done: Array) -> Array:
            return -value(model, mix.with_any_link(drops, key, False) if settings.mix else drops)

        refit = nnx.Not(nnx.PathContains("initial"))
        return [Stage("guided", settings.steps, settings.learning_rate, loss, value, refit)]


class Memory(NamedTuple):
    history: History
    scene: Scene
    now: Array  # the channel of this slot, denoised
    errors: Array  # of that, and of the channel that was planned for


def _init(model: GuidedNetworks, local: Local, *, dims: int) -> Memory:
    scene = jax.eval_shape(lambda: model.begin(local, dims, jnp.array(True)))[1]._replace(
        filters=None
    )
    errors = jnp.zeros((2, local.h.shape[1]), local.gain.dtype)
    return Memory(prediction.no_history(local.h), optax.tree.zeros_like(scene), local.h, errors)


def _start(start: Callable, far: Filters, local: Local) -> Step:
    (h,), _ = prediction.predict(far, prediction.remember(local.memory.history, local.h))
    step = start(local._replace(h=h))
    return step._replace(state=(step.state, h))


def _adopt(react: Callable, local: Local, state: tuple, mixing: Array) -> Step:
    return react(local._replace(h=state[1]), state[0], mixing)._replace(state=state[1])


def _follow(
    model: GuidedNetworks, near: Filters, gains: Array, local: Local, guide: Guide, *, dims: int
) -> Step:
    history = prediction.remember(local.memory.history, local.h)
    h, errors = prediction.predict(near, history)
    own, scene = model.begin(local._replace(h=h[-1]), dims, gains)
    w = model.follow(own, scene, h[-1], errors[-1], guide.design, guide.state)
    return Step(w, matmul(w, h[-1]), Memory(history, scene._replace(filters=None), h[0], errors))


def _keep(model: GuidedNetworks, local: Local, w: Design, reported: Array) -> Design:
    _, scene, now, errors = local.memory
    return model.keep(scene, now, errors, w, reported)
