"""Small networks with the problem's symmetries built in, so that one model fits any network.

Rates do not change when antennas are rotated, users are renumbered, or a user's channel turns in
phase. So these networks never see a channel entry. They read invariant features of each user, and
choose only real weights: how hard to null each user, and how much each counts in a step. No
weight's shape depends on M, N, B, K or the field, and a silent user changes nothing.
"""

import functools
from typing import Any, NamedTuple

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

SIZES = {"width": 24, "layers": 2, "sweeps": 3}  # of a new model
PASSES = 2  # in which the initial network corrects its rows
OWN_BOOST = 4.0  # in nepers: how much more an untrained network passes its assigned users
DEEPEST_NULL = 1e4  # bounds nulling x power, and with it the condition number of the one solve
FRESH = 4  # directions made from the latest gradient
HISTORY = 3  # directions kept from earlier rounds: the last step, and the last two gradients
SUMMARY = 3  # outputs per user that only inform the GRU


class Scene(NamedTuple):
    """What the initial network makes of the channel. It stays fixed over the rounds."""

    filters: Any  # diag(nulling) H^H (H diag(nulling) H^H + I)^-1
    embedding: Float[Array, "user width"]
    presence: Float[Array, "user 1"]  # 0 for a user far below the noise, and 1 far above
    mine: Float[Array, "user 1"]  # 1 for the users that are assigned to this radio head
    setting: Float[Array, " feature"]


class Memory(NamedTuple):
    scene: Scene
    hidden: Float[Array, "dim memory"]
    past: Inexact[Array, "history dim antenna"]
    gradient: Inexact[Array, "dim user"]  # the last dR/dF, at unit norm


class Layer(nnx.Module):
    """Updates each user's embedding from itself, the others' and the setting."""

    def __init__(self, width: int, rngs: nnx.Rngs) -> None:
        self.own = nnx.Linear(width, 2 * width, rngs=rngs)
        self.rest = nnx.Linear(2 * width + features.OF_SETTING, 2 * width, rngs=rngs)
        self.output = MLP((2 * width, width), output_scale=0.3, rngs=rngs)

    def __call__(self, x: Array, presence: Array, mine: Array, setting: Array) -> Array:
        rest = self.rest(jnp.concatenate([pool(x, presence), pool(x, mine), setting]))
        return self.output(jax.nn.silu(self.own(x) + rest[None]))


class Initial(nnx.Module):
    """Rows that pass one weighting of the users and null another, then learned corrections.

    They are leading eigenvectors of H diag(passing) H^H against H diag(nulling) H^H + I, found by
    `sweeps` of subspace iteration. That family holds `evd`, `modified-evd` and `local-mmse`.
    """

    def __init__(self, width: int, layers: int, sweeps: int, rngs: nnx.Rngs) -> None:
        mlp = functools.partial(MLP, activation=jax.nn.silu, rngs=rngs)
        self.embed = mlp((features.OF_GAINS, 2 * width, width))
        self.context = nnx.Linear(width + features.OF_SETTING, width, rngs=rngs)
        self.layers = nnx.List([Layer(width, rngs) for _ in range(layers)])
        self.nulling = mlp((width, 1 + sweeps), output_scale=0.1)
        widths = (width + features.OF_ROWS, width, 2)
        self.passes = nnx.List([mlp(widths, output_scale=0.03) for _ in range(PASSES)])

    def __call__(self, local: Local, dims: int, network_gains: Array) -> tuple[Design, Scene]:
        h, presence = local.h, features.presence(local)
        assigned = assign_users(len(h) * local.gain, dims) & jnp.asarray(network_gains, bool)
        own = chosen_users(priorities(local.gain[local.rrh], assigned[local.rrh]), dims)
        mine = jnp.zeros_like(presence).at[own].set(presence[own] > 0)
        x = self.embed(features.of_gains(local, own, assigned, network_gains))
        setting = features.of_setting(local, dims, network_gains)
        x = jax.nn.silu(x + self.context(jnp.concatenate([pool(x, presence), setting]))[None])
        for layer in self.layers:
            x += layer(x, presence, mine, setting)

        power, weights = energy(h, 0).T, 3 * jnp.clip(self.nulling(x), -8, 8)
        nulling = jnp.exp(weights[:, :1]) / default_regulariser(len(h))
        nulling, whitened = regularised_filters(h, nulling)
        filters = nulling * whitened
        leverage = (filters * h.T).real.sum(1)  # from 0 to 1: the antennas spent on each user

        def sweep(w: Design, passing: Array) -> tuple[Design, None]:
            return orthonormal_rows(matmul(matmul(w, h) * passing[None], whitened)), None

        passing = jnp.exp(weights[:, 1:] + OWN_BOOST * mine).T
        w = jax.lax.scan(sweep, orthonormal_rows(filters[own]), passing)[0]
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
        return w, Scene(filters, x, presence, mine, setting)


class CompactNetworks(nnx.Module):
    """The initial network, and a GRU that steps each row along a few candidate directions."""

    def __init__(
        self, width: int = 16, layers: int = 0, sweeps: int = 0, *, rngs: nnx.Rngs
    ) -> None:
        """The defaults are for checkpoints of format 1, which name no sizes."""
        self.initial, memory = Initial(width, layers, sweeps, rngs), 2 * width
        widths = (width + features.OF_GRADIENT, 3 * width // 2, FRESH - 1 + SUMMARY)
        self.users = MLP(widths, jax.nn.silu, output_scale=0.3, rngs=rngs)
        inputs = widths[-1] + width + features.of_directions_count(FRESH + HISTORY)
        self.cell = nnx.GRUCell(
            inputs + features.OF_OBJECTIVE + features.OF_SETTING, memory, rngs=rngs
        )
        widths = (memory, memory, FRESH + HISTORY + 1)
        self.head = MLP(widths, jax.nn.silu, output_scale=0.1, rngs=rngs)

    def begin(self, local: Local, dims: int, network_gains: Array) -> tuple[Design, Memory]:
        w, scene = self.initial(local, dims, network_gains)
        hidden = jnp.zeros((dims, self.cell.hidden_features), scene.embedding.dtype)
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

        pooled = pool(jnp.concatenate([y, scene.embedding], 1), scene.presence)
        per_row = features.of_directions(directions, lengths, f, gradient, unit)
        setting = jnp.concatenate([features.of_objective(local), scene.setting])
        inputs = [jnp.tile(pooled, (len(w), 1)), per_row, jnp.tile(setting, (len(w), 1))]
        hidden, output = self.cell(memory.hidden, jnp.concatenate(inputs, 1))
        mixture, length = jnp.split(self.head(output), [FRESH + HISTORY], 1)
        along_gradient = 0.1 * (jnp.arange(FRESH + HISTORY) < 2)  # what an untrained GRU does
        mixture = (mixture / 2 + along_gradient[None]) * jnp.exp(jnp.minimum(2 * length, 2))
        step = (mixture.T[..., None] * directions).sum(0)
        past = jnp.stack([step, directions[0], memory.past[1]])
        return w + step, Memory(scene, hidden, past, unit)


def regularised_filters(
    h: Inexact[Array, "antenna user"], weights: Float[Array, "user 1"]
) -> tuple[Float[Array, "user 1"], Inexact[Array, "user antenna"]]:
    """The weights, bounded, and H^H (H diag(weights) H^H + I)^-1 for those."""
    weights = weights / (1 + weights * energy(h, 0).T / DEEPEST_NULL)
    covariance = matmul(h, weights * adjoint(h)) + jnp.eye(len(h), dtype=h.dtype)
    return weights, adjoint(lapack.solve_positive(covariance, h))


def pool(x: Float[Array, "user n"], weights: Float[Array, "user 1"]) -> Float[Array, " n"]:
    return (x * weights).sum(0) / (weights.sum() + 1e-3)
