"""Writes a Python call as the command line that repeats it."""

import os
import shlex
from collections.abc import Mapping
from typing import Any

from cranjax.settings import SCENARIOS
from cranjax.settings.entries import Entry


def nearest_scenario(scenario: Any) -> tuple[str, dict[str, Any]]:
    """The named scenario that needs the fewest changes to become this one, and those changes."""
    if isinstance(scenario, str):
        return scenario, {}
    alike = {name: known for name, known in SCENARIOS.items() if type(known) is type(scenario)}
    return min(
        ((n, changes(known, scenario)) for n, known in alike.items()), key=lambda c: len(c[1])
    )


def changes(before: Any, after: Any) -> dict[str, Any]:
    return {k: value for k, value in after.asdict().items() if getattr(before, k) != value}


def entry_text(entry: Entry, common: Any) -> str:
    label = "" if entry.label == entry.method else f"{entry.label.replace('=', '')}="
    method = entry.method if isinstance(entry.method, str) else f"YOUR_FILE.py:{entry.label}"
    return label + method + "".join(f":{k}={v}" for k, v in changes(common, entry.settings).items())


def command_line(command: str, flags: Mapping[str, Any]) -> str:
    """Arrays that were passed in memory stand as YOUR_FILE."""

    def text(name: str, value: Any) -> str:
        if name in ("channels", "designs"):
            return os.fspath(value) if isinstance(value, str | os.PathLike) else "YOUR_FILE"
        return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    words = [f"--{name}={text(name, value)}" for name, value in flags.items() if value is not None]
    return shlex.join(["cranjax", command, *words])
