"""What the learned schemes minimise in training, and the scores that choose their best weights.

A loss also gets a key, and the fraction of its stage done.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from cranjax.core.problem import Drops
from cranjax.feedback.codes.bits import straight_through
from cranjax.feedback.methods.autoencoder import (
    Autoencoder,
    Features,
    NeuralFeedback,
    from_features,
)
from cranjax.feedback.methods.teacher import described_entries, teacher_outputs
from cranjax.numerics.linalg import abs2, normalise

Scalar = Float[Array, ""]

LAST_SLOPE = 2.0  # of the tanh that stands for the sign's gradient; it starts at 1
ANCHOR = 5.0  # bit/s/Hz for each squared unit between an output and the teacher's
LOGIT_SCALE = 32.0  # under the bottleneck, a bit's logit is this times the encoder's output


def _objective(model: NeuralFeedback, drops: Drops, signs: Array, training: bool) -> Scalar:
    (users,), problem = drops.slots, drops.problem
    v = model.beamform(signs, users.hears_station(), training)
    return problem.utility(problem.rates(v, users))


def end_to_end(
    model: NeuralFeedback,
    drops: Drops,
    key: PRNGKeyArray,
    done: Scalar,
    vib_weight: float | None,
    warm: bool,
) -> Scalar:
    """Minus the objective, through the bits. With a `vib_weight`, under the information bottleneck.

    The bits are then Bernoulli, sampled as the signs of their logits plus logistic noise, and pay
    for their divergence from fair coins.
    """
    outputs, penalty = _encode(model, model.features(*drops.slots), warm)
    if vib_weight is not None:
        logits = LOGIT_SCALE * outputs
        entropy = jax.nn.softplus(logits) - logits * jax.nn.sigmoid(logits)
        penalty += vib_weight * (1 - entropy / math.log(2)).sum((-2, -1)).mean()
        outputs += jax.random.logistic(key, outputs.shape) / LOGIT_SCALE
    return penalty - _objective(model, drops, straight_through(outputs, LAST_SLOPE**done), not warm)


def _encode(model: NeuralFeedback, features: Features, warm: bool) -> tuple[Array, Scalar | float]:
    """The encoder's outputs in training, and after a warm start their distance from the teacher's.

    Gradients through a sign are biased, and without that anchor they undo the teacher's code. It is
    also too fine for the noise of batch statistics, so those stay as the warm start left them.
    """
    outputs = model.encoder(features, training=not warm)
    if not warm:
        return outputs, 0.0
    error = (outputs - teacher_outputs(features, outputs.shape[-1])) ** 2
    return outputs, ANCHOR * error.sum((-2, -1)).mean()


def imitation(model: NeuralFeedback, drops: Drops, key: PRNGKeyArray, done: Scalar) -> Scalar:
    """The encoder's distance from the teacher, while the station learns to read the teacher."""
    features = model.features(*drops.slots)
    outputs = model.encoder(features, training=True)
    wanted = teacher_outputs(features, outputs.shape[-1])
    signs, distance = jnp.where(wanted > 0, 1.0, -1.0), 5 * jnp.mean((outputs - wanted) ** 2)
    if isinstance(model, Autoencoder):
        return distance + _distortion(model, signs, features, warm=True, training=True)
    return distance - _objective(model, drops, signs, training=True)


def agreement(model: NeuralFeedback, drops: Drops) -> Scalar:
    """The fraction of bits in which the encoder agrees with the teacher."""
    features = model.features(*drops.slots)
    outputs = model.encoder(features)
    return jnp.mean(outputs * teacher_outputs(features, outputs.shape[-1]) > 0)


def reconstruction(model: Autoencoder, drops: Drops, key: Any, done: Scalar, warm: bool) -> Scalar:
    """The autoencoder's error in the direction and level of the entries that it describes."""
    features = model.features(*drops.slots)
    outputs, penalty = _encode(model, features, warm)
    return penalty + _distortion(
        model, straight_through(outputs, LAST_SLOPE**done), features, warm, not warm
    )


def likeness(model: Autoencoder, drops: Drops, warm: bool) -> Scalar:
    """A positive score that rises as `reconstruction` falls."""
    signs = jnp.where(model.report(*drops.slots), 1.0, -1.0)
    return jnp.exp(-_distortion(model, signs, model.features(*drops.slots), warm, training=False))


def _distortion(
    model: Autoencoder, signs: Array, features: Features, warm: bool, training: bool
) -> Scalar:
    """The log of tan^2 of the angle between two channels, and the squared error in the level."""
    (guess, guessed_level), (direction, level) = map(
        from_features, (model.decoder(signs, training), features)
    )
    entries = described_entries(signs.shape[-1], direction.shape[-1]) if warm else None
    part = direction[..., :entries]
    level += jnp.log10(abs2(part).mean(-1) * direction.shape[-1] + 1e-6)
    cos2 = abs2((guess[..., :entries].conj() * normalise(part)).sum(-1)).mean()
    return jnp.log((1.0001 - cos2) / (cos2 + 1e-4)) / 2 + jnp.mean((guessed_level - level) ** 2)
