"""The networks that `--mix` trains on, so that one model serves those that it has not seen."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cranjax.core.algorithm import Batches
from cranjax.core.problem import Drops
from cranjax.fronthaul.problem import Cran

# Each set of sizes is compiled once, so there are few. Propagation and SNR cost nothing to vary.
NAMES = ("field", "rrhs", "antennas", "cluster_size", "users_per_cell", "dims")
SIZES = (
    ("real", 19, 8, 7),
    ("complex", 12, 32, 10),
    ("complex", 16, 4, 14, 1, 1),
    ("real", 7, 64, 6, 5, 4),
    ("complex", 9, 12, 7, 1),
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


def batches(problem: Cran, seed: int, data: Callable[..., Batches]) -> Batches:
    """The scenario, and every mixture of sizes and propagation, about its SNR."""
    base, variants = problem.scenario.replace(snr_db=10 * np.log10(problem.scenario.snr)), []
    for sizes in ((), *SIZES):
        sized = problem.system.problem(base.replace(**dict(zip(NAMES, sizes, strict=False))))
        variants += [data(sized, sized.scenario.replace(**changes)) for changes in PROPAGATION]

    def batch(step: int) -> Drops:
        rng = np.random.default_rng([seed, step, 1])
        if rng.random() < OWN_SHARE:
            return variants[0].training(step)
        return variants[rng.integers(len(variants))].training(
            step, lambda drops: rng.uniform(*SNR_CHANGE_DB, drops)
        )

    return Batches(batch, [drops for each in (variants[0], *variants) for drops in each.validation])
