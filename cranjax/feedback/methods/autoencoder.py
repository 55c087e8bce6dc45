"""The paper's encoder and decoder: MLPs from one user's channel to B bits, and back."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jaxtyping import Array, Bool, Complex, Float

from cranjax.core.mlp import MLP, to_complex, to_real
from cranjax.feedback.codes.bits import decibels
from cranjax.feedback.scheme import User, is_heard, unless_blocked
from cranjax.numerics.linalg import abs2, normalise

Features = Float[Array, "*batch feature"]
Signs = Float[Array, "*batch user bit"]  # bits as -1 and +1

_LEVEL_RANGE = 6.0  # in tens of dB from the median user, past which inputs saturate


def to_features(channel: Complex[Array, "*batch rx tx"], median_db: float) -> Features:
    """2 Nr Nt numbers of order 1, whatever the channel's gain.

    A common phase changes no rate, so the first entry is turned real. The place of its imaginary
    part then holds the level, in tens of dB over the median user's.
    """
    entries = rearrange(channel, "... rx tx -> ... (tx rx)")
    size = entries.shape[-1]
    direction = normalise(entries) * jnp.exp(-1j * jnp.angle(entries[..., :1]))
    level = (decibels(abs2(entries).sum(-1)) - median_db) / 10
    features = to_real(direction) * (2 * size) ** 0.5
    return _with_level(features, jnp.clip(level, -_LEVEL_RANGE, _LEVEL_RANGE)[..., None])


def from_features(features: Features) -> tuple[Complex[Array, "*batch entry"], Array]:
    """The unit direction and the level that features stand for."""
    size = features.shape[-1] // 2
    return normalise(to_complex(_with_level(features, 0))), features[..., size]


def _with_level(features: Features, level: Array | int) -> Features:
    place = jax.lax.broadcasted_iota(jnp.int32, features.shape, features.ndim - 1)
    return jnp.where(place == features.shape[-1] // 2, level, features)


class NeuralFeedback(nnx.Module):
    """One encoder that all users share. A subclass says how a station beamforms from the bits."""

    def __init__(
        self, bits: int, rx: int, tx: int, median_db: float, encoder: Sequence[int], rngs: nnx.Rngs
    ) -> None:
        self.rx, self.median_db = rx, median_db
        self.encoder = MLP((2 * rx * tx, *encoder, bits), batch_norm=True, rngs=rngs)

    def features(self, user: User) -> Features:
        return to_features(user.channel(), self.median_db)

    def report(self, user: User) -> Bool[Array, "*batch bit"]:
        return unless_blocked(self.encoder(self.features(user)) > 0, user)

    def precode(self, bits: Bool[Array, "*batch user bit"]) -> Complex[Array, "*batch user tx rx"]:
        return self.beamform(jnp.where(bits, 1.0, -1.0), is_heard(bits))

    def beamform(
        self, signs: Signs, heard: Bool[Array, "*batch user"], training: bool = False
    ) -> Complex[Array, "*batch user tx rx"]:
        raise NotImplementedError


class Autoencoder(NeuralFeedback):
    """Adds one decoder that all users share, whose channels go to some form of WMMSE."""

    def __init__(self, decoder: Sequence[int], noise_db: float, **sizes: Any) -> None:
        super().__init__(**sizes)
        widths = (sizes["bits"], *decoder, 2 * self.rx * sizes["tx"])
        self.decoder = MLP(widths, batch_norm=True, rngs=sizes["rngs"])
        self.noise_db = noise_db

    def gain_db(self, level: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
        """A decoded level's gain over the noise that the station assumes."""
        return self.median_db + 10 * level - self.noise_db

    def read(self, bits: Bool[Array, " bit"]) -> Complex[Array, "rx tx"]:
        return self.channels(jnp.where(bits, 1.0, -1.0)[None], jnp.ones(1, bool), False)[0]

    def channels(
        self, signs: Signs, heard: Bool[Array, "*batch user"], training: bool
    ) -> Complex[Array, "*batch user rx tx"]:
        """The decoded channels, which are zero for users who cannot be served."""
        direction, level = from_features(self.decoder(signs, training))
        # Without a floor, training spreads the levels until no gradient says whom to serve.
        gain_db = jnp.clip(self.gain_db(level), -100, 70)
        entries = direction * jnp.where(heard, 10 ** (gain_db / 20), 0)[..., None]
        return rearrange(entries, "... (tx rx) -> ... rx tx", rx=self.rx)
