"""Builds the limited-feedback schemes from their names and settings."""

from typing import Any

from cranjax.core.method import bind
from cranjax.feedback import references
from cranjax.feedback.bits import LevelScale
from cranjax.feedback.level_code import LevelCode
from cranjax.feedback.scheme import Scheme
from cranjax.feedback.tree_code import TreeCode
from cranjax.feedback.zero_forcing import zero_forcing
from cranjax.settings.feedback import MethodSettings, Scenario
from cranjax.settings.fronthaul import linear
from cranjax.settings.options import InputError

ITERATIONS = {"perfect-csi": 10, "rvq-wmmse": 20, "coordinated-wmmse": 20}
FOURTH_LEVEL_BIT = {"best-user": 20, "zero-forcing": 40}  # from this B up; below it there are 3

Details = dict[str, Any]


def learned(name: str, settings: MethodSettings, scenario: Scenario) -> tuple[Scheme, Details]:
    # Orbax is slow to import, and only the learned methods need it.
    from cranjax.training.feedback import trained_model

    model, about = trained_model(name, scenario, settings.checkpoint)
    kind: Any = type(model)
    scheme = Scheme(bind(kind.report, model), bind(kind.precode, model))
    details = {"checkpoint": settings.checkpoint, "architecture": about["model"]["architecture"]}
    return scheme, details


def baseline_details(name: str, settings: MethodSettings, scenario: Scenario) -> Details:
    """The settings in force, with None for those that validation draws will decide."""
    noise = {"assumed_noise_db": settings.assumed_noise_db}
    if name in ITERATIONS:
        return noise | {"iterations": settings.iterations or ITERATIONS[name]}
    bits, antennas = scenario.feedback_bits, settings.described_antennas or scenario.antennas
    level_bits = settings.level_bits or min(3 + (bits >= FOURTH_LEVEL_BIT[name]), bits // 2)
    if level_bits >= bits:
        raise InputError(f"--level_bits={level_bits} leaves none of {bits} bits for the direction")
    levels = {"level_bits": level_bits, "median_db": None}
    if name == "best-user":
        return levels
    if antennas > scenario.antennas:
        raise InputError(f"--described_antennas={antennas}, but a station has {scenario.antennas}")
    return noise | levels | {"described_antennas": antennas}


def baseline_scheme(name: str, details: Details, scenario: Scenario) -> Scheme:
    bits, fair = scenario.feedback_bits, scenario.fair
    noise, leakage = linear(details.get("assumed_noise_db", 0)), details.get("leakage", 0.0)
    if name == "perfect-csi":
        return references.perfect_csi(noise, details["iterations"], fair)
    if name == "rvq-wmmse":
        return references.rvq_wmmse(noise, leakage, bits, details["iterations"], fair)
    levels = LevelScale(details["level_bits"], details["median_db"] + 6 * (not fair), 7)
    if name == "best-user":
        return references.best_user(bits, levels)
    antennas = (details["described_antennas"],) * 2**levels.bits
    code = LevelCode(levels, TreeCode(bits - levels.bits, scenario.antennas), antennas)
    return zero_forcing(noise, code, fair)
