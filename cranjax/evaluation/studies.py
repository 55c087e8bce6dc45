"""Comparisons made of many runs or many entries: sweeps, and the signalling frontier."""

from collections.abc import Sequence
from typing import Any

from cranjax.core.entries import Entry, Methods
from cranjax.core.loading import load
from cranjax.core.options import command_line
from cranjax.core.system import Scenario
from cranjax.errors import InputError
from cranjax.evaluation.api import Comparison
from cranjax.evaluation.results import Results
from cranjax.files.admission import open_problem
from cranjax.requests import Request


def sweep(
    scenario: Scenario | str,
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
    scenario: Scenario | str,
    methods: Methods | None,
    over: str,
    values: Sequence[Any],
    channels: Any,
    settings: dict,
) -> list[Comparison]:
    """A sweep's runs, all checked before the first starts."""
    if len(set(map(str, values))) != len(values) or not len(values):
        raise InputError("--values must list one or more different values")
    runs: list[Comparison] = []
    for value in values:
        request = Request(scenario, methods, settings | {over: value}, channels is not None)
        run = Comparison(request, runs[-1].file if runs else channels)
        if over in run.about["unread"]:
            raise InputError(f"none of these methods reads --{over}; sweep another setting")
        run.about["sweep"] = {"over": over, "value": str(value), "position": len(runs)}
        runs.append(run)
    return runs


def frontier(
    scenario: Scenario | str, *, budget: int | None = None, channels: Any = None, **settings: Any
) -> Results:
    """Every fronthaul method at a range of its signalling, on the same draws.

    With a `budget` of entries per radio head, the largest settings that fit are tried too, and
    `about["best"]` is the label of the highest rate within it, net of any `fronthaul_gbps`.
    """
    return name_best(plan_frontier(scenario, budget, channels, settings).run())


def plan_frontier(
    scenario: Scenario | str, budget: int | None, channels: Any, settings: dict
) -> Comparison:
    request = Request(scenario, None, settings, channels is not None)
    problem: Any
    (problem, file), system = open_problem(channels, request), request.system
    if "overhead_entries" not in system.costs:
        raise InputError("this scenario's methods all signal alike; use `cranjax sweep`")
    if budget is not None and budget < (least := problem.report_entries):
        raise InputError(f"--budget={budget}, but reporting F alone takes {least} entries")
    request.entries = [
        Entry(name + suffix, name, options)
        for name in system.methods
        for suffix, options in problem.variants(
            load(Entry(name, name, {}), system), budget or 0
        ).items()
    ]
    comparison = Comparison(request, file)
    flags = request.flags | {"budget": budget, "channels": channels} | settings
    comparison.about |= {"budget": budget, "command": command_line("frontier", flags)}
    return comparison


def name_best(results: Results) -> Results:
    """Notes which counted method of a frontier has the highest rate within its budget."""
    fitting = {
        label: figures.get("net_rate", figures["mean_rate"])
        for label, figures in results.methods.items()
        if figures["signalling"] == "counted"
        and figures["overhead_entries"] <= (results.about["budget"] or 0)
    }
    results.about["best"] = max(fitting, key=lambda label: fitting[label], default=None)
    return results
