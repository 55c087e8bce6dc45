"""`local-dnn` and `meta-gru`: a network designs the first W, (18), and a GRU steps, (21) to (23).

One radio head's networks have `begin(local, dims, network_gains)`, which gives the first rows and a
memory with the GRU's `hidden` state, and `refine(local, w, memory, gradient)`, which gives the
next. All radio heads share the weights.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, PRNGKeyArray, PyTree

from cranjax.core.algorithm import PRETRAINED, Algorithm, Batches, Config, Learned, Stage, Weights
from cranjax.core.method import Bound, Chain, Local, Method, Step, bind
from cranjax.core.options import linear, option
from cranjax.core.problem import Drops
from cranjax.core.settings import TrainingSettings
from cranjax.errors import InputError
from cranjax.fronthaul.methods import mix
from cranjax.fronthaul.methods.exchange import GradientExchange, gradient_exchange
from cranjax.fronthaul.methods.local import Design, report
from cranjax.fronthaul.networks.compact import SIZES, CompactNetworks
from cranjax.fronthaul.networks.paper import PaperNetworks
from cranjax.fronthaul.problem import Cran
from cranjax.numerics.devices import over_draws

DECAY = 1.5  # the power of the round's number by which steps shrink after the trained rounds


class ModelOptions(Weights):
    network_gains: bool = option(
        True, "let the compact networks read other radio heads' large-scale gains"
    )


class InitialTraining(TrainingSettings):
    architecture: str = option(
        "compact", "our small networks, or the paper's", choices=("compact", "paper")
    )
    shared_mlp: bool = option(True, "paper: one MLP for all radio heads; false gives one each")
    mix: bool = option(False, "compact: train on many networks, links and objectives")


class GruTraining(InitialTraining):
    rounds: int = option(4, "meta-gru: rounds of gradient feedback", low=1, high=100)
    end_to_end: bool = option(True, "meta-gru: keep training the initial network; false freezes it")
    initial_share: float = option(
        0.3, "meta-gru: fraction of the steps for the initial network alone", low=0, high=1
    )


class LocalDnn(Learned[Cran], ModelOptions):
    look = "#0072B2", "s", "-"
    Training, reads = InitialTraining, ("local-dnn", "meta-gru")

    def build(self, problem: Cran) -> Method:
        return Method(Chain(self.beginning(problem), bind(_forget)))

    def beginning(self, problem: Cran) -> Bound:
        return bind(_begin, self.trained.model, self.network_gains, dims=problem.sizes.dims)

    def plans(self, problem: Cran) -> list[Config]:
        return [{}]

    def networks(self, config: Config, rngs: nnx.Rngs) -> nnx.Module:
        kind: Any = PaperNetworks if config["architecture"] == "paper" else CompactNetworks
        return kind(**config["sizes"], rngs=rngs)

    def shipped(self, problem: Cran) -> Path:
        return PRETRAINED / "meta-gru"

    def fitted(self, problem: Cran, config: Config, owner: str) -> Config:
        sizes = config["sizes"]
        trained = sizes | ({"rrhs": sizes["copies"]} if sizes.get("copies", 1) > 1 else {})
        for name, value in problem.sizes._asdict().items():
            if trained.get(name, value) != value:
                raise InputError(
                    f"the paper's networks in {owner} are for {name}={trained[name]}, but this run "
                    f"has {name}={value}; match them, or use a compact model, which fits any"
                )
        return config

    def first_weights(self, problem: Cran, settings: Any, on_file: bool) -> str | Path | None:
        tuning = on_file and settings.architecture == "compact"
        return settings.checkpoint or (self.shipped(problem) if tuning else None)

    def effort(self, settings: Any) -> tuple[int, int, float]:
        return (10_000, 16, 1e-4) if settings.architecture == "paper" else (2000, 8, 3e-3)

    def batches(self, problem: Cran, settings: Any, data: Callable[..., Batches]) -> Batches:
        if settings.mix and (settings.architecture == "paper" or problem.scenario.user_weights):
            raise InputError("--mix needs the compact networks, and no --user_weights")
        return mix.batches(problem, settings.seed, data) if settings.mix else data(problem)

    def configure(
        self, problem: Cran, settings: Any, validation: list[Drops], start: Config | None
    ) -> Config:
        sizes: Config = SIZES
        if settings.architecture == "paper":
            # The paper divides the physical channel by sqrt(100 x the noise power in watts).
            sizes = problem.sizes._asdict() | {
                "input_scale": (100 * linear(problem.scenario.user_power_dbm - 30)) ** -0.5
            }
            sizes["copies"] = sizes.pop("rrhs") ** (not settings.shared_mlp)
        return start or {"architecture": settings.architecture, "sizes": sizes, "has_gru": False}

    def stages(self, problem: Cran, settings: Any, config: Config, fresh: bool) -> list[Stage]:
        return [_stage("local-dnn", settings, settings.steps, 0, nnx.PathContains("initial"))]


class FromLocalDnn(Algorithm[Cran], ModelOptions):
    """A method that starts from `local-dnn`'s design."""

    def local_dnn(self) -> LocalDnn:
        options = self.part(ModelOptions).asdict()
        return LocalDnn(name="local-dnn", trained=self.trained, **options)

    def learned(self) -> Learned | None:
        return self.local_dnn()


class MetaGru(GradientExchange, LocalDnn):
    look = "#D55E00", "o", "-"
    Training = GruTraining

    def plans(self, problem: Cran) -> list[Config]:
        return [{"rounds": rounds} for rounds in ((1, 4) if problem.scenario.grid else (1, 2, 4))]

    def build(self, problem: Cran) -> Method:
        model, config = self.trained.model, self.trained.about["model"]
        if not config["has_gru"]:
            raise InputError(
                f"{self.checkpoint} has no trained GRU; train it with --method=meta-gru"
            )
        return protocol(
            model, problem.sizes.dims, self.rounds, config["rounds"], self.network_gains
        )

    def configure(
        self, problem: Cran, settings: Any, validation: list[Drops], start: Config | None
    ) -> Config:
        config = super().configure(problem, settings, validation, start)
        return config | {"has_gru": True, "rounds": settings.rounds}

    def stages(self, problem: Cran, settings: Any, config: Config, fresh: bool) -> list[Stage]:
        initial = nnx.PathContains("initial")
        first = round(settings.initial_share * settings.steps) * fresh
        rest = ... if settings.end_to_end else nnx.Not(initial)
        return [
            _stage("local-dnn", settings, first, 0, initial),
            _stage("meta-gru", settings, settings.steps - first, settings.rounds, rest),
        ]


class State(NamedTuple):
    w: Design
    memory: PyTree
    round: Array


def protocol(model: Any, dims: int, rounds: int, trained_rounds: int, network_gains: Any) -> Method:
    start = bind(_begin, model, network_gains, dims=dims)
    return gradient_exchange(start, bind(_refine, model, trained_rounds), rounds)


def _forget(local: Local, step: Step) -> Step:
    return step._replace(state=None)


def _begin(model: Any, network_gains: Array, local: Local, *, dims: int) -> Step:
    rows, memory = model.begin(local, dims, network_gains)
    step = report(rows, local)
    return step._replace(state=State(step.design, memory, jnp.float32(1)))


def _refine(model: Any, trained_rounds: Array, local: Local, state: State, gradient: Array) -> Step:
    """A GRU that runs on past the rounds it was trained for drifts, and the rate collapses.

    So its last trained step is repeated instead, ever more gently.
    """
    rows, memory = model.refine(local, state.w, state.memory, gradient)
    hidden = jnp.where(state.round < trained_rounds, memory.hidden, state.memory.hidden)
    step = report(
        state.w + jnp.minimum(1, trained_rounds / state.round) ** DECAY * (rows - state.w), local
    )
    return step._replace(state=State(step.design, memory._replace(hidden=hidden), state.round + 1))


def _stage(name: str, settings: Any, steps: int, rounds: int, trainable: Any) -> Stage:
    def loss(model: Any, drops: Drops, key: PRNGKeyArray, done: Array) -> Array:
        hiding_key, link_key = jax.random.split(key)
        hidden = jax.random.bernoulli(hiding_key, mix.WITHOUT_NETWORK_GAINS * settings.mix)
        drops = mix.with_any_link(drops, link_key, rounds > 0) if settings.mix else drops
        method = protocol(model, drops.problem.sizes.dims, rounds, rounds, ~hidden)
        return summed_loss(method, drops) * mix.EMPHASIS**settings.mix

    def score(model: Any, drops: Drops) -> Array:
        return drops.value(protocol(model, drops.problem.sizes.dims, rounds, rounds, True))

    return Stage(name, steps, settings.learning_rate, loss, score, trainable)


def summed_loss(method: Method, drops: Drops) -> Array:
    """A loss whose gradient is that of minus the mean utility, summed over the rounds."""
    scenario, link = drops.problem.scenario, drops.problem.link
    inexact = scenario.is_estimated or scenario.signalling_bits or scenario.reported_users
    if (
        inexact
        or scenario.grid
        or drops.problem.allocates
        or (link.quantiser and link.quantiser.overload)
    ):
        return -drops.value(method, every_round=True)
    # Each reply is already that round's gradient in F, so only the last round is scored.
    (blocks,) = drops.slots
    steps, replies, _, f = drops.problem.drive(method, blocks)
    earlier = sum(
        (r.message.conj() * s.report).real.sum() for s, r in zip(steps, replies, strict=False)
    )
    return (
        -(over_draws(link.objective)(f, blocks.clusters).sum() + earlier)
        / blocks.clusters[..., 0].size
    )
