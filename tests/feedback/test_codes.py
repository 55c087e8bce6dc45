import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cranjax.feedback.codes.bits import LevelScale, pack, unpack
from cranjax.feedback.codes.rvq import rvq, rvq_error
from cranjax.feedback.codes.tree_code import TreeCode
from tests.feedback.reference import rayleigh


def sin2(x, codeword):
    return 1 - np.abs(np.sum(x.conj() * codeword, -1)) ** 2 / np.sum(np.abs(x) ** 2, -1)


def test_packing_is_plain_binary_and_unpacking_undoes_it():
    bits = pack(jnp.array([5, 0, 2]), (3, 1, 4))
    np.testing.assert_array_equal(bits, np.array([1, 0, 1, 0, 0, 0, 1, 0], bool))
    np.testing.assert_array_equal(unpack(bits, (3, 1, 4)), [5, 0, 2])


def test_each_level_has_its_own_index_and_extremes_saturate():
    scale = LevelScale(3, centre_db=20, spread_db=5)
    np.testing.assert_array_equal(scale.index(jnp.asarray(scale.levels_db)), np.arange(8))
    np.testing.assert_array_equal(scale.index(jnp.array([-100.0, 300.0])), [0, 7])


def test_the_closed_form_has_its_known_value():
    assert rvq_error(6, 4) == pytest.approx(0.2225, abs=1e-4)


@pytest.mark.parametrize(("bits", "antennas"), [(6, 4), (11, 4), (48, 16), (200, 64)])
def test_rvq_error_matches_its_closed_form(bits, antennas):
    x = rayleigh(0, 3000, antennas)
    keys = jax.random.split(jax.random.key(0), len(x))
    codewords = jax.jit(jax.vmap(lambda key, x: rvq(key, x, bits)))(keys, x)
    assert sin2(x, codewords).mean() == pytest.approx(rvq_error(bits, antennas), rel=0.02)


@pytest.mark.parametrize(("bits", "antennas"), [(9, 16), (21, 4), (44, 7)])
def test_the_tree_code_is_within_1_5_db_of_rvq(bits, antennas):
    code, x = TreeCode(bits, 16), rayleigh(1, 400, 16)
    sent = jax.jit(jax.vmap(lambda x: code.encode(x, antennas)))(x)
    assert sent.shape == (400, bits)
    codewords = jax.jit(jax.vmap(lambda bits: code.decode(bits, antennas)))(sent)
    assert not codewords[:, antennas:].any()
    error = sin2(x[:, :antennas], codewords[:, :antennas]).mean()
    assert 0.9 < error / rvq_error(bits, antennas) < 10**0.15
