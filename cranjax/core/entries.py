"""The grammar of `--methods`: `[LABEL=]NAME[:SETTING=VALUE]...`, separated by commas."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from cranjax.core.options import choose
from cranjax.errors import InputError

_ENTRY = re.compile(r"(?:(?P<label>[^=:]+)=)?(?P<name>.*?\.py:\w+|[^:]*)(?P<settings>:.*)?", re.S)
_SUFFIXES = (".entries", ".f", ".npy")  # that saved arrays add to a label

Methods = str | Sequence[Any] | Mapping[str, Any]


class Entry(NamedTuple):
    """One row of a comparison."""

    label: str
    method: Any  # a built-in name, `FILE.py:NAME`, or the user's own object
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        return self.method if isinstance(self.method, str) else "custom"

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.method, str) and ".py:" not in self.method

    def __str__(self) -> str:
        label = "" if self.label == self.name else f"{self.label.replace('=', '')}="
        method = self.method if isinstance(self.method, str) else f"YOUR_FILE.py:{self.label}"
        return label + method + "".join(f":{k}={v}" for k, v in self.settings.items())


def parse_entries(methods: Methods, known: Collection[str]) -> list[Entry]:
    """Entries from text, from a list of names and objects, or from a dict of them by label."""
    if isinstance(methods, str):
        methods = [text.strip() for text in methods.split(",") if text.strip()]
    labelled = methods.items() if isinstance(methods, Mapping) else [(None, m) for m in methods]
    entries = [_entry(label, method, known) for label, method in labelled]
    check_labels([entry.label for entry in entries])
    return entries


def check_labels(labels: Sequence[str]) -> None:
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"two methods are called '{label}'; label one, as in mine={label}")
        for taken in {label + suffix for suffix in _SUFFIXES}.intersection(labels):
            raise InputError(f"'{taken}' names a saved array of '{label}'; choose another label")


def _entry(label: str | None, method: Any, known: Collection[str]) -> Entry:
    if not isinstance(method, str):
        return Entry(label or getattr(method, "__name__", "custom"), method, {})
    parts = _ENTRY.fullmatch(method)
    assert parts is not None
    name = parts["name"] if ".py:" in parts["name"] else choose("method", parts["name"], known)
    # Split only before `SETTING=`, so that a path may hold a colon.
    loose, *pairs = re.split(r":(?=\w+=)", parts["settings"] or "")
    if loose:
        raise InputError(f"cannot read '{method}'; write [LABEL=]NAME[:SETTING=VALUE]")
    settings = dict(pair.split("=", 1) for pair in pairs)
    return Entry(label or parts["label"] or name.rpartition(":")[2], name, settings)
