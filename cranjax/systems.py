"""The one place that names the two systems."""

from typing import Any

from cranjax import feedback, fronthaul
from cranjax.core.options import choose
from cranjax.core.system import Scenario

SYSTEMS = {system.name: system for system in (fronthaul.SYSTEM, feedback.SYSTEM)}
SCENARIOS = {name: s for system in SYSTEMS.values() for name, s in system.scenarios.items()}


def scenario(name: str, **overrides: Any) -> Scenario:
    """The named scenario, with any of its fields overridden."""
    return SCENARIOS[choose("scenario", name, SCENARIOS)].replace(**overrides)


def sample_channels(key: Any, scenario: Scenario, draws: int) -> Any:
    """Independent draws: `.h` [draw, rrh, antenna, user] and `.gain` [draw, rrh, user].

    A feedback scenario gives `.h` [draw, cell, user, station, rx, tx].
    """
    from cranjax.core.source import Channels  # which loads JAX

    scenario.fitted(scenario.shape, ()).check(scenario.shape)
    return Channels(*SYSTEMS[scenario.system].problem(scenario).sample(key, range(draws))[:2])
