import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cranjax.core.codec import HEADER_BITS, allowance, code_length, components, transmit
from tests import plain


def send(message, bits):
    return jax.jit(transmit)(message, allowance(message.size * components(message), bits))


def written_out(levels):
    """The shortest Rice or exponential-Golomb string for these whole numbers, bit by bit."""
    folded = [2 * abs(int(level)) - int(level > 0) for level in levels]

    def golomb(value, order):
        digits = bin(value + 2**order)[2:]
        return "0" * (len(digits) - order - 1) + digits

    def rice(value, order):
        return "0" * (value >> order) + bin(value % 2**order + 2**order)[2:]

    codes = itertools.product((golomb, rice), range(16))
    return min(("".join(word(v, order) for v in folded) for word, order in codes), key=len)


@given(
    st.integers(0, 999),
    st.floats(-8, 8),
    st.sampled_from([3.5, 8]),
    st.sampled_from(["real", "complex"]),
)
def test_a_message_fits_its_bits(seed, decades, bits, field):
    rng = np.random.default_rng(seed)
    message = plain.single(plain.gaussian(rng, 40, field) * 10 ** (decades + rng.random(40)))
    decoded = np.asarray(send(message, bits))
    parts, errors = (x.view(np.float32).astype(float) for x in (decoded, decoded - message))
    steps = 2 ** (np.arange(2048)[::-1] / 16 - 64)
    fitting = (
        s
        for s in steps
        if s < abs(parts).max() * 1.01 and abs(parts / s - np.round(parts / s)).max() < 2e-3
    )
    step = next(fitting)
    levels = np.round(parts / step)
    assert HEADER_BITS + len(written_out(levels)) == code_length(levels.astype(np.float32))
    assert HEADER_BITS + len(written_out(levels)) <= bits * len(parts)
    assert abs(errors).max() <= 0.501 * step


def test_each_bit_buys_six_decibels():
    message = np.random.default_rng(0).normal(size=2000).astype(np.float32)
    coarse, fine = (np.mean((send(message, bits) - message) ** 2) for bits in (6, 10))
    assert 10 * np.log10(coarse / fine) == pytest.approx(24, abs=2)
    assert not send(0 * message, 6).any()
