"""What a station may infer from one user's report."""

from typing import NamedTuple

from jaxtyping import Array, Bool, Complex, Float


class Belief(NamedTuple):
    """The whitened channel is 10^(level_db / 20) (mean + error), in some phase."""

    heard: Bool[Array, "*batch"]  # false for a user who cannot hear its station
    level_db: Float[Array, "*batch"]
    mean: Complex[Array, "*batch tx"]
    covariance: Complex[Array, "*batch tx tx"]  # of the error
