"""A 5G report, which is a codeword and a level, and the most that a station can infer from it.

The level takes CQI's 4 bits, but on our own scale: the standard's stops at 7.4 bit/s/Hz. The
station takes the codeword for a noisy view of a locally scattered channel at an unknown bearing.
"""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex

from cranjax.core import scattering
from cranjax.feedback.codes.belief import Belief
from cranjax.feedback.codes.bits import LevelScale, decibels, pack, unpack
from cranjax.feedback.codes.nr_codebooks import TypeOne, TypeTwo
from cranjax.feedback.scheme import User, is_heard, unless_blocked
from cranjax.numerics.linalg import abs2, energy, matmul, normalise
from cranjax.numerics.precision import precision

LEVEL_BITS = 4
ERROR_DIMENSIONS = 4  # over which a codeword's error is taken to spread
BEARINGS = 4  # for each port


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class NrCode:
    codebook: TypeOne | TypeTwo
    levels_db: Any
    filters: Any  # [bearing, tx, tx]: Wiener's
    log_odds: Any  # [bearing]
    noise: Any  # in each entry of a codeword

    @staticmethod
    def of(
        codebook: TypeOne | TypeTwo,
        levels: LevelScale,
        polarisations: int,
        spread_deg: float,
        error: float,
    ) -> "NrCode":
        """`error` is the sin^2 that the station expects of a codeword."""
        values, vectors = _scattering(2 * codebook.elements, polarisations, spread_deg)
        noise = error / ERROR_DIMENSIONS
        filters = vectors * (values / (values + noise))[:, None] @ vectors.conj().mT
        log_odds = -np.log(values + noise).sum(1)
        return NrCode(
            codebook,
            np.float32(levels.levels_db),
            np.complex64(filters),
            np.float32(log_odds),
            np.float32(noise),
        )

    @property
    def widths(self) -> list[int]:
        return [*self.codebook.widths, LEVEL_BITS]

    def write(self, user: User) -> Bool[Array, " bit"]:
        h = user.strongest_mode().astype(jnp.complex64)
        fields = self.codebook.search(normalise(h))
        level_db = decibels(abs2((h * self.codebook.precoder(fields)).sum()))
        level = abs(level_db - self.levels_db).argmin().astype(fields.dtype)
        return unless_blocked(pack(jnp.append(fields, level), self.widths), user)

    def direction(self, bits: Bool[Array, " bit"]) -> Complex[Array, " tx"]:
        return self.codebook.precoder(unpack(bits, self.widths)[:-1]).conj()

    def read(self, bits: Bool[Array, " bit"]) -> Belief:
        x, filters = self.direction(bits), self.filters.reshape(len(self.filters), -1)
        passed = matmul((x.conj()[:, None] * x[None]).reshape(1, -1), filters.T)[0].real
        odds = jax.nn.softmax(self.log_odds + passed / self.noise)
        wiener = matmul(odds[None].astype(x.dtype), filters).reshape(len(x), -1)
        mean = (wiener * x[None]).sum(1)
        level_db = jnp.asarray(self.levels_db)[unpack(bits, self.widths)[-1]]
        return Belief(
            is_heard(bits), level_db, normalise(mean), self.noise * wiener / energy(mean)[0]
        )


@functools.cache
def _scattering(tx: int, polarisations: int, spread_deg: float) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of a unit channel's covariance, at each bearing."""
    half, place = np.divmod(np.arange(tx), tx // polarisations)
    bearing = np.linspace(-np.pi / 2, np.pi / 2, 2 * BEARINGS * tx + 1, dtype=np.float32)[1::2]
    with jax.ensure_compile_time_eval(), precision(False):
        angles = jnp.asarray(bearing), jnp.zeros(len(bearing))
        lags = np.asarray(scattering.correlation(*angles, tx, math.radians(spread_deg), None)).T
    lag = place[:, None] - place
    each = lags.take(abs(lag).astype(int), 1)
    whole = np.where(lag < 0, each.conj(), each) * (half[:, None] == half)
    values, vectors = np.linalg.eigh(np.complex128(whole) / tx)
    return values.clip(0), vectors
