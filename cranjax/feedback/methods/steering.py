"""The network in `adaptive`'s checkpoints of format 1, each of which is for one B.

Users send a level code. The station keeps the strongest few, and from their levels and the angles
between them chooses each one's power, how deep a null it gets, and how much power to leave unused.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Complex, Float

from cranjax.core.mlp import MLP
from cranjax.feedback.codes.bits import LevelScale
from cranjax.feedback.codes.level_code import LevelCode, Report
from cranjax.feedback.codes.tree_code import TreeCode, typical_error
from cranjax.feedback.scheme import User, is_heard
from cranjax.feedback.wmmse import ridge_inverse
from cranjax.numerics.linalg import abs2, gram, matmul, normalise

_WIDTHS = (96, 96)
_OUTPUT_GAIN = 4.0  # users are dropped by logits tens apart, which Adam reaches sooner this way


def plan_code(bits: int, tx: int, users: int, median_db: float, fair: bool) -> LevelCode:
    """The format that suits B bits, Nt antennas, and this many users of this median SINR.

    Its constants were tuned on the nine-cell network, with 16 antennas.
    """
    if not fair and 6 <= bits <= min(14, tx):
        levels = LevelScale(5, median_db + 6, 6)
        return LevelCode(levels, TreeCode(bits - 5, tx), (tx,) * 32, race=True)
    levels = LevelScale(min(3 if bits < 40 else 4, bits // 2), median_db + (0 if fair else 4), 7.5)
    directions = TreeCode(bits - levels.bits, tx)
    # Each bit per antenna deepens a null by 3 dB.
    null_db = np.maximum(19 + 0.55 * (levels.levels_db - 25), 1)
    antennas = np.clip(np.round(1 + 3 * directions.bits / null_db), min(3, tx), tx)
    # Array gain is worth giving up only for a choice of strong users, and antennas to share.
    if fair or bits < 20 or (users <= 2 and bits < 32):
        antennas[:] = tx
    return LevelCode(levels, directions, tuple(map(int, antennas)))


def _factor(output: Array) -> Array:
    """A network's output as a factor near 1, and never more than e^4 from it."""
    return jnp.exp(4 * jnp.tanh(output / 8))


class Steering(nnx.Module):
    def __init__(
        self, bits: int, tx: int, shortlist: int, median_db: float, fair: bool, *, rngs: nnx.Rngs
    ) -> None:
        self.code = plan_code(bits, tx, shortlist, median_db, fair)
        self.shortlist = shortlist
        inputs = 2 * shortlist + shortlist * (shortlist - 1) // 2
        widths = (inputs, *_WIDTHS, 2 * shortlist + 2)
        self.steering = MLP(widths, jax.nn.silu, output_scale=0.1, rngs=rngs)

    def report(self, user: User) -> Bool[Array, " bit"]:
        return self.code.write(user)

    def read(self, bits: Bool[Array, " bit"]) -> Complex[Array, " tx"]:
        return self.code.direction(bits)

    def precode(self, bits: Bool[Array, "user bit"]) -> Complex[Array, "user tx 1"]:
        users = len(bits)
        bits = jnp.pad(bits, ((0, max(self.shortlist - users, 0)), (0, 0)))
        reports, heard = jax.vmap(self.code.read)(bits), is_heard(bits)
        chosen = jnp.argsort(jnp.where(heard, -reports.level_db, jnp.inf))[: self.shortlist]
        beams = self._beams(jax.tree.map(lambda x: x[chosen], reports), heard[chosen])
        v = jnp.zeros((len(bits), beams.shape[-1]), beams.dtype).at[chosen].set(beams)
        return v[:users, :, None]

    def _beams(self, reports: Report, heard: Bool[Array, " user"]) -> Complex[Array, "user tx"]:
        level_db, antennas, direction = reports
        direction = jnp.where(heard[:, None], direction, 0)
        overlap = abs2(gram(direction))[np.triu_indices(len(heard), 1)]
        levels = (level_db - self.code.levels.centre_db) / 8
        features = jnp.concatenate([levels, jnp.log2(antennas) - 3, 2 * jnp.log(1.02 - overlap)])
        outputs = _OUTPUT_GAIN * self.steering(features)
        priority, depth, (doubt, loudness) = jnp.split(outputs, [len(heard), 2 * len(heard)])

        share = jax.nn.softmax(jnp.where(heard, priority, -1e4))
        gain = 10 ** (level_db / 10) * antennas / direction.shape[-1]
        weight = gain * share * _factor(depth) + 1e-6
        unknown = matmul(weight[None], self._uncertainty(antennas)) * _factor(doubt)
        # Each beam minimises noise plus the weighted leakage that it expects to cause.
        white = jax.lax.rsqrt(1 + unknown)
        beams = normalise(ridge_inverse(jnp.sqrt(weight)[:, None] * direction * white).T * white)
        amplitude = jnp.sqrt(share * jax.nn.sigmoid(loudness + 1) + 1e-20)
        return jnp.where(heard[:, None], beams * amplitude[:, None], 0)

    def _uncertainty(self, antennas: Array) -> Float[Array, "user tx"]:
        """The variance of what a unit codeword misses, on each antenna."""
        antennas = antennas[:, None]
        error = typical_error(self.code.directions.bits, antennas) / jnp.maximum(antennas - 1, 1)
        described = jnp.arange(self.code.directions.size)[None] < antennas
        return jnp.where(described, error, 1 / antennas)
