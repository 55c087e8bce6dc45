"""What the optimising methods maximise, as a function of the users' rates."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

FAIRNESS_FLOOR = 0.01  # bit/s/Hz added inside the logarithm, so that a blocked user is finite
MAX_MIN_POWER = 10.0  # a mean of rate^-10 is as sharp a minimum at low rates as at high ones


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Utility:
    name: str = dataclasses.field(default="sum", metadata={"static": True})
    weights: Any = None

    def __call__(self, rates: Float[Array, " user"]) -> Float[Array, ""]:
        """In bit/s/Hz: when all users have one rate, about N times that rate."""
        if self.name == "weighted":
            return (self.weights * rates).sum() / self.weights.mean()
        if self.name == "sum":
            return rates.sum()
        logs = jnp.log(rates + FAIRNESS_FLOOR)
        if self.name == "proportional-fair":  # the geometric mean has the sum of logs' maximum
            return len(rates) * jnp.exp(logs.mean())
        served = (rates > 0) | (rates.max() == 0)  # users that nothing reaches would alone count
        total = jax.nn.logsumexp(-MAX_MIN_POWER * logs, where=served)
        return len(rates) * jnp.exp(
            (jnp.log(served.sum(dtype=rates.dtype)) - total) / MAX_MIN_POWER
        )
