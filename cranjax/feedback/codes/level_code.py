"""B bits that hold a user's signal level, and its direction on as many antennas as suit the level.

Sharing a station among users needs deep nulls, which B bits spread over all antennas cannot give.
If all users describe the same first few antennas finely, the station loses some array gain and
wins its nulls. The stronger a user, the deeper the null it needs, and the fewer it describes.

With very few bits a station can only serve one user, and the users race for it instead. Each level
has a codebook of its own, so no bit is spent on the level alone: a user searches all of them, and
sends the level and codeword that promise its cell the most.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, Int

from cranjax.feedback.codes.bits import LevelScale, decibels, pack, unpack
from cranjax.feedback.codes.tree_code import TreeCode
from cranjax.feedback.scheme import User, unless_blocked
from cranjax.numerics.linalg import abs2


class Report(NamedTuple):
    """What a station reads from a user's bits."""

    level_db: Float[Array, "*batch"]  # its SINR if it were served alone, with every antenna
    antennas: Int[Array, "*batch"]  # how many of the first antennas it described
    direction: Complex[Array, "*batch tx"]


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class LevelCode:
    """The format of a message, which users and stations agree on beforehand."""

    levels: LevelScale
    directions: TreeCode
    antennas: tuple[int, ...]  # described at each level
    race: bool = False

    def write(self, user: User) -> Bool[Array, " bit"]:
        """One user's message."""
        # Other stations, too, transmit mostly on the antennas that their strong users describe.
        channel = user.strongest_mode(self.antennas[3 * len(self.antennas) // 4])
        if self.race:
            return unless_blocked(self._best_entry(channel), user)
        antennas = np.array(self.antennas)
        level_db = decibels(jnp.cumsum(abs2(channel))[antennas - 1] * len(channel) / antennas)
        level = jnp.argmin(abs(level_db - self.levels.levels_db))
        return unless_blocked(self._message(channel, level), user)

    def read(self, bits: Bool[Array, " bit"]) -> Report:
        """What one user's message says."""
        level = unpack(bits[: self.levels.bits], [self.levels.bits])[0]
        antennas = jnp.array(self.antennas)[level]
        direction = self.directions.decode(bits[self.levels.bits :], antennas)
        level_db = jnp.asarray(self.levels.levels_db)[level]
        return Report(level_db, antennas, direction * self._twist(level).conj())

    def direction(self, bits: Bool[Array, " bit"]) -> Complex[Array, " tx"]:
        return self.read(bits).direction

    def _message(self, channel: Complex[Array, " tx"], level: Int[Array, ""]) -> Array:
        antennas = self.antennas[0] if self.race else jnp.array(self.antennas)[level]
        direction = self.directions.encode(channel * self._twist(level), antennas)
        return jnp.concatenate([pack(level[None], [self.levels.bits]), direction])

    def _twist(self, level: Int[Array, ""]) -> Complex[Array, " tx"]:
        """Fixed random phases, which make one codebook into a different one for each level."""
        turns = np.random.RandomState(0).uniform(size=(len(self.antennas), self.directions.size))
        return jnp.asarray(np.exp(2j * np.pi * turns), jnp.complex64)[level]

    def _best_entry(self, channel: Complex[Array, " tx"]) -> Bool[Array, " bit"]:
        """The message that adds most to the cell's rate, if the best rival is at any level alike.

        A level beats every rival below it and half of those beside it, and displaces their rates.
        """
        levels = jnp.arange(len(self.antennas))
        messages = jax.vmap(self._message, (None, 0))(channel, levels)
        beams = jax.vmap(self.read)(messages).direction.conj()
        rate = jnp.log1p(abs2((beams * channel[None]).sum(-1)))
        rivals = np.log1p(10 ** (self.levels.levels_db / 10))
        return messages[jnp.argmax((levels + 0.5) * rate - (np.cumsum(rivals) - rivals / 2))]
