"""Builds, finds and trains the learned feedback schemes."""

import functools
from typing import Any

from flax import nnx

from cranjax.channels import multicell
from cranjax.channels.source import Source, Stream, in_noise_units
from cranjax.core import mesh
from cranjax.feedback.draws import alone_db, median_db, prepare
from cranjax.feedback.learned import losses, teacher
from cranjax.feedback.learned.adaptive import LONGEST_SHORTLIST, Adaptive
from cranjax.feedback.learned.adu import Adu
from cranjax.feedback.learned.data_driven import DataDriven
from cranjax.feedback.learned.gcn import GcnWmmse
from cranjax.feedback.scheme import User
from cranjax.settings.commands import command_line, nearest_scenario
from cranjax.settings.feedback import FeedbackTraining, Scenario
from cranjax.settings.options import InputError
from cranjax.training.checkpoints import PRETRAINED, Checkpoint, load_checkpoint
from cranjax.training.data import Batch, training_data
from cranjax.training.loop import Stage, Task

MODELS: dict[str, Any] = {
    "adaptive": Adaptive,
    "adu": Adu,
    "adu-vib": Adu,
    "data-driven": DataDriven,
    "gcn-wmmse": GcnWmmse,
}
WIDTHS: dict[str, dict[str, tuple[int, ...]]] = {
    "compact": {"encoder": (256, 128), "decoder": (256, 128), "station": (384, 256)},
    "paper": {
        "encoder": (1024, 512, 256),
        "decoder": (512, 2048, 2048),
        "station": (1024, 512, 512),
    },
}
# Steps, draws per step and learning rate. The paper's are 200 epochs of 200 batches.
DEFAULTS = {
    "adaptive": (2000, 16, 5e-3),
    "compact": (5000, 16, 5e-3),
    "paper": (40_000, 1024, 1e-3),
}
WARM_START_BITS = 20  # fewer cannot describe enough entries finely to share a station
# The noise that WMMSE first assumes. Much noise makes it serve one user, as a coarse code needs.
FIRST_NOISE_DB = {"warm": 14.0, "cold": 45.0}
FINE_TUNING_RATE = 0.1  # of the default, when starting from a trained model
IMITATION_SHARE = 0.7  # of the steps
UNFOLDING_RATE = {"warm": 1e-2, "cold": 1e-3}
UNFOLDING_SHARE = 0.05  # of the steps, since its few taps learn quickly and cost much


def build_model(config: dict[str, Any], rngs: nnx.Rngs) -> nnx.Module:
    return MODELS[config["method"]](**config["sizes"], rngs=rngs)


def trained_model(method: str, scenario: Scenario, folder: str | None) -> Checkpoint:
    """The checkpoint in `folder`, or else the shipped one, if it fits the scenario."""
    name = f"{method}-{scenario.feedback_bits}" + "-fair" * scenario.fair
    shipped = PRETRAINED / "feedback" / name
    if folder is None and not shipped.is_dir():
        wanted = "".join(f" --{k}={v}" for k, v in _wanted(method, scenario).items())
        raise InputError(f"no {method} model is shipped for{wanted}; {_advice(method, scenario)}")
    checkpoint = load_checkpoint(folder or shipped)
    _check_fit(checkpoint, folder, method, scenario)
    return checkpoint


def make_task(
    method: str,
    scenario: Scenario,
    settings: FeedbackTraining,
    file: Source | None,
    start: Checkpoint | None,
) -> Task:
    if start:
        _check_fit(start, settings.checkpoint, method, scenario)
    architecture = start.about["model"]["architecture"] if start else settings.architecture
    if method == "adaptive" and (architecture == "paper" or settings.warm_start):
        raise InputError("adaptive has no --architecture=paper or --warm_start; leave them out")
    steps, batch_size, rate = DEFAULTS[method if method == "adaptive" else architecture]
    steps, batch_size = settings.steps or steps, settings.batch_size or batch_size
    rate = settings.learning_rate or rate * (FINE_TUNING_RATE if start else 1)
    data = training_data(multicell.sample, scenario, file, settings, batch_size)

    def ready(batch: Batch) -> User:
        return mesh.shard(prepare(batch[0], in_noise_units(batch[1], scenario.snr), scenario))

    validation = [ready(batch) for batch in data.validation]
    if start:
        config, model = start.about["model"], start.model
    else:
        median = median_db([mesh.gather(alone_db(users)) for users in validation])
        config = _config(method, scenario, settings, median)
        model = build_model(config, nnx.Rngs(Stream.WEIGHTS.key(settings.seed)))
    stages = _stages(method, scenario, settings, config["warm_start"], start is None, steps, rate)
    stages = [stage for stage in stages if stage.steps]
    return Task(model, config, stages, lambda step: ready(data.batch(step)), validation)


def _wanted(method: str, scenario: Scenario) -> dict[str, Any]:
    """The fields of the scenario that this method's weights are tied to."""
    names = ["feedback_bits", "antennas", "objective"]
    names += ["user_antennas"] * (method != "adaptive") + ["users_per_cell"] * (
        method == "data-driven"
    )
    return {name: getattr(scenario, name) for name in names}


def _advice(method: str, scenario: Scenario) -> str:
    name, changes = nearest_scenario(scenario)
    out = f"runs/{method}"
    command = command_line("train", {"scenario": name, "method": method, **changes, "out": out})
    return f"make one with `{command}`, and use it with --methods={method}:checkpoint={out}"


def _check_fit(checkpoint: Checkpoint, folder: str | None, method: str, scenario: Scenario) -> None:
    config = checkpoint.about["model"]
    kind = config.get("method", config["system"])
    if MODELS.get(kind) is not MODELS[method]:
        raise InputError(
            f"{folder} holds a model for {kind}, not {method}; give each method its own, as in "
            f"--methods={method}:checkpoint=DIR"
        )
    for name, value in _wanted(method, scenario).items():
        if config["fits"][name] != value:
            owner = f"the model in {folder}" if folder else f"the shipped {method} model"
            raise InputError(
                f"{owner} is for --{name}={config['fits'][name]}, but this run has {value}; "
                + _advice(method, scenario)
            )


def _config(
    method: str, scenario: Scenario, settings: FeedbackTraining, median: int
) -> dict[str, Any]:
    bits, widths = scenario.feedback_bits, WIDTHS[settings.architecture]
    possible = bits > teacher.LEVEL_BITS + 1 and scenario.antennas * scenario.user_antennas > 1
    warm = settings.warm_start
    if warm and not possible:
        raise InputError("--warm_start needs 5 or more bits and 2 or more antennas; leave it out")
    if warm is None:
        suited = method in ("adu", "adu-vib", "gcn-wmmse") and settings.architecture == "compact"
        warm = possible and suited and bits >= WARM_START_BITS and not scenario.fair
    sizes: dict[str, Any] = {"bits": bits, "tx": scenario.antennas, "median_db": median}
    if method == "adaptive":
        shortlist = min(max(scenario.users_per_cell, 2), LONGEST_SHORTLIST)
        sizes |= {"shortlist": shortlist, "fair": scenario.fair}
    else:
        sizes |= {"rx": scenario.user_antennas, "encoder": widths["encoder"]}
        if method == "data-driven":
            sizes |= {"users": scenario.users_per_cell, "station": widths["station"]}
        else:
            noise_db = FIRST_NOISE_DB["warm" if warm or scenario.fair else "cold"]
            sizes |= {"decoder": widths["decoder"], "noise_db": noise_db}
    return {
        "system": "feedback",
        "method": method,
        "architecture": settings.architecture,
        "warm_start": warm,
        "fits": _wanted(method, scenario),
        "sizes": sizes,
    }


def _stages(
    method: str,
    scenario: Scenario,
    settings: FeedbackTraining,
    warm: bool,
    fresh: bool,
    steps: int,
    rate: float,
) -> list[Stage]:
    fair, entries = scenario.fair, scenario.antennas * scenario.user_antennas
    in_use = functools.partial(losses.objective_in_use, fair=fair)
    as_deployed = functools.partial(losses.as_deployed, fair=fair)
    if method == "adaptive":
        return [Stage("adaptive", steps, rate, as_deployed, in_use)]

    stages, left = [], steps
    if warm:
        entries = teacher.described_entries(scenario.feedback_bits, entries)
    if warm and fresh:
        loss = functools.partial(losses.imitation, entries=entries, fair=fair)
        first = Stage("imitation", round(IMITATION_SHARE * steps), 2 * rate, loss, losses.agreement)
        stages, left, rate = [first], steps - first.steps, rate / 5
    if method != "gcn-wmmse":
        vib_weight = settings.vib_weight if method == "adu-vib" else None
        loss = functools.partial(losses.end_to_end, fair=fair, vib_weight=vib_weight, warm=warm)
        return [*stages, Stage("end to end", left, rate, loss, in_use)]

    last = max(round(UNFOLDING_SHARE * steps), 1)
    loss = functools.partial(losses.reconstruction, entries=entries, warm=warm)
    score = functools.partial(losses.likeness, entries=entries)
    tap_rate = UNFOLDING_RATE["warm" if warm else "cold"]
    taps = nnx.All(nnx.Param, nnx.Not((nnx.PathContains("encoder"), nnx.PathContains("decoder"))))
    return [
        *stages,
        Stage("reconstruction", left - last, rate, loss, score),
        Stage("unfolding", last, tap_rate, as_deployed, in_use, taps),
    ]
