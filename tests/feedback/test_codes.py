import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cranjax as cj
from cranjax.feedback.codes.bits import LevelScale, pack, unpack
from cranjax.feedback.codes.mixture_code import MixtureCode
from cranjax.feedback.codes.mixture_plan import Policy
from cranjax.feedback.codes.nr_codebooks import TypeOne, TypeTwo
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


def users(h):
    seeds = np.zeros((len(h), 2), np.uint32)
    return cj.User(np.complex64(h)[:, None, None], np.ones((len(h), 1), bool), seeds)


def directional(count, spread):
    scenario = cj.scenario("nine-cell", cells=1, angular_spread_deg=spread, polarisations=2)
    h, gain = cj.sample_channels(jax.random.key(0), scenario, count // 4)
    return np.asarray(h / gain[..., None, None] ** 0.5).reshape(count, 16)


def test_5g_reports_have_the_standards_lengths():
    assert sum(TypeOne(8).widths) == 7
    lengths = [sum(TypeTwo(8, beams, phases).widths) for phases in (4, 8) for beams in (2, 3, 4)]
    assert lengths == [24, 36, 47, 27, 41, 54]


def beam(number):
    return np.exp(2j * np.pi * number * np.arange(8) / 32)


def test_type_1_is_searched_in_full():
    words = np.array([[*beam(n), *1j**k * beam(n)] for n in range(32) for k in range(4)]) / 4
    h, book = rayleigh(0, 50, 16), TypeOne(8)
    found = jax.jit(jax.vmap(lambda h: book.precoder(book.search(h))))(h)
    np.testing.assert_allclose(found, words[abs(h @ words.T).argmax(1)], atol=1e-5)


def test_a_type_2_codeword_is_the_standards_and_is_found_again():
    number = math.comb(8 - 1 - 1, 2) + math.comb(8 - 1 - 5, 1)  # beams 1 and 5
    fields, book = jnp.array([3, number, 2, 6, 4, 2, 1, 0, 5]), TypeTwo(8, 2, 8)
    a, b, d = np.sqrt([1 / 2, 1 / 8, 1 / 32]) * np.exp(2j * np.pi * np.array([1, 0, 5]) / 8)
    w = np.concatenate([a * beam(7) + b * beam(23), beam(7) + d * beam(23)])
    np.testing.assert_allclose(book.precoder(fields), w / np.linalg.norm(w), atol=1e-5)
    np.testing.assert_array_equal(book.search(jnp.asarray(w.conj() * 1j, jnp.complex64)), fields)


@pytest.mark.parametrize(
    ("bits", "spread", "error_db"), [(8, 2, -3), (29, 2, -19), (29, None, -4), (128, None, -20)]
)
def test_the_mixture_code_describes_any_fading_in_b_bits(bits, spread, error_db):
    h = 10 * directional(200, spread)
    h[0] = 0
    code = MixtureCode.of(bits, 16, 2, Policy(few_ports=False, kinds=(1, 0, 0, 0, 2, 1, 0, 0)))
    sent = jax.jit(jax.vmap(code.write))(users(h))
    heard, level_db, mean, covariance = map(np.asarray, jax.jit(jax.vmap(code.read))(sent))
    assert sent.shape == (200, bits) and heard[1:].all() and not heard[0]
    error = sin2(h[1:], (mean / np.linalg.norm(mean, axis=1, keepdims=True))[1:]).mean()
    assert 10 * np.log10(error) < error_db
    assert abs(np.median(level_db[1:] - 10 * np.log10((abs(h[1:]) ** 2).sum(1)))) < 4
    assert np.linalg.eigvalsh(covariance).min() > -1e-7
