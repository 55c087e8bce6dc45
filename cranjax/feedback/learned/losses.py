"""What the learned schemes minimise in training, and the scores that choose their best weights.

`users` has the axes [draw, cell, user]. A loss also gets a key, and the fraction of its stage done.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from cranjax.feedback.learned.autoencoder import (
    Autoencoder,
    Features,
    NeuralFeedback,
    from_features,
    straight_through,
)
from cranjax.feedback.learned.teacher import teacher_outputs
from cranjax.feedback.rates import multicell_rates, utility
from cranjax.feedback.scheme import User
from cranjax.numerics.linalg import abs2, normalise

Scalar = Float[Array, ""]

LAST_SLOPE = 2.0  # of the tanh that stands for the sign's gradient; it starts at 1
ANCHOR = 5.0  # bit/s/Hz for each squared unit between an output and the teacher's
LOGIT_SCALE = 32.0  # under the bottleneck, a bit's logit is this times the encoder's output


def objective(users: User, v: Array, fair: bool) -> Scalar:
    """The mean sum rate per cell. For fairness, what it would be at the users' geometric mean."""
    mean = utility(multicell_rates(users.links, v), fair).mean()
    return v.shape[2] * (jnp.exp(mean) if fair else mean)


def objective_in_use(model: Any, users: User, *, fair: bool) -> Scalar:
    """The objective of the scheme exactly as it is deployed."""
    bits = jax.vmap(jax.vmap(jax.vmap(model.report)))(users)
    return objective(users, jax.vmap(jax.vmap(model.precode))(bits), fair)


def as_deployed(model: Any, users: User, key: PRNGKeyArray, done: Scalar, *, fair: bool) -> Scalar:
    """Minus that objective, whose gradient reaches the station's weights alone."""
    return -objective_in_use(model, users, fair=fair)


def end_to_end(
    model: NeuralFeedback,
    users: User,
    key: PRNGKeyArray,
    done: Scalar,
    *,
    fair: bool,
    vib_weight: float | None,
    warm: bool,
) -> Scalar:
    """Minus the objective, through the bits. With a `vib_weight`, under the information bottleneck.

    The bits are then Bernoulli, sampled as the signs of their logits plus logistic noise, and pay
    for their divergence from fair coins.
    """
    outputs, penalty = _encode(model, model.features(users), warm)
    if vib_weight is not None:
        logits = LOGIT_SCALE * outputs
        entropy = jax.nn.softplus(logits) - logits * jax.nn.sigmoid(logits)
        penalty += vib_weight * (1 - entropy / math.log(2)).sum((-2, -1)).mean()
        outputs += jax.random.logistic(key, outputs.shape) / LOGIT_SCALE
    signs = straight_through(outputs, LAST_SLOPE**done)
    return penalty - objective(users, model.beamform(signs, users.hears_station(), not warm), fair)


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


def imitation(
    model: NeuralFeedback, users: User, key: PRNGKeyArray, done: Scalar, *, entries: int, fair: bool
) -> Scalar:
    """The encoder's distance from the teacher, while the station learns to read the teacher."""
    features = model.features(users)
    outputs = model.encoder(features, training=True)
    wanted = teacher_outputs(features, outputs.shape[-1])
    signs = jnp.where(wanted > 0, 1.0, -1.0)
    if isinstance(model, Autoencoder):
        station = _distortion(model.decoder(signs, training=True), features, entries)
    else:
        station = -objective(
            users, model.beamform(signs, users.hears_station(), training=True), fair
        )
    return 5 * jnp.mean((outputs - wanted) ** 2) + station


def agreement(model: NeuralFeedback, users: User) -> Scalar:
    """The fraction of bits in which the encoder agrees with the teacher."""
    features = model.features(users)
    outputs = model.encoder(features)
    return jnp.mean(outputs * teacher_outputs(features, outputs.shape[-1]) > 0)


def reconstruction(
    model: Autoencoder,
    users: User,
    key: PRNGKeyArray,
    done: Scalar,
    *,
    entries: int,
    warm: bool,
) -> Scalar:
    """The autoencoder's error in the direction and level of the channel's first `entries`."""
    features = model.features(users)
    outputs, penalty = _encode(model, features, warm)
    decoded = model.decoder(straight_through(outputs, LAST_SLOPE**done), training=not warm)
    return penalty + _distortion(decoded, features, entries)


def likeness(model: Autoencoder, users: User, *, entries: int) -> Scalar:
    """A positive score that rises as `reconstruction` falls."""
    decoded = model.decoder(jnp.where(model.report(users), 1.0, -1.0))
    return jnp.exp(-_distortion(decoded, model.features(users), entries))


def _distortion(decoded: Features, features: Features, entries: int) -> Scalar:
    """The log of tan^2 of the angle between two channels, and the squared error in the level."""
    (guess, guessed_level), (direction, level) = from_features(decoded), from_features(features)
    part = direction[..., :entries]
    level += jnp.log10(abs2(part).mean(-1) * direction.shape[-1] + 1e-6)
    cos2 = abs2((guess[..., :entries].conj() * normalise(part)).sum(-1)).mean()
    return jnp.log((1.0001 - cos2) / (cos2 + 1e-4)) / 2 + jnp.mean((guessed_level - level) ** 2)
