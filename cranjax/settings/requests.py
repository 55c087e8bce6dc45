"""Sorts a command's loose settings into checked ones, so that mistakes show before JAX loads."""

import dataclasses
from typing import Any, Self

from cranjax import settings
from cranjax.settings.entries import Entry, Methods, parse_entries
from cranjax.settings.options import InputError, Options, route
from cranjax.settings.runs import DrawSettings, FileSettings


@dataclasses.dataclass(frozen=True)
class Request:
    """A scenario, and how to read the file of channels if there is one."""

    scenario: Any
    file: FileSettings
    file_sizes: dict[str, Any]  # overrides that wait for the file's sizes, and its `antennas`


@dataclasses.dataclass(frozen=True)
class TrainingRequest(Request):
    training: Any

    @classmethod
    def of(cls, scenario: Any, given: dict[str, Any], has_file: bool) -> Self:
        kind = _named(scenario).training_settings
        shared, (training,) = _sort(scenario, given, has_file, kind)
        return cls(*shared, training)


@dataclasses.dataclass(frozen=True)
class EvaluationRequest(Request):
    draws: DrawSettings
    common: Any  # the method settings that entries start from
    entries: list[Entry]

    @classmethod
    def of(
        cls, scenario: Any, methods: Methods | None, given: dict[str, Any], has_file: bool
    ) -> Self:
        base = _named(scenario)
        shared, (draws, common) = _sort(base, given, has_file, DrawSettings, base.method_settings)
        methods = base.default_methods if methods is None else methods
        return cls(*shared, draws, common, parse_entries(methods, base.methods, common))


def _named(scenario: Any) -> Any:
    return settings.scenario(scenario) if isinstance(scenario, str) else scenario


def _sort(
    scenario: Any, given: dict[str, Any], has_file: bool, *kinds: type[Options]
) -> tuple[tuple[Any, FileSettings, dict[str, Any]], list[Any]]:
    base = _named(scenario)
    changes, file, *others = route(given, type(base), FileSettings, *kinds)
    if file and not has_file:
        raise InputError(f"--{next(iter(file))} has no effect without --channels")
    sizes = {}
    if has_file:  # these are checked against the file, so until then they must fit any scenario
        sizes = {name: changes.get(name, getattr(base, name)) for name in base.sized_by_file}
        sizes |= {name: changes.pop(name) for name in ("antennas", "field") if name in changes}
        changes |= dict.fromkeys(base.sized_by_file, 1)
    rest = [kind(**values) for kind, values in zip(kinds, others, strict=True)]
    return (base.replace(**changes), FileSettings(**file), base.parse(sizes)), rest
