"""`data-driven`: one MLP from all of a cell's bits to its precoders, with no model in it."""

from collections.abc import Sequence

import jax.numpy as jnp
from einops import rearrange
from flax import nnx
from jaxtyping import Array, Bool, Complex

from cranjax.core.mlp import MLP, to_complex
from cranjax.feedback.learned.autoencoder import NeuralFeedback, Signs
from cranjax.feedback.wmmse import full_power


class DataDriven(NeuralFeedback):
    def __init__(
        self,
        bits: int,
        rx: int,
        tx: int,
        users: int,
        median_db: float,
        encoder: Sequence[int],
        station: Sequence[int],
        *,
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(bits, rx, tx, median_db, encoder, rngs)
        widths = (users * bits, *station, 2 * users * tx * rx)
        self.station = MLP(widths, batch_norm=True, rngs=rngs)

    def beamform(
        self, signs: Signs, heard: Bool[Array, "*batch user"], training: bool = False
    ) -> Complex[Array, "*batch user tx rx"]:
        outputs = self.station(rearrange(signs, "... user bit -> ... (user bit)"), training)
        v = to_complex(outputs).reshape(*heard.shape, -1, self.rx)
        return full_power(jnp.where(heard[..., None, None], v, 0))
