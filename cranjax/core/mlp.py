"""A multilayer perceptron, and the only conversions between complex and real arrays."""

import itertools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Inexact


class MLP(nnx.Module):
    """Dense layers of the given widths, input first. The last has no norm or activation.

    `output_scale` shrinks the last layer's initial weights, so that a network that corrects a
    good default starts from that default.
    """

    def __init__(
        self,
        widths: Sequence[int],
        activation: Callable[[Array], Array] = jax.nn.relu,
        *,
        batch_norm: bool = False,
        output_scale: float = 1.0,
        rngs: nnx.Rngs,
    ) -> None:
        *hidden, last = itertools.pairwise(widths)
        self.activation = activation
        self.hidden = nnx.List([nnx.Linear(*pair, rngs=rngs) for pair in hidden])
        norms = [nnx.BatchNorm(out, momentum=0.9, rngs=rngs) for _, out in hidden if batch_norm]
        self.norms = nnx.List(norms)
        small = nnx.initializers.variance_scaling(output_scale**2, "fan_in", "normal")
        self.output = nnx.Linear(*last, kernel_init=small, rngs=rngs)

    def __call__(
        self, x: Float[Array, "*batch input"], training: bool = False
    ) -> Float[Array, "*batch output"]:
        """With `training`, batch norm uses this batch's statistics and updates its own."""
        for layer, norm in itertools.zip_longest(self.hidden, self.norms):
            x = layer(x)
            x = self.activation(x if norm is None else norm(x, use_running_average=not training))
        return self.output(x)


def to_real(x: Inexact[Array, "*batch n"]) -> Float[Array, "*batch parts"]:
    """Real and imaginary parts side by side. A real array is unchanged."""
    return jnp.concatenate([x.real, x.imag], -1) if jnp.iscomplexobj(x) else x


def to_complex(x: Float[Array, "*batch parts"]) -> Inexact[Array, "*batch n"]:
    """The inverse of `to_real` for a complex array."""
    return jax.lax.complex(*jnp.split(x, 2, -1))
