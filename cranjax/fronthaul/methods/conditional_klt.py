"""`conditional-klt`, after Wiffen et al.: the centre maximises log det(I + the sum of F_b^H F_b).

Each W_b in turn becomes the K leading eigenvectors of H_b (I + the others' F^H F)^-1 H_b^H, which
never lowers that objective. It starts from `evd`, and signals as `global` does.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cranjax.core.method import Central, Method, bind
from cranjax.core.options import option
from cranjax.fronthaul.methods.central import CentralDesign
from cranjax.fronthaul.methods.local import Evd
from cranjax.fronthaul.methods.mixing import Mixing, Reported
from cranjax.fronthaul.problem import Cran
from cranjax.numerics import lapack
from cranjax.numerics.eigen import leading_rows
from cranjax.numerics.linalg import adjoint, matmul, orthonormal_rows


class ConditionalKlt(CentralDesign):
    look = "#661100", "X", "--"
    sweeps: int = option(4, "conditional-klt: passes over the radio heads", low=0, high=1000)

    def build(self, problem: Cran) -> Method:
        return self.protocol(problem, Evd().build(problem).start, bind(_ascend, self.sweeps))


def _ascend(
    sweeps: Array, mixing: Mixing, reported: Reported, central: Central, refining: bool
) -> tuple[Mixing, int]:
    (rrhs, dims, _), users = mixing.shape, len(central.clusters)
    if reported.shape[-1] > users:  # the unlisted users are noise, which is whitened first
        white = adjoint(
            lapack.regularised_qr(adjoint(reported[..., users:]))[:, -mixing.shape[2] :]
        )
        listed = matmul(white, reported[..., :users])
        mixing = _ascend(sweeps, leading_rows(listed, dims), listed, central, refining)[0]
        return orthonormal_rows(matmul(mixing, white)), 0

    def update(turn: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        (mixing, f), rrh = state, turn % rrhs
        others = lapack.above_identity(jax.lax.collapse(f.at[rrh].set(0), 0, 2))
        root = jnp.linalg.qr(jax.lax.stop_gradient(others), mode="r")
        rows = leading_rows(matmul(reported[rrh], lapack.inverse(root)), dims)
        return mixing.at[rrh].set(rows), f.at[rrh].set(matmul(rows, reported[rrh]))

    return jax.lax.fori_loop(0, sweeps * rrhs, update, (mixing, matmul(mixing, reported)))[0], 0
