"""What the optimising methods maximise, as a function of the effective channel."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from cranjax.fronthaul.rates import Clusters, Effective, PerUser, rates
from cranjax.settings.fronthaul import Problem

FAIRNESS_FLOOR = 0.01  # bit/s/Hz added inside the logarithm, so that a blocked user is finite
MAX_MIN_POWER = 10.0  # a mean of rate^-10 is as sharp a minimum at low rates as at high ones


def utility(rates: PerUser, problem: Problem) -> Float[Array, ""]:
    """The objective in bit/s/Hz: when all users have one rate, about N times that rate."""
    users = len(rates)
    match problem.objective:
        case "weighted":
            weights = jnp.asarray(problem.user_weights, rates.dtype)
            return (weights * rates).sum() / weights.mean()
        case "proportional-fair":  # the geometric mean has the maximum of the sum of logarithms
            return users * jnp.exp(jnp.log(rates + FAIRNESS_FLOOR).mean())
        case "max-min":  # users that nothing reaches are left out, or they alone would count
            served = (rates > 0) | (rates.max() == 0)
            logs = -MAX_MIN_POWER * jnp.log(rates + FAIRNESS_FLOOR)
            mean = jax.nn.logsumexp(logs, where=served) - jnp.log(served.sum(dtype=rates.dtype))
            return users * jnp.exp(-mean / MAX_MIN_POWER)
    return rates.sum()


def objective(f: Effective, clusters: Clusters, problem: Problem) -> Float[Array, ""]:
    return utility(rates(f, clusters, problem), problem)


def ascent(f: Effective, clusters: Clusters, problem: Problem) -> Effective:
    """The objective's steepest ascent in F, which is the conjugate of JAX's gradient."""
    return jax.grad(objective)(f, clusters, problem).conj()
