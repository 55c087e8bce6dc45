import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cranjax.fronthaul.methods.assignment import REPEAT_PENALTY, assign_users

assign = jax.jit(assign_users, static_argnums=1)


def one_link_at_a_time(gain, dims):
    merit = np.log1p(gain) - (np.log1p(gain.sum(0)) + np.log1p(gain.sum(1))[:, None]) / 2
    taken = np.zeros(gain.shape, bool)
    while (open_links := (gain > 0) & ~taken & (taken.sum(1) < dims)[:, None]).any():
        taken.flat[
            np.where(open_links, merit - REPEAT_PENALTY * taken.sum(0), -np.inf).argmax()
        ] = True
    return taken


@given(st.integers(0, 999), st.sampled_from([1, 5, 12, 30]))
def test_it_is_the_greedy_matching(seed, users):
    rng = np.random.default_rng(seed)
    gain = 10 ** rng.uniform(-1, 6, (6, users)) * (rng.random((6, users)) < 0.9)
    np.testing.assert_array_equal(assign(gain, 2), one_link_at_a_time(gain, 2))
