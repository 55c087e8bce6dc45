"""A station that precodes from what it believes of each channel, whatever code told it so.

Each beam minimises the noise plus the leakage that it expects to cause, errors included. Over a few
passes, a small network looks at the rates that the beams promise, and chooses each user's power,
how deep a null it gets, and how far to trust its report. It also chooses how much power to leave
unused: a station whose users are limited by their own feedback helps its neighbours by quietness.

No weight's shape depends on the users, the antennas or the bits.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Complex, Float

from cranjax.core.mlp import MLP, to_complex, to_real
from cranjax.feedback.codes.belief import Belief
from cranjax.numerics import lapack
from cranjax.numerics.linalg import abs2, adjoint, matmul, normalise

PASSES = 4
SHORTLIST = 16  # users, or as many as there are antennas
FLOOR = 2e-6  # of the leakage's trace, which bounds the condition number of the solve
OF_USER, OF_PASS, OF_PAIR = 10, 7, 6


class Setting(NamedTuple):
    """What a station knows beside its users' reports."""

    fair: Bool[Array, ""] | bool
    has_neighbours: Bool[Array, ""] | bool
    fixed_codebook: Bool[Array, ""] | bool


class Pass(NamedTuple):
    embedding: Float[Array, "user width"]
    priority: Float[Array, " user"]  # the logits of the users' shares of the power
    power: Float[Array, ""]
    beams: Complex[Array, "user tx"]  # conjugated, and of unit norm


class Station(nnx.Module):
    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        self.embed = MLP((OF_USER, width, width), jax.nn.silu, rngs=rngs)
        self.observe = nnx.Linear(OF_PASS, width, rngs=rngs)
        self.ends = nnx.Linear(width, width, rngs=rngs)
        self.pair = nnx.Linear(OF_PAIR, width // 2, rngs=rngs)
        self.update = MLP((3 * width, 2 * width, width), jax.nn.silu, output_scale=0.3, rngs=rngs)
        self.head = MLP((width, width, 5), jax.nn.silu, output_scale=0.05, rngs=rngs)

    def __call__(self, beliefs: Belief, setting: Setting) -> Complex[Array, "user tx 1"]:
        users, tx = beliefs.mean.shape
        merit = jnp.where(beliefs.heard, beliefs.level_db, -jnp.inf)
        order = jax.lax.top_k(merit, min(users, max(SHORTLIST, tx)))[1]
        v = self._precoders(jax.tree.map(lambda x: x[order], beliefs), setting)
        return jnp.zeros((users, tx), v.dtype).at[order].set(v)[..., None]

    def _precoders(self, beliefs: Belief, setting: Setting) -> Complex[Array, "user tx"]:
        """For users in order of their levels."""
        heard, level_db, mean, covariance = beliefs
        (users, tx), gain = mean.shape, heard * 10 ** (level_db / 10)
        errors, known = _flat(covariance), _flat(mean[:, :, None] * mean.conj()[:, None])
        overlap = abs2(matmul(normalise(mean), adjoint(normalise(mean))))
        others = heard[None] & ~jnp.eye(users, dtype=bool)

        def shares(priority: Array) -> Array:
            return heard * jax.nn.softmax(jnp.where(heard, priority, -1e4))

        def improve(last: Pass, _: None) -> tuple[Pass, None]:
            share, u = shares(last.priority), jax.lax.stop_gradient(last.beams)
            stray = jnp.maximum(matmul(errors, _flat(u[:, :, None] * u.conj()[:, None]).T), 0)
            through = gain[None, :, None] * jnp.stack([abs2(matmul(mean, adjoint(u))), stray])
            own, pairs = _promised(through, share, last.power, others, overlap)
            x = self._updated(last.embedding + self.observe(own), pairs, share, others)

            change, depth, doubt, unforeseen, loudness = self.head(x).T
            priority = last.priority + 4 * change
            share = shares(priority)
            weight = gain * share * _factor(depth)
            leakage = matmul(weight[None], known) + matmul((weight * _factor(doubt))[None], errors)
            leakage = to_complex(leakage).reshape(tx, tx)
            ridge = (
                1 + (weight * 1e-4 * _factor(unforeseen)).sum() + FLOOR * jnp.trace(leakage).real
            )
            beams = lapack.solve_positive(leakage / ridge + jnp.eye(tx, dtype=ridge.dtype), mean.T)
            quiet = jax.nn.sigmoid(8 * (share * loudness).sum() + 1.5)
            power = jnp.where(setting.has_neighbours, quiet, 1)
            return Pass(x, priority, power, normalise(beams.T)), None

        x = self.embed(_of_users(beliefs, setting))
        priority = -jnp.arange(users, dtype=x.dtype) / 2 * jnp.logical_not(setting.fair)
        start = Pass(x, priority, jnp.ones((), x.dtype), normalise(mean))
        last = jax.lax.scan(improve, start, length=PASSES)[0]
        amplitude = jnp.sqrt(last.power * shares(last.priority) + 1e-20) * heard
        return amplitude[:, None] * last.beams.conj()

    def _updated(self, x: Array, pairs: Array, share: Array, others: Array) -> Array:
        """Each user hears from those that have power, and from all the stronger ones."""
        mine, theirs = jnp.split(self.ends(x), 2, 1)
        said = jax.nn.silu(self.pair(pairs) + mine[:, None] + theirs[None])
        stronger = jnp.tril(others) / jnp.maximum(jnp.tril(others).sum(1, keepdims=True), 1)
        heard = [
            (said * w[..., None].astype(x.dtype)).sum(1) for w in (others * share[None], stronger)
        ]
        cell = jnp.broadcast_to(matmul(share[None], x), x.shape)
        return x + self.update(jnp.concatenate([x, *heard, cell], 1))


def _of_users(beliefs: Belief, setting: Setting) -> Float[Array, "user feature"]:
    heard, level_db, _, covariance = beliefs
    errors, rank = jnp.diagonal(covariance, 0, 1, 2).real, jnp.arange(len(heard), dtype="f")
    columns = [
        (level_db - 25) / 15,
        jnp.maximum(level_db - level_db[0], -45) / 15,
        1 / (1 + rank),
        _log(errors.mean(1) * 16),
        _log(errors[:, 0] * 16),
        abs2(covariance).sum((1, 2)) ** 0.5 / (errors.sum(1) + 1e-12),
        _log(heard.sum() / 4),
        *setting,
    ]
    return jnp.stack([jnp.broadcast_to(c, rank.shape).astype(level_db.dtype) for c in columns], 1)


def _promised(
    through: Float[Array, "2 user user"], share: Array, power: Array, others: Array, overlap: Array
) -> tuple[Float[Array, "user feature"], Float[Array, "user user feature"]]:
    """From each beam's gain at each user, by its mean channel and by its error."""
    sent, crossing = jax.lax.stop_gradient(power * share), through.sum(0) * others
    noise = 1 + (crossing * sent[None]).sum(1)
    unit_sinr = jnp.diagonal(through[0]) / noise
    price = unit_sinr * sent / (1 + unit_sinr * sent) / noise  # of interference, in rate
    harm = crossing * price[:, None]
    worth = unit_sinr / (1 + unit_sinr * sent)
    own = [
        _log(share),
        share,
        jnp.log1p(unit_sinr * sent) / 4,
        jnp.log1p(unit_sinr) / 4,
        jnp.log(noise) / 3,
        jnp.tanh(jnp.log((worth + 1e-6) / (harm.sum(0) + price.sum() + 1e-6)) / 3) * 2,
        jnp.broadcast_to(power, share.shape),
    ]
    levels = jnp.log1p(crossing) / 4, jnp.log1p(through[1]) / 4
    pairs = [*levels, *(x.T for x in levels), jnp.log1p(harm.T) / 2, _log(1 - overlap)]
    return jnp.stack(own, 1), jnp.stack(pairs, 2)


def _flat(matrices: Complex[Array, "user tx tx"]) -> Float[Array, "user part"]:
    """So that the trace of a product of two Hermitian matrices is a real dot product."""
    return to_real(matrices.reshape(len(matrices), -1))


def _factor(output: Array) -> Array:
    return jnp.exp(7 * jnp.tanh(output / 2))


def _log(x: Array) -> Array:
    return jnp.log(x + 1e-4) / 4
