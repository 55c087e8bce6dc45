"""The model as Qiao, Jiang and Yu write it, by their numbers: one draw, plain NumPy, no tricks.

This is the specification that `kernels` and `link` are tested against. The noise power is 1, `p`
is each user's power, and F [row, user] stacks the K rows of each radio head. Three misprints are
mended: (31) and (34) square their quantisation terms, and (34) lacks the powers.
"""

from collections.abc import Sequence

import numpy as np


def effective_channel(w: np.ndarray, h: np.ndarray) -> np.ndarray:
    """(3) and (11): F_b = W_b H_b, stacked."""
    return np.concatenate([w_b @ h_b for w_b, h_b in zip(w, h, strict=True)])


def beams(f: np.ndarray, rows: Sequence[np.ndarray], p: float, noise: np.ndarray) -> np.ndarray:
    """(9) and (12): column n is (p F F^H + diag(noise))^-1 f_n on user n's `rows`, at unit norm."""
    c = np.zeros_like(f)
    for n, own in enumerate(rows):
        if f[own, n].any():
            beam = np.linalg.solve(p * f[own] @ f[own].conj().T + np.diag(noise[own]), f[own, n])
            c[own, n] = beam / np.linalg.norm(beam)
    return c


def quantisation_noise(power: np.ndarray, bits: int, gamma: float = 3.0) -> np.ndarray:
    """(29): D = gamma^2 sigma^2 / (3 x 4^Q), for a dimension of power sigma^2."""
    return gamma**2 * power / (3 * 4**bits)


def uplink_sinr(f: np.ndarray, c: np.ndarray, p: float, d: np.ndarray) -> np.ndarray:
    """(31), and with D = 0 (8): p |c_n^H f_n|^2 over the other users, the noise and c_n^H D c_n."""
    received = p * abs(c.conj().T @ f) ** 2
    signal = np.diag(received)
    return signal / ((received - np.diag(signal)).sum(1) + 1 + d @ abs(c) ** 2)


def downlink_sinr(f: np.ndarray, c: np.ndarray, p: float, d: np.ndarray) -> np.ndarray:
    """(34), and with D = 0 (16): p |f_n^H c_n|^2 over other beams, the noise and f_n^H D f_n."""
    received = p * abs(f.conj().T @ c) ** 2
    signal = np.diag(received)
    return signal / ((received - np.diag(signal)).sum(1) + 1 + d @ abs(f) ** 2)


def rate(sinr: np.ndarray, gap: float) -> np.ndarray:
    """The logarithm in (8) and (16), with the gap to capacity of the paper's simulations."""
    return np.log2(1 + sinr / gap)
