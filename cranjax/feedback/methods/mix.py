"""What `--mix` trains the station on, so that one model serves every code and network.

Searching a code costs several times a training step, and has no gradient. So a pool of batches is
encoded once, and a step sees only the true links and the station's beliefs.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from cranjax.core import mesh
from cranjax.core.algorithm import Batches
from cranjax.core.options import linear
from cranjax.core.problem import Drops
from cranjax.core.programs import program
from cranjax.feedback.codes.belief import Belief
from cranjax.feedback.codes.mixture_code import MixtureCode, kinds_met
from cranjax.feedback.codes.mixture_plan import USUAL_KINDS, Policy
from cranjax.feedback.codes.nr_code import NrCode
from cranjax.feedback.codes.nr_codebooks import TypeOne, TypeTwo
from cranjax.feedback.methods.nr import level_scale
from cranjax.feedback.problem import Cells
from cranjax.feedback.rates import FLOAT32_ENERGY, user_rates, utility
from cranjax.feedback.scenario import Scenario
from cranjax.feedback.scheme import User, median_db
from cranjax.feedback.station import Setting, Station
from cranjax.numerics.devices import over_draws
from cranjax.numerics.linalg import normalise

# Each with its odds.
BITS = {8: 2, 12: 5, 16: 2, 24: 6, 32: 4, 48: 5, 72: 2, 128: 1}
FADING = {
    (None, 1): 6,
    (None, 2): 1,
    (2, 1): 1,
    (2, 2): 2,
    (5, 2): 3,
    (10, 1): 1,
    (10, 2): 3,
    (30, 1): 1,
    (30, 2): 2,
}
USERS = {1: 0.2, 2: 3, 3: 1, 4: 10, 6: 1, 8: 2, 12: 1, 16: 3}
CODEBOOKS = {None: 20, TypeOne(8): 2, TypeTwo(8, 2, 8): 1, TypeTwo(8, 3, 4): 1, TypeTwo(8, 4, 8): 3}
FEW_USERS, MOST_USERS = 4, 16  # the two sizes that are compiled
STEPS_PER_BATCH, LARGEST_POOL = 8, 4000
SHIFTED, ISOLATED, FAIR, RICIAN, UNMEASURED = 0.4, 0.12, 0.1, 0.08, 0.1  # shares of the batches


class Heard(NamedTuple):
    links: Any
    beliefs: Belief
    setting: Setting  # of each drop


def batches(problem: Cells, settings: Any, data: Callable[..., Batches]) -> Batches:
    sized = {n: problem.system.problem(Scenario(users_per_cell=n)) for n in (FEW_USERS, MOST_USERS)}

    @functools.cache
    def source(size: int, spread: float | None, polarisations: int) -> Batches:
        fading = {"angular_spread_deg": spread, "polarisations": polarisations}
        return data(sized[size], sized[size].scenario.replace(**fading))

    @functools.cache
    def batch(number: int) -> Drops:
        rng = np.random.default_rng([settings.seed, number, 1])
        (spread, polarisations), users = _choice(rng, FADING), _choice(rng, USERS)
        size = FEW_USERS if users <= FEW_USERS else MOST_USERS
        (drawn,) = source(size, spread, polarisations).training(number).slots
        kept = max(len(drawn.links) * FEW_USERS // size, jax.device_count())
        drawn = jax.tree.map(lambda x: np.asarray(x)[:kept], drawn)
        links, isolated = _changed(rng, drawn.links, users, polarisations)
        drawn, fair = drawn._replace(links=links), rng.random() < FAIR

        def each(function: Callable) -> list:
            return [function(Drops([drawn], None, False))]

        median, listed = median_db(each), jax.tree.map(lambda x: x.reshape(-1, *x.shape[3:]), drawn)
        if codebook := _choice(rng, CODEBOOKS):
            known = codebook, level_scale(median, fair), polarisations, spread or 60
            code: Any = NrCode.of(*known, _error(known, listed) * linear(rng.uniform(-5, 3)))
        else:
            bits = _choice(rng, BITS)
            kinds = USUAL_KINDS if rng.random() < UNMEASURED else kinds_met(each, 16, polarisations)
            policy = Policy.suiting(bits, users, median, kinds, fair)
            code = MixtureCode.of(bits, 16, polarisations, policy)
        beliefs = _heard(code, listed)[0]
        beliefs = jax.tree.map(lambda x: np.reshape(x, (*links.shape[:3], *x.shape[1:])), beliefs)
        setting = Setting._make(np.full(kept, x) for x in (fair, not isolated, bool(codebook)))
        return Drops([mesh.shard(Heard(links, beliefs, setting))], sized[size], False)

    pool = min(-(-settings.steps // STEPS_PER_BATCH), LARGEST_POOL)

    def training(step: int) -> Drops:
        return batch(int(np.random.default_rng([settings.seed, step, 2]).integers(pool)))

    return Batches(
        training,
        [batch(pool + n) for n in range(-(-settings.validation_draws // settings.batch_size))],
    )


def value(station: Station, drops: Drops) -> Array:
    def one(heard: Heard) -> Array:
        rates = user_rates(heard.links, jax.vmap(station, (0, None))(*heard[1:]))
        fair = 4 + utility(rates, fair=True)
        return jnp.where(heard.setting.fair, fair * heard.beliefs.heard, rates).sum(1).mean()

    return over_draws(one)(*drops.slots).mean()


def loss(station: Station, drops: Drops, key: PRNGKeyArray, done: Array) -> Array:
    return -value(station, drops)


def _choice(rng: np.random.Generator, odds: dict) -> Any:
    shares = np.array(list(odds.values()))
    return list(odds)[rng.choice(len(odds), p=shares / shares.sum())]


def _changed(
    rng: np.random.Generator, links: np.ndarray, users: int, polarisations: int
) -> tuple[np.ndarray, bool]:
    """With so many users, and perhaps a direct path, another SNR, or no other cell in earshot."""
    power, cells = np.square(abs(links)).mean(-1, keepdims=True), links.shape[1]
    if rng.random() < RICIAN:
        sine, place = np.sin(rng.uniform(0, 2 * np.pi, power.shape)), np.arange(16 // polarisations)
        halves = [
            np.exp(1j * np.pi * (sine * place + 2 * rng.random(power.shape)))
            for _ in range(polarisations)
        ]
        share = linear(rng.uniform(-25, -3))
        links = share**0.5 * links + ((1 - share) * power) ** 0.5 * np.concatenate(halves, -1)
    isolated = rng.random() < ISOLATED
    scale = linear(rng.uniform(-50, 15)) if isolated or rng.random() < SHIFTED else 1
    scale = np.minimum(scale, FLOAT32_ENERGY / 1000 / power)
    scale *= (np.arange(links.shape[2]) < users)[:, None, None, None]
    scale *= np.eye(cells)[:, None, :, None, None] if isolated else 1
    return (links * scale**0.5).astype(np.complex64), isolated


def _error(known: tuple[Any, Any, int, float], users: User) -> float:
    """The mean sin^2 of a codebook's reports."""
    beliefs, x = jax.device_get(_heard(NrCode.of(*known, 0.1), users))
    cos2 = abs((np.asarray(normalise(x)).conj() * beliefs.mean).sum(1)) ** 2
    return float(1 - cos2[beliefs.heard].mean())


@program()
def _heard(code: Any, users: User) -> tuple[Belief, Array]:
    return jax.vmap(lambda user: code.read(code.write(user)))(users), users.strongest_mode()
