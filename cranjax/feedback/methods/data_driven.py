"""`data-driven`: one MLP from all of a cell's bits to its precoders, with no model in it."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from einops import rearrange
from jaxtyping import Array, Bool, Complex

from cranjax.core.algorithm import Config
from cranjax.core.mlp import MLP, to_complex
from cranjax.feedback.methods.autoencoder import NeuralFeedback, Signs
from cranjax.feedback.methods.learned import NeuralScheme
from cranjax.feedback.problem import Cells
from cranjax.feedback.wmmse import full_power


class DirectStation(NeuralFeedback):
    def __init__(self, users: int, station: Sequence[int], **sizes: Any) -> None:
        super().__init__(**sizes)
        widths = (users * sizes["bits"], *station, 2 * users * sizes["tx"] * self.rx)
        self.station = MLP(widths, batch_norm=True, rngs=sizes["rngs"])

    def beamform(
        self, signs: Signs, heard: Bool[Array, "*batch user"], training: bool = False
    ) -> Complex[Array, "*batch user tx rx"]:
        outputs = self.station(rearrange(signs, "... user bit -> ... (user bit)"), training)
        v = to_complex(outputs).reshape(*heard.shape, -1, self.rx)
        return full_power(jnp.where(heard[..., None, None], v, 0))


class DataDriven(NeuralScheme):
    network, look = DirectStation, ("#CC79A7", "P", "--")
    tied, suits_warm_start = (*NeuralScheme.tied, "users_per_cell"), False

    def station(self, problem: Cells, warm: bool, decoder: Any, direct: Any) -> Config:
        return {"users": problem.sizes.users_per_cell, "station": direct}
