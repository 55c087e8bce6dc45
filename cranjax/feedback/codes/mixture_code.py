"""`adaptive`'s code: a level, a kind of fading, a bearing, and a shape within that kind's subspace.

A user finds the kind and bearing under which its channel is most likely, so one network may hold
all kinds. It then searches the nearest levels and bearings together. Each has
its own codebook, so the bits that name them also serve the shape.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float

from cranjax.core import mesh
from cranjax.core.programs import program
from cranjax.feedback.codes import mixture_plan
from cranjax.feedback.codes.belief import Belief
from cranjax.feedback.codes.bits import decibels, pack, unpack
from cranjax.feedback.codes.mixture_plan import (
    LEVELS_DB,
    NEIGHBOURS,
    STAGE_BITS,
    USUAL_KINDS,
    Plan,
    Policy,
)
from cranjax.feedback.codes.tree_search import codebooks, codeword, search
from cranjax.feedback.scheme import User
from cranjax.numerics.devices import over_draws
from cranjax.numerics.linalg import abs2, matmul, normalise, row_times

MOST_PORTS = 128  # that are described and used
INDEPENDENT_ODDS = 5.0  # in nats, against each directional kind at its best bearing
LEVEL_COST = 0.02  # of a squared dB of error in the level, against the log of tan^2
BEARING_COST = 0.03  # the same, of a squared step between bearings
SURVIVORS = 64
USUAL_LEVEL = int(np.searchsorted(LEVELS_DB, 29))  # whose ports other stations are taken to use


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class MixtureCode:
    """The format of a message, which users and stations agree on beforehand."""

    bits: int = dataclasses.field(metadata={"static": True})
    plan: Plan
    places: Any  # each port's, along the array
    precisions: Any  # [kind, tx, tx]
    log_odds: Any  # [kind]: its prior, less the log determinant

    @staticmethod
    @functools.lru_cache(64)
    def of(bits: int, antennas: int, polarisations: int, policy: Policy) -> "MixtureCode":
        tx = min(antennas, MOST_PORTS)
        elements = min(antennas // polarisations, tx)
        plan = mixture_plan.plan(bits, tx, elements, policy)
        kinds = mixture_plan.correlations(*mixture_plan.kinds(elements), tx, elements)
        odds = INDEPENDENT_ODDS * (np.arange(len(kinds)) == 0) - np.linalg.slogdet(kinds)[1]
        tables = (
            np.arange(tx) % elements,
            np.linalg.inv(kinds),
            np.where(plan.bearings.any(1), odds, -np.inf),
        )
        return MixtureCode(bits, plan, *map(np.float32, tables))

    def kind(self, user: User) -> Array:
        self = jax.tree.map(jnp.asarray, self)
        return jnp.where(user.hears_station(), self._classify(self._channel(user))[0], -1)

    def write(self, user: User) -> Bool[Array, " bit"]:
        self = jax.tree.map(jnp.asarray, self)
        kind, sine = self._classify(self._channel(user))
        plan = jax.tree.map(lambda table: table[kind], self.plan)
        x = self._channel(user, plan.ports[USUAL_LEVEL])

        # The nearest level, and those beside it that describe as many ports.
        energy, levels_db = jnp.cumsum(abs2(x))[plan.ports - 1], np.float32(LEVELS_DB)
        off = jnp.where(plan.bearings > 0, abs(decibels(energy * plan.cos2) - levels_db), jnp.inf)
        off = jnp.where(plan.ports == plan.ports[off.argmin()], off, jnp.inf)
        level = jax.lax.top_k(-off, NEIGHBOURS)[1].repeat(NEIGHBOURS)
        bearings = jnp.maximum(plan.bearings[level], 1)
        exact = (sine / 2 % 1) * bearings - _stagger(level)
        step = np.tile(np.arange(NEIGHBOURS, dtype=np.int32), NEIGHBOURS)
        nearest = jnp.round(exact).astype(jnp.int32)
        bearing = nearest + jnp.where(exact > nearest, 1, -1) * (
            (step + 1) // 2 * (step % 2 * 2 - 1)
        )
        astray = BEARING_COST * (bearing - exact) ** 2 * (kind > 0)
        bearing, usable = bearing % bearings, (step < bearings) & (off[level] < jnp.inf)

        ramp, twist = jax.vmap(self._phases)(level, bearing, bearings)
        seen = x[None] * ramp.conj()
        targets = normalise(
            jax.lax.complex(*(row_times(p, plan.basis[level]) for p in (seen.real, seen.imag)))
        )
        handicaps = jnp.exp(jnp.minimum(LEVEL_COST * off[level] ** 2 + astray, 30))
        counts = plan.counts[level] * usable[:, None]
        trees = targets * twist.conj(), plan.profiles[level], counts, handicaps
        found = search(self._books, *trees, survivors=SURVIVORS)

        level, bearing, cos2 = level[found.tree], bearing[found.tree], found.cos2
        wrong_db = decibels(energy[level] * cos2) - jnp.asarray(levels_db)[level]
        cost = jnp.log((1 + 1e-6 - cos2) / cos2) + LEVEL_COST * wrong_db**2 + astray[found.tree]
        level, bearing, words = (x[cost.argmin()] for x in (level, bearing, found.words))
        places, in_head = self._radix(plan.bearings[level], plan.counts[level])
        head = plan.first[level] + bearing + (places * words[:in_head]).sum()
        return pack(jnp.append(head, words[in_head:]), self._widths) & user.hears_station()

    def read(self, bits: Bool[Array, " bit"]) -> Belief:
        self = jax.tree.map(jnp.asarray, self)
        fields = unpack(bits, self._widths)
        head = jnp.maximum(fields[0], 1)
        block = (self.plan.first <= head).sum(dtype=jnp.int32) - 1
        kind, level = jnp.divmod(block, len(LEVELS_DB))
        plan = jax.tree.map(lambda table: table[kind, level], self.plan)
        places, in_head = self._radix(plan.bearings, plan.counts)
        words = jnp.append((head - plan.first) // places % plan.counts[:in_head], fields[1:])
        ramp, twist = self._phases(level, (head - plan.first) % plan.bearings, plan.bearings)
        shape = normalise(codeword(self._books, plan.profiles, words)) * twist
        mean = ramp * (plan.lift * shape[None]).sum(1)
        covariance = plan.covariance * ramp[:, None] * ramp.conj()[None]
        return Belief(fields[0] > 0, jnp.asarray(np.float32(LEVELS_DB))[level], mean, covariance)

    @property
    def _widths(self) -> list[int]:
        head = mixture_plan.head_bits(self.bits)
        return [head] + [STAGE_BITS] * ((self.bits - head) // STAGE_BITS)

    @property
    def _books(self) -> np.ndarray:
        return codebooks((STAGE_BITS,) * self.plan.counts.shape[-1], len(self.places))

    def _radix(self, bearings: Array, counts: Array) -> tuple[Array, int]:
        """What each of the head's words is worth in it, and how many they are."""
        in_head = len(counts) + 1 - len(self._widths)
        return jnp.cumprod(jnp.append(bearings, counts[: in_head - 1])), in_head

    def _channel(self, user: User, ports: Any = None) -> Complex[Array, " tx"]:
        return user.strongest_mode(ports)[: len(self.places)].astype(jnp.complex64)

    def _classify(self, x: Complex[Array, " tx"]) -> tuple[Array, Float[Array, ""]]:
        """The likeliest kind and sine of the bearing, whatever the channel's power."""
        x, tx = normalise(x), len(x)
        # x^H R^-1 x at every bearing is a Fourier series in the lags between ports.
        lag = self.places[:, None] - self.places[None]
        lags = np.arange(tx, dtype=np.float32)
        gather = (lag.reshape(-1, 1) == lags[None]) * np.where(lags, 2, 1).astype(np.float32)[None]
        weighed = (self.precisions.reshape(-1, tx * tx, 1) * gather[None]).swapaxes(0, 1)
        products = (x[:, None] * x.conj()[None]).reshape(1, -1)
        series = matmul(
            jnp.concatenate([products.real, products.imag]), weighed.reshape(tx * tx, -1)
        )
        sines = np.arange(12 * tx, dtype=np.float32) / (6 * tx)
        turns = np.pi * np.outer(lags, sines)
        real, imaginary = series.reshape(2, -1, tx)
        misfit = matmul(real, np.cos(turns)) + matmul(imaginary, np.sin(turns))
        kind = (self.log_odds - tx * jnp.log(jnp.maximum(misfit.min(1), 1e-3))).argmax()
        return kind, jnp.asarray(sines)[misfit[kind].argmin()]

    def _phases(self, level: Array, bearing: Array, bearings: Array) -> tuple[Array, Array]:
        """Those of the ports at a bearing, and random ones that give it a codebook of its own."""
        sine = 2 * (bearing + _stagger(level)) / bearings
        turns = np.random.RandomState(0).uniform(size=(61, len(self.places)))
        twists = jnp.asarray(np.exp(2j * np.pi * turns), jnp.complex64)
        ramp = jnp.exp(1j * jnp.pi * sine * self.places).astype(jnp.complex64)
        return ramp, twists[(bearing + 7 * level) % len(twists)]


def kinds_met(batches: Callable[[Callable], list], antennas: int, polarisations: int) -> tuple:
    """How often each kind is the likeliest, to a twentieth, from a map over batches of drops."""
    code = MixtureCode.of(32, antennas, polarisations, Policy())
    met = np.concatenate(mesh.gather(batches(lambda drops: _kinds(code, drops.slots[0]))), None)
    counts = np.bincount(met[met >= 0], minlength=len(USUAL_KINDS))
    shares = np.round(20 * counts / max(int(counts.sum()), 1)) / 20
    return tuple(shares.tolist()) if shares.any() else USUAL_KINDS


@program()
def _kinds(code: MixtureCode, users: User) -> Array:
    return over_draws(jax.vmap(jax.vmap(code.kind)))(users)


def _stagger(level: Array) -> Array:
    """Neighbouring levels fill one another's gaps between bearings."""
    return level.astype(jnp.float32) * 0.309 % 1
