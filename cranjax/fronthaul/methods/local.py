"""Designs that a radio head makes alone. Its one message is the effective channel, KN entries."""

from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, PyTree

from cranjax.core.algorithm import Algorithm, Config
from cranjax.core.method import Local, Method, Step, bind
from cranjax.core.options import option
from cranjax.fronthaul.problem import Cran
from cranjax.numerics import lapack
from cranjax.numerics.eigen import leading_rows
from cranjax.numerics.linalg import adjoint, matmul, orthonormal_rows, row_times

Design = Inexact[Array, "dim antenna"]


class LocalDesign(Algorithm[Cran]):
    """Each radio head uses `rows(local, dims)`, and reports the result."""

    @staticmethod
    def rows(local: Local, dims: int) -> Design:
        raise NotImplementedError

    def build(self, problem: Cran) -> Method:
        return local_method(bind(self.rows, dims=problem.sizes.dims))


class Evd(LocalDesign):
    look = "#E69F00", "v", "--"

    def plans(self, problem: Cran) -> list[Config]:
        return [{}]

    @staticmethod
    def rows(local: Local, dims: int) -> Design:
        """The strongest directions of the received signal."""
        return leading_rows(local.h, dims)


class ModifiedEvd(LocalDesign):
    look = "#997700", "^", "-."

    @staticmethod
    def rows(local: Local, dims: int) -> Design:
        """The same, with each user discounted by how well the other radio heads hear it."""
        return leading_rows(local.h * jax.lax.rsqrt(1 + heard_elsewhere(local))[None], dims)


class LocalMmse(Algorithm[Cran]):
    """MMSE filters for the users of largest gain at this radio head."""

    look = "#56B4E9", "<", "--"
    regulariser: float | None = option(
        None, "local-mmse's lambda, in noise powers (10 at M = 32, 100 at 8)", low=1e-6, high=1e12
    )

    def resolved(self, problem: Cran) -> Self:
        return self.filled(regulariser=default_regulariser(problem.sizes.antennas))

    def build(self, problem: Cran) -> Method:
        return local_method(bind(_local_mmse, self.regulariser, dims=problem.sizes.dims))


def local_method(design: Callable[[Local], Design]) -> Method:
    return Method(bind(_design_and_report, bind(design)))


def report(w: Design, local: Local, state: PyTree = None) -> Step:
    """Adopts the rows of `w`, made orthonormal, and reports the channel through them."""
    w = orthonormal_rows(w)
    return Step(w, local.link.shortlist.shorten(matmul(w, local.h), local.gain[local.rrh]), state)


def _design_and_report(design: Callable[[Local], Design], local: Local) -> Step:
    return report(design(local), local)


def heard_elsewhere(local: Local) -> Float[Array, " user"]:
    """Each user's mean received energy over the antennas of all other radio heads."""
    others = jnp.arange(len(local.gain)) != local.rrh
    return len(local.h) * row_times(others.astype(local.gain.dtype), local.gain)


def _local_mmse(regulariser: Array, local: Local, *, dims: int) -> Design:
    """The rows h_n^H (H H^H + regulariser I)^-1 of the `dims` users of largest gain."""
    h, users, priority = local.h, local.h.shape[1], local.gain[local.rrh]
    q = lapack.regularised_qr(adjoint(h) / regulariser**0.5)
    return matmul(q[chosen_users(priority, dims)], adjoint(q[users:]))


def chosen_users(priority: Float[Array, " user"], dims: int) -> Array:
    """The `dims` users of highest priority. With fewer users than that, the last repeats."""
    best = jax.lax.top_k(priority, min(dims, len(priority)))[1]
    return jnp.pad(best, (0, dims - len(best)), mode="edge")


def default_regulariser(antennas: int) -> float:
    """100 at 8 antennas and 10 at 32: fewer antennas can null fewer users."""
    return 10 ** float(np.interp(np.log2(antennas), [3, 5], [2, 1]))
