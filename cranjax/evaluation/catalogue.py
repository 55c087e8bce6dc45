"""The built-in fronthaul methods: from a name and settings to a protocol."""

import functools
import math
from collections.abc import Callable
from typing import Any

from cranjax.core.method import Bound, Method, bind
from cranjax.evaluation.system import Context
from cranjax.fronthaul.methods import exchange, learned, local, sketch
from cranjax.settings import InputError
from cranjax.settings.fronthaul import MethodSettings

ROUNDS = 4
SUBSPACE_ROUNDS = 1
ROWS_PER_DIM = {"sketch": 4.5, "subspace": 5}
CENTRAL_STEPS = {"sketch": 50, "subspace": 50, "global": 200}

Details = dict[str, Any]


def protocol(name: str, settings: MethodSettings, context: Context) -> tuple[Method, Details]:
    """Any method but `single-cell`, which has no protocol, and those with a step size."""
    scenario = context.scenario
    if name in CENTRAL_STEPS:
        return _sketch(name, settings, context)
    if name != "meta-gru":
        design, details = _local(name, settings, context)
        return local.local_method(design), details
    model, details = _model(settings, context, needs_gru=True)
    rounds = _rounds(settings)
    method = learned.meta_gru(
        model,
        scenario.problem,
        scenario.dims,
        rounds,
        details["trained_rounds"],
        settings.network_gains,
    )
    return method, details | {"rounds": rounds}


def stepped(
    name: str, settings: MethodSettings, context: Context
) -> tuple[Callable[[float], Method], Details]:
    """`gd`, `adam` or `rmsprop`, as a function of the step size."""
    design, details = _local(settings.start, settings, context)
    rounds, problem = _rounds(settings), context.scenario.problem
    method = functools.partial(exchange.first_order, name, design, problem=problem, rounds=rounds)
    return method, details | {"start": settings.start, "rounds": rounds}


def _rounds(settings: MethodSettings) -> int:
    return ROUNDS if settings.rounds is None else settings.rounds


def _local(name: str, settings: MethodSettings, context: Context) -> tuple[Bound, Details]:
    dims = context.scenario.dims
    if name == "local-dnn":
        model, details = _model(settings, context)
        return bind(learned.local_dnn, model, settings.network_gains, dims=dims), details
    if name == "local-mmse":
        regulariser = settings.regulariser or local.default_regulariser(context.scenario.antennas)
        return bind(local.local_mmse, regulariser, dims=dims), {"regulariser": regulariser}
    return bind({"evd": local.evd, "modified-evd": local.modified_evd}[name], dims=dims), {}


def _model(
    settings: MethodSettings, context: Context, needs_gru: bool = False
) -> tuple[Any, Details]:
    # Flax and Orbax are slow to import, and only the learned methods need them.
    from cranjax.training.checkpoints import PRETRAINED, load_checkpoint
    from cranjax.training.fronthaul import check_fit

    folder = settings.checkpoint or PRETRAINED / context.scenario.link
    checkpoint = load_checkpoint(folder)
    check_fit(checkpoint, folder, context.scenario, context.shape[-1])
    config = checkpoint.about["model"]
    if needs_gru and not config["has_gru"]:
        raise InputError(f"{folder} has no trained GRU; train it with --method=meta-gru")
    details = {"checkpoint": settings.checkpoint, "architecture": config["architecture"]}
    if needs_gru:
        details["trained_rounds"] = checkpoint.about["run"]["rounds"]
    if config["architecture"] == "compact":
        details["network_gains"] = settings.network_gains
    return checkpoint.model, details


def _sketch(name: str, settings: MethodSettings, context: Context) -> tuple[Method, Details]:
    scenario = context.scenario
    _, antennas, users = context.shape
    dims = scenario.dims
    rows = rank = max(dims, min(antennas, users))  # more rows than these would be empty
    if name != "global":
        rows = settings.sketch_rows or min(math.ceil(ROWS_PER_DIM[name] * dims), rank)
    if not dims <= rows <= antennas:
        raise InputError(
            f"--sketch_rows={rows}, but it must be from K={dims} to the {antennas} antennas"
        )
    rounds = 0
    if name == "subspace":  # it stops growing once no K directions are left
        wanted = SUBSPACE_ROUNDS if settings.rounds is None else settings.rounds
        rounds = max(0, min(wanted, (rank - rows) // dims))
    steps = settings.central_steps or CENTRAL_STEPS[name]
    terms = sketch.Terms(scenario.problem, dims, rows, steps, settings.packed)
    details = {"sketch_rows": rows, "central_steps": steps, "packed": settings.packed}
    method = sketch.sketch(terms, rounds, exact=scenario.signalling_bits is None)
    return method, details | ({"rounds": rounds} if name == "subspace" else {})
