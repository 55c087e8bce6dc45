"""The networks of Qiao, Jiang and Yu: a flat MLP, and a GRU on the flattened gradient."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Inexact, Int

from cranjax.core.method import Local
from cranjax.core.mlp import MLP, to_complex, to_real
from cranjax.fronthaul.methods.exchange import turning
from cranjax.fronthaul.methods.local import Design
from cranjax.numerics.linalg import normalise

HIDDEN_WIDTHS = (2048, 512)


class Memory(NamedTuple):
    hidden: Float[Array, " width"]


class PaperNetworks(nnx.Module):
    """For one set of sizes and one field.

    `input_scale` multiplies the channel, which is in units of the noise. `copies` is 1 for an MLP
    that all radio heads share, or their number for one each.
    """

    def __init__(
        self,
        *,
        antennas: int,
        users: int,
        dims: int,
        field: str,
        input_scale: float,
        copies: int = 1,
        rngs: nnx.Rngs,
    ) -> None:
        parts = 2 if field == "complex" else 1
        size = parts * dims * antennas
        widths = (parts * antennas * users, *HIDDEN_WIDTHS, size)
        self.input_scale, self.copies = input_scale, copies
        each = jax.vmap(lambda key: MLP(widths, jnp.tanh, rngs=nnx.Rngs(key)))
        self.initial = each(jax.random.split(rngs(), copies))
        self.cell = nnx.GRUCell(size, 2 * size, rngs=rngs)
        self.head = MLP((2 * size, 2 * size, size), output_scale=0.1, rngs=rngs)

    def begin(self, local: Local, dims: int, network_gains: Array) -> tuple[Design, Memory]:
        strongest_first = local.h[:, _descending(local.gain[local.rrh])]
        own = local.rrh if self.copies > 1 else 0
        mlp = jax.tree.map(lambda weights: weights[own], self.initial)
        rows = mlp(to_real(self.input_scale * strongest_first.reshape(-1)))
        return _as_rows(rows, local), Memory(jnp.zeros(self.cell.hidden_features, rows.dtype))

    def refine(
        self, local: Local, w: Design, memory: Memory, gradient: Inexact[Array, "dim user"]
    ) -> tuple[Design, Memory]:
        direction = normalise(turning(jax.lax.stop_gradient(w), gradient, local.h).reshape(-1))
        hidden, output = self.cell(memory.hidden, to_real(direction))
        return w + _as_rows(self.head(output), local), Memory(hidden)


def _descending(values: Float[Array, " n"]) -> Int[Array, " n"]:
    """A stable argsort from all pairs, which for a few dozen values is ten times faster."""
    index, column, row = jnp.arange(len(values)), values[:, None], values[None]
    before = jnp.where(index[:, None] < index[None], column >= row, column > row)
    return jnp.zeros_like(index).at[before.sum(0)].set(index)


def _as_rows(output: Array, local: Local) -> Design:
    return (to_complex(output) if jnp.iscomplexobj(local.h) else output).reshape(-1, len(local.h))
