"""Trains `local-dnn` and `meta-gru` against the objective summed over rounds."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from cranjax.channels import cran
from cranjax.channels.source import Source, Stream, in_noise_units
from cranjax.core import mesh
from cranjax.core.driver import Trace
from cranjax.fronthaul.draws import Draws, prepare, run
from cranjax.fronthaul.methods.learned import meta_gru
from cranjax.fronthaul.networks.compact import CompactNetworks
from cranjax.fronthaul.networks.paper import PaperNetworks
from cranjax.fronthaul.scoring import Rules, is_objective, mean_utility, score
from cranjax.settings import InputError
from cranjax.settings.fronthaul import Scenario, linear
from cranjax.settings.runs import FronthaulTraining
from cranjax.training import mix
from cranjax.training.checkpoints import PRETRAINED, Checkpoint, load_checkpoint
from cranjax.training.data import Batch, training_data
from cranjax.training.loop import Stage, Task

# Steps, batch size and learning rate.
DEFAULTS = {"compact": (2000, 8, 3e-3), "paper": (10_000, 16, 1e-4)}
FINE_TUNING_RATE = 0.3  # of the default, when starting from a trained model


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Examples:
    draws: Draws
    dims: int = dataclasses.field(metadata={"static": True})


def build_model(config: dict[str, Any], rngs: nnx.Rngs) -> nnx.Module:
    kind: Any = PaperNetworks if config["architecture"] == "paper" else CompactNetworks
    return kind(**config["sizes"], rngs=rngs)


def check_fit(checkpoint: Checkpoint, folder: Any, scenario: Scenario, users: int) -> None:
    """Refuses a checkpoint of the other system, or the paper's networks at other sizes."""
    config = checkpoint.about["model"]
    if config["system"] != "fronthaul":
        raise InputError(f"{folder} holds a {config['system']} model, not a fronthaul one")
    if config["architecture"] != "paper":
        return
    sizes = config["sizes"]
    needed = {name: getattr(scenario, name) for name in ("field", "antennas", "dims")}
    needed |= {"users": users} | ({"copies": scenario.rrhs} if sizes["copies"] > 1 else {})
    for name, value in needed.items():
        if sizes[name] != value:
            what = "rrhs" if name == "copies" else name
            raise InputError(
                f"the paper's networks in {folder} are for {what}={sizes[name]}, but this run has "
                f"{what}={value}; match them, or use a compact model, which fits any network"
            )


def make_task(
    method: str,
    scenario: Scenario,
    settings: FronthaulTraining,
    file: Source | None,
    start: Checkpoint | None,
) -> Task:
    if start is None and file and settings.architecture == "compact":
        start = load_checkpoint(PRETRAINED / scenario.link)
    architecture = start.about["model"]["architecture"] if start else settings.architecture
    if settings.mix and (architecture == "paper" or file or scenario.user_weights):
        raise InputError("--mix needs the compact networks, and no --channels or --user_weights")
    steps, batch_size, rate = DEFAULTS[architecture]
    steps, batch_size = settings.steps or steps, settings.batch_size or batch_size
    rate = settings.learning_rate or rate * (FINE_TUNING_RATE if start else 1)

    variants = mix.variants(scenario) if settings.mix else [scenario]
    data = [training_data(cran.sample, variant, file, settings, batch_size) for variant in variants]

    def ready(batch: Batch, variant: Scenario, change_db: Any = 0.0) -> Examples:
        scaled = in_noise_units(batch[1], variant.snr * linear(change_db))
        return Examples(mesh.shard(prepare(batch[0], scaled, variant)), variant.dims)

    def batch(step: int) -> Examples:
        rng = np.random.default_rng([settings.seed, step, 1])
        index, change_db = mix.pick(rng, len(variants), mesh.divisible(batch_size))
        return ready(data[index].batch(step), variants[index], change_db)

    validation = [ready(b, v) for v, d in zip(variants, data, strict=True) for b in d.validation]
    users = validation[0].draws.h.shape[-1]
    scenario.check_users(users)
    if start:
        check_fit(start, settings.checkpoint, scenario, users)
    config = start.about["model"] if start else _config(scenario, settings, users)
    model = (
        start.model if start else build_model(config, nnx.Rngs(Stream.WEIGHTS.key(settings.seed)))
    )
    has_gru = method == "meta-gru" or bool(start and config["has_gru"])
    stages = _stages(method, scenario, settings, steps, rate, fresh=start is None)
    return Task(model, config | {"has_gru": has_gru}, stages, batch, validation)


def _config(scenario: Scenario, settings: FronthaulTraining, users: int) -> dict[str, Any]:
    sizes: dict[str, Any] = {}
    if settings.architecture == "paper":
        sizes = {name: getattr(scenario, name) for name in ("antennas", "dims", "field")}
        # The paper divides the physical channel by sqrt(100 x the noise power in watts).
        input_scale = (100 * linear(scenario.user_power_dbm - 30)) ** -0.5
        copies = 1 if settings.shared_mlp else scenario.rrhs
        sizes |= {"users": users, "input_scale": input_scale, "copies": copies}
    return {"system": "fronthaul", "architecture": settings.architecture, "sizes": sizes}


def _stages(
    method: str,
    scenario: Scenario,
    settings: FronthaulTraining,
    steps: int,
    rate: float,
    fresh: bool,
) -> list[Stage]:
    rules = Rules.of(scenario)

    def trace(model: Any, batch: Examples, rounds: int, network_gains: Any = True) -> Trace:
        protocol = meta_gru(
            model, rules.problem, batch.dims, rounds, settings.rounds, network_gains
        )
        return run(protocol, batch.draws)

    def stage(name: str, steps: int, rounds: int, trainable: Any) -> Stage:
        def loss(model: Any, batch: Examples, key: PRNGKeyArray, done: Array) -> Array:
            hidden = jax.random.bernoulli(key, mix.WITHOUT_NETWORK_GAINS * settings.mix)
            return summed_loss(trace(model, batch, rounds, ~hidden), batch.draws, rules)

        def final(model: Any, batch: Examples) -> Array:
            return _utility(trace(model, batch, rounds).designs[-1], batch.draws, rules)

        return Stage(name, steps, rate, loss, final, nnx.All(nnx.Param, trainable))

    initial = nnx.PathContains("initial")
    first = steps if method == "local-dnn" else round(settings.initial_share * steps) * fresh
    rest = nnx.Everything() if settings.end_to_end else nnx.Not(initial)
    stages = [
        stage("local-dnn", first, 0, initial),
        stage("meta-gru", steps - first, settings.rounds, rest),
    ]
    return [stage for stage in stages if stage.steps]


def summed_loss(trace: Trace, draws: Draws, rules: Rules) -> Array:
    """A loss whose gradient is that of minus the mean utility, summed over the rounds."""
    if not is_objective(rules, draws):
        return -jax.vmap(lambda w: _utility(w, draws, rules))(jnp.stack(trace.designs)).sum()
    # Each reply is already that round's gradient in F, so only the last round is scored.
    earlier = sum((reply.conj() * f).real.sum() for f, reply in trace.trips)
    return -_utility(trace.designs[-1], draws, rules) - earlier / draws.clusters[..., 0].size


def _utility(w: Array, draws: Draws, rules: Rules) -> Array:
    return mean_utility(score(w, draws, None, rules), rules.problem)
