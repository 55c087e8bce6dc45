"""Settings as frozen dataclasses whose fields carry their own help text and limits.

A field declared with `option` is checked on creation, can be read from text, and becomes a flag.
"""

import dataclasses
import difflib
import math
import numbers
import os
import types
import typing
from collections.abc import Collection, Mapping
from typing import Any, Self

_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_EXPECTED = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


class InputError(ValueError):
    """Something the user can put right. The message names the input, the fault and the fix."""


def option(
    default: Any,
    help: str,
    *,
    choices: Collection[str] = (),
    low: float = -math.inf,
    high: float = math.inf,
) -> Any:
    """A dataclass field with its help text, and either its choices or its inclusive limits."""
    metadata = {"help": help, "choices": tuple(choices), "low": low, "high": high}
    return dataclasses.field(default=default, metadata=metadata)


def choose(what: str, name: str, choices: Collection[str]) -> str:
    """Returns `name` if it is one of `choices`, and otherwise says which it might have meant."""
    if name in choices:
        return name
    close = difflib.get_close_matches(name, choices, n=1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    raise InputError(f"unknown {what} '{name}'{hint}; choose from {', '.join(choices)}")


@dataclasses.dataclass(frozen=True)
class Options:
    """Base of all settings. Values may be given as text, and are stored as the field's type."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, checked(field, getattr(self, field.name)))

    @classmethod
    def names(cls) -> tuple[str, ...]:
        return tuple(field.name for field in dataclasses.fields(cls))

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Some fields' values, each checked alone."""
        fields = {field.name: field for field in dataclasses.fields(cls)}
        return {name: checked(fields[name], value) for name, value in values.items()}

    def replace(self, **changes: Any) -> Self:
        for name in changes:
            choose("setting", name, self.names())
        return dataclasses.replace(self, **changes)

    def asdict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def route(settings: Mapping[str, Any], *kinds: type[Options]) -> list[dict[str, Any]]:
    """Sorts loose settings into one dict for each kind, and refuses any that fits none."""
    known = [name for kind in kinds for name in kind.names()]
    for name in settings:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean --{close[0]}?" if close else "leave it out"
            raise InputError(f"--{name} does not apply to this scenario and command; {hint}")
    return [{k: v for k, v in settings.items() if k in kind.names()} for kind in kinds]


def checked(field: dataclasses.Field, value: Any) -> Any:
    """`value` as the field's type, within the field's limits."""
    kind: Any = field.type
    if isinstance(kind, types.UnionType):  # X | None
        if value is None or (isinstance(value, str) and value.lower() == "none"):
            return None
        kind = typing.get_args(kind)[0]
    if typing.get_origin(kind) is tuple:
        items = value.split(",") if isinstance(value, str) else value
        return tuple(_scalar(field, typing.get_args(kind)[0], item) for item in items)
    return _scalar(field, kind, value)


def _scalar(field: dataclasses.Field, kind: type, given: Any) -> Any:
    try:
        if kind is bool:
            return _TRUTH[str(given).lower()]
        if kind is int and not isinstance(given, str | numbers.Integral):
            raise TypeError
        value = os.fspath(given) if kind is str else kind(given)
    except (KeyError, TypeError, ValueError):
        raise InputError(f"--{field.name}={given}, but it must be {_EXPECTED[kind]}") from None
    if field.metadata.get("choices"):
        return choose(f"--{field.name}", value, field.metadata["choices"])
    if kind is not str:
        low, high = field.metadata.get("low", -math.inf), field.metadata.get("high", math.inf)
        if not low <= value <= high or abs(value) == math.inf:
            span = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            span = "finite" if low == -math.inf else span
            raise InputError(f"--{field.name}={given}, but it must be {span}")
    return value
