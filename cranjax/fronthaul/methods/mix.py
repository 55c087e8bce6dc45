"""The networks that `--mix` trains on, so that one model serves those that it has not seen.

Each set of sizes is compiled once, so there are few. Within a set, the gains, the number of active
users, the gap, the quantiser's noise and the objective cost nothing to vary.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from cranjax.core.algorithm import Batches
from cranjax.core.options import linear
from cranjax.core.problem import Drops
from cranjax.core.source import Channels
from cranjax.fronthaul.kernels.beams import FLOAT32_ENERGY, peak_energy
from cranjax.fronthaul.link.utilities import Utility
from cranjax.fronthaul.problem import Cran
from cranjax.fronthaul.scenario import SCENARIOS

NAMES = ("field", "rrhs", "antennas", "cluster_size", "users_per_cell", "dims")
# The link, those sizes, whether links may be strong enough to need float64, and other settings.
NETWORKS: tuple[tuple[str, tuple, bool, dict[str, Any]], ...] = (
    ("uplink", ("complex", 19, 32, 17, 2, 2), False, {}),
    ("downlink", ("real", 19, 8, 7, 2, 2), False, {}),
    ("uplink", ("complex", 16, 4, 14, 2, 1), False, {}),
    ("downlink", ("complex", 9, 24, 9, 3, 1), True, {}),
    ("uplink", ("real", 13, 32, 12, 2, 3), True, {}),
    ("downlink", ("real", 7, 64, 6, 5, 4), True, {}),
    ("uplink", ("real", 48, 4, 12, 1, 2), False, {"pilot_snr_db": 10}),
    ("downlink", ("real", 57, 20, 12, 2, 2), False, {}),
    ("uplink", ("real", 7, 16, 3, 6, 8), True, {}),
    ("uplink", ("complex", 19, 2, 6, 1, 1), True, {}),
    ("downlink", ("complex", 7, 12, 7, 3, 3), False, {"rrh_power_dbm": 28}),
    ("uplink", ("real", 16, 48, 8, 2, 2), True, {}),
    ("downlink", ("real", 12, 8, 10, 2, 5), False, {"pilot_snr_db": 15}),
    ("uplink", ("real", 37, 28, 33, 1, 1), False, {}),
    ("uplink", ("real", 12, 32, 11, 2, 4), False, {}),
    ("downlink", ("real", 9, 24, 9, 2, 7), False, {}),
    ("uplink", ("real", 10, 7, 6, 2, 7), False, {}),
)
IRREGULAR: tuple[dict[str, Any], ...] = (
    {"placement": "random", "height_m": 10.0},
    {"angular_spread_deg": 15.0},
    {"placement": "random", "angular_spread_deg": 6.0, "rician_factor_db": 3.0},
)
# For `guided`, on short drops of one band.
MOVING: tuple[tuple[str, tuple, bool, dict[str, Any]], ...] = (
    ("uplink", ("complex", 19, 32, 17, 2, 2), False, {}),
    ("downlink", ("complex", 19, 32, 17, 2, 2), False, {}),
    ("downlink", ("complex", 12, 24, 10, 2, 2), False, {"pilot_snr_db": 16}),
    ("uplink", ("real", 19, 24, 16, 2, 2), False, {"pilot_snr_db": 16}),
    ("downlink", ("complex", 7, 8, 6, 3, 3), False, {}),
    ("uplink", ("complex", 12, 12, 7, 2, 1), False, {}),
)
SHORT_DROP = {
    "slots": 6,
    "bands": 1,
    "warm_up_slots": 4,
    "round_trip_slots": 1,
    "slots_per_design": 7,
}
SPEEDS_KMH = (4, 8, 12, 16, 22, 30, 45, 80, 150)
SNR_CHANGE_DB = 30.0
MOST_SHADOWING_DB = 12.0
OWN_SHARE, OWN_MOVING_SHARE = 0.24, 0.45  # of the steps, on unchanged channels of either link
WITHOUT_NETWORK_GAINS = 0.1  # of the steps, in which other radio heads' gains are hidden
EMPHASIS = 20.0  # on the loss, so that clipping gives flat objectives the same say as steep ones
FAIRNESS_SHARES = (0.6, 0.12, 0.28)


def batches(problem: Cran, seed: int, data: Callable[..., Batches]) -> Batches:
    own, other = problem.scenario, {"uplink": "downlink", "downlink": "uplink"}
    twin = SCENARIOS[f"m32-{other[own.link]}"]
    twin = twin.replace(**{name: getattr(own, name) for name in NAMES})
    plain, varied = [data(problem), data(problem.system.problem(twin))], []
    for number, network in enumerate(NETWORKS):
        sized, change = _varied(problem, "m32", *network)
        scenario = sized.scenario
        for drawn_from in (scenario, scenario.replace(**IRREGULAR[number % len(IRREGULAR)])):
            # With dimensions to spare, `evd` is nearly the best, and is hard to match.
            varied += [data(sized, drawn_from, change)] * (
                1 + (scenario.dims > scenario.users_per_cell)
            )
    return _chosen(seed, OWN_SHARE, plain, varied)


def moving(problem: Cran, seed: int, data: Callable[..., Batches]) -> Batches:
    plain, varied = [], []
    for number, (link, sizes, strong, settings) in enumerate(MOVING):
        sized, change = _varied(problem, "ofdm", link, sizes, strong, settings | SHORT_DROP)
        for turn, speed in enumerate(SPEEDS_KMH):
            scenario = sized.scenario.replace(speed_kmh=speed)
            plain += [data(sized, scenario)] if number < 2 else []
            varied.append(
                data(sized, scenario.replace(**IRREGULAR[1] if turn % 3 == 1 else {}), change)
            )
    return _chosen(seed, OWN_MOVING_SHARE, plain, varied)


def _varied(
    problem: Cran, family: str, link: str, sizes: tuple, strong: bool, settings: dict
) -> tuple:
    scenario = SCENARIOS[f"{family}-{link}"].replace(**dict(zip(NAMES, sizes, strict=True)))
    scenario = scenario.replace(bits=16, **settings)
    return problem.system.problem(scenario), _change(scenario.snr, strong)


def _chosen(seed: int, share: float, plain: list[Batches], varied: list[Batches]) -> Batches:
    def batch(step: int) -> Drops:
        rng = np.random.default_rng([seed, step, 1])
        choices = plain if rng.random() < share else varied
        return choices[rng.integers(len(choices))].training(step)

    return Batches(batch, [drops for each in plain * 2 + varied for drops in each.validation])


def with_any_link(drops: Drops, key: PRNGKeyArray, objectives: bool) -> Drops:
    """These drops under a random gap and quantiser, and perhaps a random objective."""
    link, (a, b, c, d) = drops.problem.link, jax.random.uniform(key, (4,), jnp.float32)
    if link.quantiser:
        distortion = jnp.where(a < 0.6, 0, 10 ** (-1.3 - 4 * b))
        quantiser = dataclasses.replace(link.quantiser, distortion=distortion)
        link = dataclasses.replace(
            link, gap=linear(jnp.clip(16 * c - 4, 0, 9)), quantiser=quantiser
        )
    if objectives:
        link = dataclasses.replace(
            link, utility=Utility((d > np.cumsum(FAIRNESS_SHARES[:2])).sum())
        )
    return dataclasses.replace(drops, problem=dataclasses.replace(drops.problem, other_link=link))


def _change(snr: float, strong: bool) -> Callable[[np.random.Generator, Channels], Channels]:
    def change(rng: np.random.Generator, channels: Channels) -> Channels:
        """Each drop gets its own path-loss exponent, shadowing, SNR and share of active users."""
        h, gain, *_ = channels

        def sometimes(low: float, high: float, otherwise: float) -> np.ndarray:
            shape = (len(gain), 1, 1)
            return np.where(rng.random(shape) < 0.6, rng.uniform(low, high, shape), otherwise)

        db = sometimes(-0.2, 0.4, 0) * 10 * np.log10(gain / gain.max(1).mean(1)[:, None, None])
        db += sometimes(0, MOST_SHADOWING_DB, 0) * rng.standard_normal(gain.shape)
        db += sometimes(-SNR_CHANGE_DB, SNR_CHANGE_DB if strong else 10, 0)
        scale = linear(db) * (rng.random(gain[:, :1].shape) < sometimes(0.4, 1.1, 1))
        slots = [np.asarray(x).reshape(len(gain), *x.shape[-3:]) for x in jax.tree.leaves(h)]
        energy = np.max([np.square(abs(x)).sum(2) for x in slots], 0)
        peak = 1 + snr * peak_energy(scale * energy)[:, None, None]
        most = FLOAT32_ENERGY * (1e4 if strong else 0.99)
        scale *= np.minimum(most / peak, 1)
        if strong:  # so that every batch of a set has one precision
            scale[0] *= max(1.01 * FLOAT32_ENERGY / peak[0].item(), 1)
        scaled = (x * np.sqrt(scale, dtype=np.float32)[:, :, None] for x in slots)
        return Channels(jax.tree.map(lambda x: next(scaled).reshape(x.shape), h), gain * scale)

    return change
