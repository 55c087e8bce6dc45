"""Small networks with the problem's symmetries built in, so that one model fits any network.

Rates do not change when antennas are rotated, users are renumbered, or a user's channel turns in
phase. So these networks never see a channel entry. They read invariant features of each user, and
choose only real weights: how hard to null each user, and how much each counts in a step. No
weight's shape depends on M, N, B, K or the field, and a silent user changes nothing.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Inexact

from cranjax.core.method import Local
from cranjax.core.mlp import MLP
from cranjax.fronthaul.methods.assignment import assign_users, priorities
from cranjax.fronthaul.methods.local import Design, chosen_users, default_regulariser
from cranjax.fronthaul.networks import features
from cranjax.numerics import lapack
from cranjax.numerics.linalg import (
    adjoint,
    energy,
    matmul,
    normalise,
    orthonormal_rows,
    remove_span,
)

WIDTH = 16  # of each user's embedding
PASSES = 2  # in which the initial network corrects its rows
DEEPEST_NULL = 1e4  # bounds nulling x power, and with it the condition number of the one solve
MEMORY = 32  # the GRU's width
FRESH = 4  # directions made from the latest gradient
HISTORY = 3  # directions kept from earlier rounds: the last step, and the last two gradients
SUMMARY = 3  # outputs per user that only inform the GRU


class Scene(NamedTuple):
    """What the initial network makes of the channel. It stays fixed over the rounds."""

    filters: Inexact[Array, "user antenna"]  # diag(nulling) H^H (H diag(nulling) H^H + I)^-1
    embedding: Float[Array, "user width"]
    presence: Float[Array, "user 1"]  # 0 for a user far below the noise, and 1 far above


class Memory(NamedTuple):
    scene: Scene
    hidden: Float[Array, "dim memory"]
    past: Inexact[Array, "history dim antenna"]
    gradient: Inexact[Array, "dim user"]  # the last dR/dF, at unit norm


class Initial(nnx.Module):
    """MMSE filters for the assigned users, with learned nulling, then learned corrections."""

    def __init__(self, rngs: nnx.Rngs) -> None:
        self.embed = MLP((features.OF_GAINS, 2 * WIDTH, WIDTH), jax.nn.silu, rngs=rngs)
        self.context = nnx.Linear(WIDTH + features.OF_SIZES, WIDTH, rngs=rngs)
        self.nulling = MLP((WIDTH, 1), output_scale=0.1, rngs=rngs)
        widths = (WIDTH + features.OF_ROWS, WIDTH, 2)
        passes = [MLP(widths, jax.nn.silu, output_scale=0.03, rngs=rngs) for _ in range(PASSES)]
        self.passes = nnx.List(passes)

    def __call__(self, local: Local, dims: int, network_gains: Array) -> tuple[Design, Scene]:
        h = local.h
        presence = features.presence(local)
        assigned = assign_users(len(h) * local.gain, dims) & jnp.asarray(network_gains, bool)
        own = chosen_users(priorities(local.gain[local.rrh], assigned[local.rrh]), dims)
        x = self.embed(features.of_gains(local, own, assigned, network_gains))
        sizes = features.of_sizes(local, dims, network_gains)
        x = jax.nn.silu(x + self.context(jnp.concatenate([_pool(x, presence), sizes]))[None])

        power = energy(h, 0).T
        nulling = jnp.exp(3 * jnp.clip(self.nulling(x), -8, 8)) / default_regulariser(len(h))
        nulling = nulling / (1 + nulling * power / DEEPEST_NULL)
        covariance = matmul(h, nulling * adjoint(h)) + jnp.eye(len(h), dtype=h.dtype)
        filters = nulling * adjoint(lapack.solve_positive(covariance, h))
        leverage = (filters * h.T).real.sum(1)  # from 0 to 1: the antennas spent on each user

        w = orthonormal_rows(filters[own])
        for network in self.passes:
            f = matmul(w, h)
            y = 10 * network(jnp.concatenate([x, features.of_rows(f, h, leverage)], 1))
            filtered = (
                y[:, 0] * jax.lax.rsqrt(leverage + 1e-3 * nulling[:, 0]) * nulling[:, 0] ** 0.5
            )
            matched = y[:, 1] / (1 + power[:, 0])
            w = orthonormal_rows(
                w + matmul(f * filtered[None], filters) + matmul(f * matched[None], adjoint(h))
            )
        return w, Scene(filters, x, presence)


class CompactNetworks(nnx.Module):
    """The initial network, and a GRU that steps each row along a few candidate directions."""

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        self.initial = Initial(rngs)
        widths = (WIDTH + features.OF_GRADIENT, 24, FRESH - 1 + SUMMARY)
        self.users = MLP(widths, jax.nn.silu, output_scale=0.3, rngs=rngs)
        inputs = widths[-1] + WIDTH + features.of_directions_count(FRESH + HISTORY)
        self.cell = nnx.GRUCell(inputs, MEMORY, rngs=rngs)
        self.head = MLP((MEMORY, MEMORY, FRESH + HISTORY), jax.nn.silu, output_scale=0.1, rngs=rngs)

    def begin(self, local: Local, dims: int, network_gains: Array) -> tuple[Design, Memory]:
        w, scene = self.initial(local, dims, network_gains)
        hidden = jnp.zeros((dims, MEMORY), scene.embedding.dtype)
        past = jnp.zeros((HISTORY, *w.shape), w.dtype)
        return w, Memory(scene, hidden, past, jnp.zeros((dims, local.h.shape[1]), w.dtype))

    def refine(
        self, local: Local, w: Design, memory: Memory, gradient: Inexact[Array, "dim user"]
    ) -> tuple[Design, Memory]:
        h, scene = local.h, memory.scene
        f, unit = matmul(w, h), normalise(gradient, (0, 1))
        per_user = features.of_gradient(f, h, gradient, unit, memory.gradient)
        y = self.users(jnp.concatenate([scene.embedding, per_user], 1))
        fresh = [
            matmul(gradient, adjoint(h)),
            matmul(unit * (1 + y[None, :, 0]), adjoint(h)),
            matmul(unit * (1 + y[None, :, 1]), scene.filters),
            matmul(f * y[None, :, 2], scene.filters),
        ]
        directions = remove_span(
            jnp.concatenate([jnp.stack(fresh), memory.past]), w[None], passes=1
        )
        lengths = energy(directions)
        directions *= jax.lax.rsqrt(lengths + 1e-6)

        pooled = _pool(jnp.concatenate([y, scene.embedding], 1), scene.presence)
        per_row = features.of_directions(directions, lengths, f, gradient, unit)
        inputs = jnp.concatenate([jnp.tile(pooled, (len(w), 1)), per_row], 1)
        hidden, output = self.cell(memory.hidden, inputs)
        along_gradient = 0.1 * (jnp.arange(FRESH + HISTORY) < 2)  # what an untrained GRU does
        step = ((self.head(output) / 2 + along_gradient[None]).T[..., None] * directions).sum(0)
        past = jnp.stack([step, directions[0], memory.past[1]])
        return w + step, Memory(scene, hidden, past, unit)


def _pool(x: Float[Array, "user n"], presence: Float[Array, "user 1"]) -> Float[Array, " n"]:
    return (x * presence).sum(0) / (presence.sum() + 1e-3)
