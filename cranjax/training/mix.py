"""The networks that `--mix` trains on, so that one model serves those that it has not seen."""

from typing import Any

import numpy as np

from cranjax.settings.fronthaul import Scenario

# Each set of sizes is compiled once, so there are few. Propagation and SNR cost nothing to vary.
SIZES: tuple[dict[str, Any], ...] = (
    {"field": "real", "rrhs": 19, "antennas": 8, "cluster_size": 7},
    {"field": "complex", "rrhs": 12, "antennas": 32, "cluster_size": 10},
    {
        "field": "complex",
        "rrhs": 16,
        "antennas": 4,
        "cluster_size": 14,
        "users_per_cell": 1,
        "dims": 1,
    },
    {"field": "real", "rrhs": 7, "antennas": 64, "cluster_size": 6, "users_per_cell": 5, "dims": 4},
    {"field": "complex", "rrhs": 9, "antennas": 12, "cluster_size": 7, "users_per_cell": 1},
)
PROPAGATION: tuple[dict[str, Any], ...] = (
    {},
    {"shadowing_db": 8.0, "placement": "random"},
    {"shadowing_db": 5.0, "angular_spread_deg": 25.0},
    {"shadowing_db": 12.0, "angular_spread_deg": 10.0, "rician_factor_db": 3.0}
    | {"placement": "random", "loss_per_decade_db": 35.0},
)
SNR_CHANGE_DB = (-15.0, 10.0)
OWN_SHARE = 0.2  # of the steps, which train on the scenario as it is
WITHOUT_NETWORK_GAINS = 0.15  # of the steps, in which other radio heads' gains are hidden


def variants(scenario: Scenario) -> list[Scenario]:
    """The scenario, and then every mixture of sizes and propagation, at its SNR."""
    base = scenario.replace(snr_db=10 * np.log10(scenario.snr))
    return [scenario] + [
        base.replace(**sizes, **propagation)
        for sizes in ({}, *SIZES)
        for propagation in PROPAGATION
    ]


def pick(rng: np.random.Generator, count: int, draws: int) -> tuple[int, np.ndarray]:
    """One step's variant, and each draw's change of SNR in dB."""
    if count == 1 or rng.random() < OWN_SHARE:
        return 0, np.zeros(draws)
    return int(rng.integers(1, count)), rng.uniform(*SNR_CHANGE_DB, draws)
