"""The grammar of `--methods`: `[LABEL=]NAME[:SETTING=VALUE]...`, separated by commas."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from cranjax.settings.options import InputError, choose

_ENTRY = re.compile(r"(?:(?P<label>[^=:]+)=)?(?P<name>.*?\.py:\w+|[^:]*)(?P<settings>:.*)?", re.S)

Methods = str | Sequence[Any] | Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Entry:
    """One row of a comparison.

    `method` is a built-in name, `FILE.py:NAME`, or the user's own function or `Method`.
    """

    label: str
    method: Any
    settings: Any

    @property
    def name(self) -> str:
        return self.method if isinstance(self.method, str) else "custom"


def parse_entries(methods: Methods, known: Sequence[str], settings: Any) -> list[Entry]:
    """Entries from text, from a list of names and functions, or from a dict of them by label."""
    if isinstance(methods, str):
        methods = [text.strip() for text in methods.split(",") if text.strip()]
    labelled = methods.items() if isinstance(methods, Mapping) else [(None, m) for m in methods]
    entries = [_entry(label, method, known, settings) for label, method in labelled]
    check_labels([entry.label for entry in entries])
    return entries


def check_labels(labels: Sequence[str]) -> None:
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"two methods are called '{label}'; label one, as in mine={label}")


def _entry(label: str | None, method: Any, known: Sequence[str], settings: Any) -> Entry:
    if not isinstance(method, str):
        return Entry(label or getattr(method, "__name__", "custom"), method, settings)
    parts = _ENTRY.fullmatch(method)
    assert parts is not None
    name = parts["name"]
    if ".py:" not in name:
        choose("method", name, known)
    # Split only before `SETTING=`, so that a path may hold a colon.
    loose, *pairs = re.split(r":(?=\w+=)", parts["settings"] or "")
    if loose:
        raise InputError(f"cannot read '{method}'; write [LABEL=]NAME[:SETTING=VALUE]")
    own = settings.replace(**dict(pair.split("=", 1) for pair in pairs))
    return Entry(label or parts["label"] or name.rpartition(":")[2], name, own)
