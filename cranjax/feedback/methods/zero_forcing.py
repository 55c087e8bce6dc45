"""Zero-forcing with greedy user selection, from B counted bits: a signal level and a direction."""

from typing import Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Complex, Float, Int

from cranjax.core.algorithm import Validation
from cranjax.core.limits import MAX_ANTENNAS
from cranjax.core.method import Method, bind
from cranjax.core.options import linear, option
from cranjax.errors import InputError
from cranjax.feedback.codes.level_code import LevelCode
from cranjax.feedback.codes.tree_code import TreeCode, typical_error
from cranjax.feedback.methods.references import AssumedNoise, Levels
from cranjax.feedback.problem import Cells
from cranjax.feedback.rates import utility
from cranjax.feedback.scheme import Scheme, is_heard
from cranjax.feedback.selection import greedy_order
from cranjax.feedback.wmmse import ridge_inverse
from cranjax.numerics.linalg import abs2, matmul, normalise

# Exact zero-forcing has no beam for two users who sent the same codeword; this ridge has.
_RIDGE = 1e-4


class ZeroForcing(Levels, AssumedNoise):
    """Serves as many users, at equal power, as promise the most under the assumed noise."""

    look, fourth_bit = ("#0072B2", "s", "-"), 40
    described_antennas: int | None = option(
        None, "zero-forcing: the first antennas that users describe (all)", low=1, high=MAX_ANTENNAS
    )

    def resolved(self, problem: Cells) -> Self:
        if (self.described_antennas or 0) > (antennas := problem.sizes.antennas):
            raise InputError(
                f"--described_antennas={self.described_antennas}, but a station has {antennas}"
            )
        return super().resolved(problem).filled(described_antennas=antennas)

    def tuned(self, problem: Cells, validation: Validation) -> Self:
        return AssumedNoise.tuned(super().tuned(problem, validation), problem, validation)

    def build(self, problem: Cells) -> Method:
        levels, (cells, _, _, antennas, bits) = self.levels(problem), problem.sizes
        described = (self.described_antennas or antennas,) * 2**levels.bits
        code = LevelCode(levels, TreeCode(bits - levels.bits, antennas), described)
        precode = bind(_precode, linear(self.assumed_noise_db), code, fair=problem.scenario.fair)
        return Scheme(bind(LevelCode.write, code), precode, bind(LevelCode.direction, code)).method(
            cells
        )


def _precode(
    noise: Float[Array, ""], code: LevelCode, bits: Bool[Array, "user bit"], *, fair: bool
) -> Complex[Array, "user tx 1"]:
    reports = jax.vmap(code.read)(bits)
    directions = jnp.where(is_heard(bits)[:, None], reports.direction, 0)
    gain = 10 ** (reports.level_db / 10) * reports.antennas / code.directions.size
    error = typical_error(code.directions.bits, reports.antennas)
    order = greedy_order(jnp.sqrt(gain)[:, None] * directions, max(code.antennas))
    chosen, gain, error = directions[order], gain[order], error[order]
    spread = jnp.maximum(reports.antennas[order] - 1, 1)

    def serve(count: Int[Array, ""]) -> tuple[Array, Array]:
        rows = jnp.where(jnp.arange(len(order))[:, None] < count, chosen, 0)
        beams = jnp.where(rows.any(-1, keepdims=True), ridge_inverse(rows / _RIDGE**0.5).T, 0)
        beams = normalise(normalise(beams), (-2, -1))
        heard = (gain * (1 - error))[:, None] * abs2(matmul(rows, beams.T))
        own = jnp.eye(len(order), dtype=bool)
        # The error in a codeword points anywhere, so each other beam meets an equal share of it.
        leakage = gain * error / spread * (count - 1) / count + jnp.where(own, 0, heard).sum(-1)
        return beams, utility(jnp.log2(1 + jnp.diag(heard) / (noise + leakage)), fair).sum()

    beams, promise = jax.vmap(serve)(jnp.arange(1, len(order) + 1))
    return jnp.zeros_like(directions).at[order].set(beams[jnp.argmax(promise)])[..., None]
