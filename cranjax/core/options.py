"""Settings as frozen dataclasses whose fields carry their own help text and limits.

A field declared with `option` is checked on creation, can be read from text, and becomes a flag.
"""

import dataclasses
import difflib
import math
import numbers
import os
import shlex
import types
import typing
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self, dataclass_transform

from cranjax.errors import InputError

_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_EXPECTED = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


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


@dataclass_transform(frozen_default=True, kw_only_default=True)
@dataclasses.dataclass(frozen=True)
class Options:
    """Base of all settings. Values may be given as text, and are stored as the field's type."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(cls, frozen=True, kw_only=True)

    def __post_init__(self) -> None:
        for name, value in self.parse(self.asdict()).items():
            object.__setattr__(self, name, value)

    @classmethod
    def fields(cls) -> dict[str, dataclasses.Field]:
        return {name: field for name, field in cls.__dataclass_fields__.items() if field.metadata}

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of `values` that are this class's, each checked alone."""
        fields = cls.fields()
        return {name: _checked(fields[name], x) for name, x in values.items() if name in fields}

    def replace(self, **changes: Any) -> Self:
        for name in changes:
            choose("setting", name, self.fields())
        return dataclasses.replace(self, **changes)

    def filled(self, **defaults: Any) -> Self:
        """These settings, with `defaults` for those that are None."""
        return self.replace(**{k: v for k, v in defaults.items() if getattr(self, k) is None})

    def part[Kind: Options](self, kind: type[Kind]) -> Kind:
        """The fields of one base class alone, so that the others compile nothing anew."""
        return kind(**kind.parse(self.asdict()))

    def asdict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.fields()}


def refuse_others(
    names: Iterable[str], *kinds: type[Options], where: str = "this scenario and command"
) -> None:
    """Refuses any setting that none of `kinds` has."""
    known = [name for kind in kinds for name in kind.fields()]
    for name in (name for name in names if name not in known):
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean --{close[0]}?" if close else "leave it out"
        raise InputError(f"--{name} does not apply to {where}; {hint}")


def command_line(command: str, flags: Mapping[str, Any]) -> str:
    return shlex.join(["cranjax", command, *flag_list(flags)])


def flag_list(flags: Mapping[str, Any]) -> list[str]:
    """The flags that give these settings. Arrays passed in memory stand as YOUR_FILE."""

    def text(name: str, value: Any) -> str:
        if name in ("channels", "designs"):
            return os.fspath(value) if isinstance(value, str | os.PathLike) else "YOUR_FILE"
        return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    return [f"--{name}={text(name, value)}" for name, value in flags.items() if value is not None]


def linear(db: Any) -> Any:
    return 10 ** (db / 10)


def _checked(field: dataclasses.Field, value: Any) -> Any:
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
    except KeyError, TypeError, ValueError:
        raise InputError(f"--{field.name}={given}, but it must be {_EXPECTED[kind]}") from None
    if field.metadata["choices"]:
        return choose(f"--{field.name}", value, field.metadata["choices"])
    if kind is not str:
        low, high = field.metadata["low"], field.metadata["high"]
        if not low <= value <= high or abs(value) == math.inf:
            span = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            span = "finite" if low == -math.inf else span
            raise InputError(f"--{field.name}={given}, but it must be {span}")
    return value
