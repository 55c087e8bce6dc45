"""`gcn-wmmse`: an autoencoder trained to reconstruct, then Schynol and Pesavento's unfolding.

Each layer is an iteration of WMMSE with two learned filters: a polynomial in each user's weight W,
and a graph convolution over the antennas in place of the precoder update. The layers start as
plain WMMSE, so that training can only improve on it.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Complex, Float

from cranjax.core.algorithm import Config, Stage
from cranjax.core.mlp import to_complex, to_real
from cranjax.feedback.methods import losses
from cranjax.feedback.methods.autoencoder import Autoencoder, Signs
from cranjax.feedback.methods.learned import NeuralScheme
from cranjax.feedback.problem import Cells
from cranjax.feedback.wmmse import (
    Receivers,
    by_user,
    first_precoders,
    least_squares_problems,
    mmse_receivers,
    solve_within_budget,
    within_budget,
)
from cranjax.numerics import lapack
from cranjax.numerics.linalg import adjoint, matmul, normalise

LAYERS, FEATURES, DEGREE = 7, 4, 4
UNFOLDING_SHARE = 0.05  # of the steps, since its few taps learn quickly and cost much


class Unfolding(nnx.Module):
    """The taps of all layers, along a first axis. Complex ones are stored as pairs of reals."""

    def __init__(self, rngs: nnx.Rngs) -> None:
        def taps(start: Array, jitter: float) -> nnx.Param:
            start = to_real(start.astype(jnp.complex64))
            shape = (LAYERS, *start.shape)
            return nnx.Param(start[None] + jitter * jax.random.normal(rngs.params(), shape))

        # relu(z) - relu(-z) = z, and likewise for iz.
        turns = jnp.array([1, -1, 1j, -1j])
        self.log_weight_taps = nnx.Param(jnp.full((LAYERS, DEGREE + 1), -4.0).at[:, 1].set(0))
        self.solved = taps(turns, 1e-3)
        self.matched = taps(jnp.zeros(FEATURES), 1e-3)
        self.skip = taps(jnp.zeros((FEATURES, FEATURES)), 1e-3)
        self.bias = taps(jnp.zeros(FEATURES), 0)
        self.combine = taps(turns.conj() / 2, 1e-3)

    def __call__(self, h: Complex[Array, "user rx tx"]) -> Complex[Array, "user tx rx"]:
        users, rx, tx = h.shape
        cell = h[None, :, None]

        def layer(last: tuple[Array, Array], taps: tuple[Array, ...]) -> tuple[tuple, None]:
            v, features = last
            solved, matched, skip, bias, combine = map(to_complex, taps[1:])
            receivers = _filter_weights(mmse_receivers(cell, v[None]), jnp.exp(taps[0]))
            (a,), (target,) = least_squares_problems(cell, receivers)
            inputs = jnp.stack(
                [
                    solve_within_budget(a, target),
                    normalise(matmul(adjoint(a), target), (-2, -1)),
                    jnp.full((tx, users * rx), (tx * users * rx) ** -0.5),
                ],
                axis=-1,
            )
            mixed = matmul(inputs, jnp.stack([solved, matched, bias])) + matmul(features, skip)
            features = to_complex(jax.nn.relu(to_real(mixed)))
            v = by_user(matmul(features, combine[:, None])[None, ..., 0], users)[0]
            return (within_budget(jnp.where(h.any((1, 2), keepdims=True), v, 0)), features), None

        start = first_precoders(cell, "matched")[0], jnp.zeros((tx, users * rx, FEATURES), h.dtype)
        taps = (self.log_weight_taps, self.solved, self.matched, self.skip, self.bias, self.combine)
        return jax.lax.scan(layer, start, tuple(tap[...] for tap in taps))[0][0]


def _filter_weights(receivers: Receivers, taps: Float[Array, " tap"]) -> Receivers:
    """Replaces each W by the sum of taps[g] W^g / (its mean eigenvalue)^(g - 1)."""
    if receivers.root.shape[-1] == 1:
        return receivers.weighted(jnp.broadcast_to(taps.sum(), receivers.rate.shape))
    weight = matmul(adjoint(receivers.root), receivers.root)
    eye = jnp.broadcast_to(jnp.eye(weight.shape[-1]), weight.shape)
    mean = jnp.trace(weight, axis1=-2, axis2=-1).real[..., None, None] / weight.shape[-1]
    filtered = taps[-1] * eye
    for tap in taps[-2::-1]:
        filtered = matmul(filtered, weight / mean) + tap * eye
    root = lapack.cholesky(mean * filtered)
    combiner = matmul(root, matmul(lapack.inverse(receivers.root), receivers.combiner))
    return Receivers(root, combiner, receivers.rate)


class GraphStation(Autoencoder):
    def __init__(self, *, rngs: nnx.Rngs, **sizes: Any) -> None:
        super().__init__(**sizes, rngs=rngs)
        self.unfolding = Unfolding(rngs)
        self.calibration = nnx.Param(jnp.zeros(2))

    def gain_db(self, level: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
        """This decoder never sees a rate, so the assumed noise is learned with the taps."""
        log_contrast, shift = self.calibration[...]
        return super().gain_db(level * jnp.exp(log_contrast)) - 100 * shift

    def beamform(
        self, signs: Signs, heard: Bool[Array, "*batch user"], training: bool = False
    ) -> Complex[Array, "*batch user tx rx"]:
        unfold = jnp.vectorize(self.unfolding.__call__, signature="(user,rx,tx)->(user,tx,rx)")
        return unfold(self.channels(signs, heard, training))


class GcnWmmse(NeuralScheme):
    network, look = GraphStation, ("#999933", "1", ":")

    def stages(self, problem: Cells, settings: Any, config: Config, fresh: bool) -> list[Stage]:
        (*first, rest) = super().stages(problem, settings, config, fresh)
        warm = config["warm_start"]
        last = max(round(UNFOLDING_SHARE * settings.steps), 1)
        loss, score = (
            functools.partial(f, warm=warm) for f in (losses.reconstruction, losses.likeness)
        )
        taps = nnx.Not((nnx.PathContains("encoder"), nnx.PathContains("decoder")))
        return [
            *first,
            Stage("reconstruction", rest.steps - last, rest.learning_rate, loss, score),
            Stage(
                "unfolding",
                last,
                1e-2 if warm else 1e-3,
                lambda *a: -rest.score(*a[:2]),
                rest.score,
                taps,
            ),
        ]
