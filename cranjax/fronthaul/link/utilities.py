"""What the optimising methods maximise, as a function of the users' rates."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

FAIRNESS = {"sum": 0, "weighted": 0, "proportional-fair": 1, "max-min": 2}
FAIRNESS_FLOOR = 0.01  # bit/s/Hz added inside the logarithm, so that a blocked user is finite
MAX_MIN_POWER = 10.0  # a mean of rate^-10 is as sharp a minimum at low rates as at high ones


class Utility(NamedTuple):
    fairness: Any = 0  # a value of `FAIRNESS`
    weights: Any = None

    def __call__(self, rates: Float[Array, " user"]) -> Float[Array, ""]:
        """In bit/s/Hz: when all users have one rate, about N times that rate."""
        if self.weights is not None:
            return (self.weights * rates).sum() / self.weights.mean()
        logs = jnp.log(rates + FAIRNESS_FLOOR)  # the geometric mean has their sum's maximum
        served = (rates > 0) | (rates.max() == 0)  # users that nothing reaches would alone count
        total = jax.nn.logsumexp(-MAX_MIN_POWER * logs, where=served)
        least = (jnp.log(served.sum(dtype=rates.dtype)) - total) / MAX_MIN_POWER
        fair = len(rates) * jnp.exp(jnp.where(self.fairness == 1, logs.mean(), least))
        return jnp.where(self.fairness == 0, rates.sum(), fair)
