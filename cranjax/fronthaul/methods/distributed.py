"""`lp-mmse-lsfd`: the distributed uplink of Demir, Bjornson and Sanguinetti's book.

Each radio head l has an MMSE combiner v_kl for each user k that it serves, against those users and
their estimation errors alone, and forwards one sample for each. The centre knows no channel, and
weights them by statistics. With g_ki the vector of v_kl^H h_il over k's cluster,

    Q(U) = sum over i in U of E[g_ki g_ki^H] - E[g_kk] E[g_kk]^H + diag E|v_kl|^2,
    a = Q(users that share a radio head with k)^-1 E[g_kk],
    SINR = |a^H E[g_kk]|^2 / (a^H Q(all users) a).

So its rate belongs to a drop, and not to one block. The means are over fresh draws of the fading.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Inexact, PRNGKeyArray

from cranjax.core.algorithm import Algorithm, Config
from cranjax.core.driver import Ledger
from cranjax.core.options import option
from cranjax.core.problem import Drops, Outcome
from cranjax.core.programs import program
from cranjax.errors import InputError
from cranjax.fronthaul.blocks import Blocks, Rules
from cranjax.fronthaul.channels.fading import fading
from cranjax.fronthaul.clusters import membership
from cranjax.fronthaul.link.link import Link
from cranjax.fronthaul.problem import Cran
from cranjax.numerics import lapack
from cranjax.numerics.devices import on_own_draws
from cranjax.numerics.linalg import abs2, adjoint, gram, inverse_root, matmul, row_times


class LpMmseLsfd(Algorithm[Cran]):
    look = "#117733", ">", "-."
    realisations: int = option(
        64, "lp-mmse-lsfd: draws of the fading that its means are over", low=8, high=100_000
    )

    def requires(self, problem: Cran) -> Config:
        if problem.scenario.link != "uplink" or problem.scenario.grid or not problem.is_drawn:
            raise InputError(
                "lp-mmse-lsfd needs the fading's statistics on a narrowband uplink; use such a "
                "scenario's own channels, as in --scenario=cell-free-uplink"
            )
        return {}

    def grid(self, problem: Cran, budget: int) -> dict[str, Config]:
        return {}

    def run(self, drops: Drops, stopwatch: Any = None, **options: Any) -> Outcome:
        problem = drops.problem.changed(self.changes)
        rules = problem.rules(directional=True)
        pilot_snr = problem.scenario.pilot_snr(problem.sizes.users)
        rates, served = _rates(drops.slots[0], problem.link, pilot_snr, self.realisations, rules)
        return Outcome([rates], [Ledger()], figures={"forwarded_dims": served})


class Moments(NamedTuple):
    """Of v_kl^H h_il, and of v_kl."""

    mean: Inexact[Array, "rrh user user"]
    square: Float[Array, "rrh user user"]
    norm: Float[Array, "rrh user"]


@program("rules")
def _rates(blocks: Blocks, link: Link, pilot_snr: Any, count: Array, rules: Rules) -> tuple:
    def one(block: Blocks) -> tuple[Array, Array]:
        member = membership(block.clusters, len(block.gain))
        moments = _moments(block, member.T, pilot_snr, count, rules)
        distortion = link.quantiser.distortion if link.quantiser else 0
        return link.efficiency(_sinr(moments, member, count, distortion)), member.sum(0).mean()

    return on_own_draws(lambda blocks: jax.lax.map(one, blocks))(blocks)


def _moments(block: Blocks, serves: Array, pilot_snr: Any, count: Array, rules: Rules) -> Moments:
    (rrhs, antennas, users), powers = block.h.shape, block.powers[0]
    gain = block.gain * block.floor[..., 0] / powers
    estimator = rules.estimator(gain, block.angles, pilot_snr)
    angles = jnp.zeros((2, rrhs, users), gain.dtype) if block.angles is None else block.angles

    def realised(key: PRNGKeyArray) -> tuple[Array, Array]:
        fading_key, pilot_key = jax.random.split(key)
        h = jnp.sqrt(gain)[:, None] * fading(fading_key, angles, rules.propagation)
        h = h.astype(block.h.dtype)
        seen, noise = h, jnp.eye(antennas, dtype=gain.dtype)[None]
        if pilot_snr is not None:
            seen, error = estimator(pilot_key, h)
            error = (error * (powers * serves)[..., None, None]).sum(1)
            noise = noise + (error * noise if error.shape[-1] == 1 else error)
        seen *= jnp.sqrt(powers * serves)[:, None]
        return lapack.solve_positive(gram(seen) + noise, seen), h * jnp.sqrt(powers)[None]

    def add(number: Array, sums: Moments) -> Moments:
        v, h = realised(jax.random.fold_in(jax.random.wrap_key_data(block.key), number))
        g = matmul(adjoint(v), h)
        return jax.tree.map(jnp.add, sums, Moments(g, abs2(g), abs2(v).sum(1)))

    zeros = jnp.zeros((rrhs, users, users), gain.dtype)
    sums = jax.lax.fori_loop(
        0, count, add, Moments(zeros.astype(block.h.dtype), zeros, zeros[:, 0])
    )
    return jax.tree.map(lambda total: total / count, sums)


def _sinr(
    moments: Moments, member: Bool[Array, "user rrh"], count: Array, distortion: Any
) -> Float[Array, " user"]:
    """Radio heads fade independently, so each Q is a diagonal plus the means' outer products."""
    mean, square, norm = (x.swapaxes(0, 1) for x in moments)  # [k, l, i]
    own = jnp.eye(len(member), dtype=bool)[:, None]
    variance = jnp.maximum(square - abs2(mean), 0)
    noise = norm + distortion * (norm + square.sum(-1))
    signal, coherent = jnp.where(own, mean, 0).sum(-1), jnp.where(own, 0, mean)

    near = (member[:, None] & member[None]).any(-1)[:, None]
    scale = inverse_root(noise + jnp.where(near, variance, 0).sum(-1))
    a, b = jnp.where(near, coherent, 0) * scale[..., None], signal * scale
    q = lapack.regularised_qr(a)[:, : a.shape[1]]  # so that (a a^H + I)^-1 = I - q q^H
    weights = scale * (b.conj() - row_times(row_times(b.conj(), q), adjoint(q)))

    unforeseen = (abs2(weights) * (noise + variance.sum(-1))).sum(1)
    interference = unforeseen + abs2(row_times(weights, coherent)).sum(1)
    return abs2((weights * signal).sum(1) * inverse_root(interference))
