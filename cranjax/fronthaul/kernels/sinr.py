"""(8) and (16) when the central processor knows F.

Interference is always a sum of off-diagonal terms: as total minus signal it would be lost.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from cranjax.fronthaul.clusters import Clusters
from cranjax.fronthaul.kernels.beams import mmse_beams
from cranjax.numerics.linalg import abs2, matmul

Effective = Inexact[Array, "rrh dim user"]
PerUser = Float[Array, " user"]


def sinr(received: Float[Array, "user user"], noise: PerUser | float = 1.0) -> PerUser:
    """Entry (n, i) of `received` is the power of stream i at receiver n."""
    own = jnp.eye(len(received), dtype=bool)
    return jnp.where(own, received, 0).sum(1) / (jnp.where(own, 0, received).sum(1) + noise)


def downlink_sinr(f: Effective, clusters: Clusters) -> PerUser:
    return sinr(abs2(mmse_beams(f, clusters).gains).T)


@jax.custom_jvp
def uplink_sinr(f: Effective, clusters: Clusters) -> PerUser:
    return sinr(abs2(mmse_beams(f, clusters).gains))


@uplink_sinr.defjvp
def _uplink_sinr_jvp(primals: tuple, tangents: tuple) -> tuple[PerUser, PerUser]:
    """An MMSE combiner maximises its SINR, so its own change has no first-order effect."""
    beams = mmse_beams(*primals)
    moved = matmul(beams.weights, tangents[0].reshape(-1, len(beams.gains)))
    return jax.jvp(lambda gains: sinr(abs2(gains)), (beams.gains,), (moved,))
