"""Scenarios, settings and method names. Nothing here imports JAX, so `--help` is instant."""

from typing import Any

from cranjax.settings import feedback, fronthaul
from cranjax.settings.options import InputError, choose

__all__ = ["SCENARIOS", "InputError", "scenario"]

SCENARIOS: dict[str, Any] = {**fronthaul.SCENARIOS, **feedback.SCENARIOS}


def scenario(name: str, **overrides: Any) -> Any:
    """The named scenario, with any of its fields overridden."""
    return SCENARIOS[choose("scenario", name, SCENARIOS)].replace(**overrides)
