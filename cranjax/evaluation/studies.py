"""Comparisons made of many runs or many entries: sweeps, and the signalling frontier."""

from collections.abc import Sequence
from typing import Any

from cranjax.channels.admission import open_channels
from cranjax.channels.files import Offered
from cranjax.evaluation.api import Comparison
from cranjax.evaluation.results import Results
from cranjax.settings.commands import command_line, nearest_scenario
from cranjax.settings.entries import Methods
from cranjax.settings.options import InputError
from cranjax.settings.requests import EvaluationRequest

FRONTIER_ROUNDS = (1, 2, 3, 4, 8)
FRONTIER_ROWS_PER_DIM = {"sketch": (1.5, 2, 3, 4.5, 6, 8), "subspace": (3, 5)}


def sweep(
    scenario: Any,
    methods: Methods | None = None,
    *,
    over: str,
    values: Sequence[Any],
    channels: Any = None,
    **settings: Any,
) -> list[Results]:
    """`evaluate` at each value of one scenario field or method setting, from one seed."""
    return [run.run() for run in plan_sweep(scenario, methods, over, values, channels, settings)]


def plan_sweep(
    scenario: Any,
    methods: Methods | None,
    over: str,
    values: Sequence[Any],
    channels: Any,
    settings: dict[str, Any],
) -> list[Comparison]:
    """A sweep's runs, all checked before the first starts."""
    if len(set(map(str, values))) != len(values) or not values:
        raise InputError("--values must list one or more different values")
    offered = Offered.of(channels)
    runs = [Comparison(scenario, methods, offered, None, settings | {over: v}) for v in values]
    for position, (run, value) in enumerate(zip(runs, values, strict=True)):
        run.about["sweep"] = {"over": over, "value": str(value), "position": position}
    return runs


def frontier(
    scenario: Any,
    *,
    budget: int | None = None,
    channels: Any = None,
    **settings: Any,
) -> Results:
    """Every fronthaul method at a range of its signalling, on the same draws.

    With a `budget` of entries per radio head, the largest settings that fit are tried too, and
    `about["best"]` is the label of the highest rate within it.
    """
    return name_best(plan_frontier(scenario, budget, channels, settings).run())


def plan_frontier(
    scenario: Any, budget: int | None, channels: Any, settings: dict[str, Any]
) -> Comparison:
    request = EvaluationRequest.of(scenario, None, settings, channels is not None)
    offered = Offered.of(channels)
    resolved, file = open_channels(offered, request)
    if resolved.system != "fronthaul":
        raise InputError("the frontier is for fronthaul; use `cranjax sweep --over=feedback_bits`")
    dims, users = resolved.dims, file.shape[-1] if file else resolved.users
    if budget is not None and budget < dims * users:
        raise InputError(f"--budget={budget}, but reporting F alone takes {dims * users} entries")
    entries = _frontier_entries(dims, resolved.antennas, users, budget)
    comparison = Comparison(scenario, entries, offered, None, settings)
    name, changes = nearest_scenario(scenario)
    flags = {"scenario": name, "budget": budget, "channels": channels} | changes | settings
    comparison.about |= {"budget": budget, "command": command_line("frontier", flags)}
    return comparison


def name_best(results: Results) -> Results:
    """Notes which counted method of a frontier has the highest rate within its budget."""
    fitting = {
        label: figures["mean_rate"]
        for label, figures in results.methods.items()
        if figures["signalling"] == "counted"
        and figures["overhead_entries"] <= (results.about["budget"] or 0)
    }
    results.about["best"] = max(fitting, key=lambda label: fitting[label], default=None)
    return results


def _frontier_entries(dims: int, antennas: int, users: int, budget: int | None) -> dict[str, str]:
    """Labels and entries. The sizes here only pick candidates: the driver does the counting."""
    report = dims * users
    rounds = {*FRONTIER_ROUNDS, min(((budget or 0) // report - 1) // 2, 32)}
    entries = {n: n for n in ("single-cell", "evd", "modified-evd", "local-mmse", "local-dnn")}
    for name in ("gd", "adam", "rmsprop", "meta-gru"):
        entries |= {f"{name} T={t}": f"{name}:rounds={t}" for t in sorted(rounds) if t > 0}
    for name, ratios in FRONTIER_ROWS_PER_DIM.items():
        extra = 2 * report + dims**2 if name == "subspace" else 0
        allowed = range(dims + 1, min(antennas, users) - (dims if extra else 0))
        fitting = [n for n in allowed if n * (users + dims - (n - 1) / 2) + extra <= (budget or 0)]
        sizes = {round(ratio * dims) for ratio in ratios} | set(fitting[-1:])
        entries |= {f"{name} L={n}": f"{name}:sketch_rows={n}" for n in allowed if n in sizes}
    return entries | {"global": "global"}
