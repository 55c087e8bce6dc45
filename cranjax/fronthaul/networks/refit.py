"""The networks of `guided`, which move a design to a new channel and keep its F = W H.

Each solves for the W that minimises |(W H - target) diag(weights)^(1/2)|^2 + |W - prior|^2. Like
the compact networks, they read invariant features of each user, and choose only real weights.
"""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Inexact

from cranjax.core.method import Local
from cranjax.core.mlp import MLP
from cranjax.fronthaul.methods.local import Design
from cranjax.fronthaul.networks.compact import Initial, Layer, Scene, pool, regularised_filters
from cranjax.fronthaul.networks.features import level
from cranjax.numerics.linalg import abs2, adjoint, inverse_root, matmul, orthonormal_rows

FEATURES = 7
HALF_TRUST = 0.1  # the share of the channel that is new, at which an untrained network trusts half

Channel = Inexact[Array, "antenna user"]
Target = Inexact[Array, "dim user"]
PerUser = Float[Array, " user"]


class Weigher(nnx.Module):
    """From how far each user is from its target, to some numbers for each."""

    def __init__(self, width: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.embed = nnx.Linear(width + FEATURES, width, rngs=rngs)
        self.layer = Layer(width, rngs)
        self.head = MLP((width, width, outputs), jax.nn.silu, output_scale=0.1, rngs=rngs)

    def __call__(
        self, scene: Scene, h: Channel, f: Target, target: Target, doubts: list[PerUser]
    ) -> Float[Array, "user output"]:
        """`doubts` are two shares of each user's power."""
        columns = [level(abs2(x).sum(0)) for x in (h, f, target, target - f)]
        columns += [jnp.log(share + 1e-4) / 4 + 1 for share in doubts]
        columns.append(jnp.full_like(columns[0], pool(columns[4][:, None], scene.presence)[0]))
        x = jnp.concatenate([scene.embedding, jax.lax.stop_gradient(jnp.stack(columns, 1))], 1)
        x = jax.nn.silu(self.embed(x))
        return self.head(x + self.layer(x, scene.presence, scene.mine, scene.setting))


class GuidedNetworks(nnx.Module):
    def __init__(self, width: int, layers: int, sweeps: int, *, rngs: nnx.Rngs) -> None:
        self.initial = Initial(width, layers, sweeps, rngs)
        self.following, self.keeping = Weigher(width, 5, rngs), Weigher(width, 2, rngs)

    def begin(self, local: Local, dims: int, network_gains: Array) -> tuple[Design, Scene]:
        return self.initial(local, dims, network_gains)

    def follow(
        self, own: Design, scene: Scene, h: Channel, error: PerUser, guide: Design, then: Channel
    ) -> Design:
        """Between a radio head's `own` design for `h`, and a `guide` that was made for `then`.

        It is the guide if the two channels are the same, and its own if `then` is zero.
        """
        overlap, old, new = (h * then.conj()).sum(0), abs2(then).sum(0), abs2(h).sum(0)
        changed = jnp.clip(1 - abs2(overlap * inverse_root(old) * inverse_root(new)), 0, 1)
        common = (overlap / (1 + new)).sum()
        common *= inverse_root(abs2(common))  # a phase that turns all of F, and so costs nothing
        target = matmul(guide, then)
        y = self.following(scene, h, matmul(guide, h), target * common, [changed, error])

        prior = 1.5 * jnp.log(HALF_TRUST / (1e-3 + pool(changed[:, None], scene.presence)))
        valid = (old > 0).any()
        trust = valid * jax.nn.sigmoid(prior + 3 * pool(y[:, :1], scene.presence))[0]
        pull = valid * jax.nn.sigmoid(prior + 1 + 3 * y[:, 1])
        faded = overlap * inverse_root(old) ** 2
        target *= (common + jax.nn.sigmoid(3 * y[:, 2] - 1) * (faded - common))[None]

        turn = orthonormal_rows(matmul(guide, adjoint(own)))  # from its own rows to the guide's
        w = trust * guide + (1 - trust) * matmul(turn, own)
        w += _towards((target - matmul(w, h)) * pull[None], h, y[:, 3])
        w += matmul(matmul(w, h) * (trust * (1 - trust) * y[:, 4])[None], scene.filters)
        # A quantiser cares how rows turn within their span, so they keep the trusted turn.
        return orthonormal_rows(jnp.where(trust > 0.5, w, matmul(adjoint(turn), w)))

    def keep(self, scene: Scene, h: Channel, errors: Array, w: Design, target: Target) -> Design:
        """Rows near `w`, and not orthonormal, whose F is still the `target` that was reported."""
        y = self.keeping(scene, h, f := matmul(w, h), target, list(errors))
        return w + _towards((target - f) * (1 + y[None, :, 1]), h, y[:, 0])


def _towards(residual: Target, h: Channel, logit: PerUser) -> Design:
    weights = jnp.exp(3 * jnp.clip(logit, -4, 4)) * jax.lax.rsqrt(1 + abs2(h).mean(0)) / 3
    weights, whitened = regularised_filters(h, weights[:, None])
    return matmul(residual, weights * whitened)
