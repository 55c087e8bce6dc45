"""Times batched WMMSE against a plain NumPy loop over draws, which must reach the same rates."""

import time
from collections.abc import Callable

import numpy as np

import cranjax as cj

DRAWS, USERS, ANTENNAS, ITERATIONS, SNR = 1000, 4, 16, 20, 10.0


def numpy_wmmse(h: np.ndarray, bisection: bool) -> np.ndarray:
    """One draw h [user, tx], with all users' updates vectorised. Gives v [tx, user]."""
    v = h.conj().T / np.linalg.norm(h)
    for _ in range(ITERATIONS):
        gains = h @ v
        u = gains.diagonal() / (1 + (abs(gains) ** 2).sum(1))
        w = 1 / (1 - (u.conj() * gains.diagonal()).real)
        r, t = (h.conj().T * w * abs(u) ** 2) @ h, h.conj().T * u * w
        if not bisection:
            v = np.linalg.solve(r + np.sum(w * abs(u) ** 2) * np.eye(ANTENNAS), t)
            v /= np.linalg.norm(v)
            continue
        values, vectors = np.linalg.eigh(r)
        t = vectors.conj().T @ t
        reach = (abs(t) ** 2).sum(1)
        low, high = 0.0, reach.sum() ** 0.5
        for _ in range(26):
            mu = (low + high) / 2
            low, high = (mu, high) if (reach / (values + mu) ** 2).sum() > 1 else (low, mu)
        v = vectors @ (t / (values + high)[:, None])
    return v


def timed(design: Callable[[], np.ndarray], repeats: int) -> tuple[float, float]:
    """The least processor time of some runs, and the mean sum rate of their precoders."""
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        v = np.asarray(design())
        seconds.append(time.process_time() - began)
    rates = cj.multicell_rates(h[:, None, :, None], v[:, None])
    return min(seconds), float(rates.sum(-1).mean())


parts = np.random.default_rng(0).standard_normal((2, DRAWS, USERS, 1, ANTENNAS))
h = np.complex64(parts[0] + 1j * parts[1]) * np.float32(SNR / 2) ** 0.5
for bisection in (False, True):

    def loop(bisection: bool = bisection) -> np.ndarray:
        return np.array([numpy_wmmse(draw[:, 0], bisection).T[..., None] for draw in h])

    def batched(bisection: bool = bisection) -> np.ndarray:
        return cj.wmmse(h, iterations=ITERATIONS, bisection=bisection)

    first = timed(batched, 1)[0]
    (ours, our_rate) = timed(batched, 5)
    (theirs, their_rate) = timed(loop, 2)
    print(
        f"bisection={bisection}: {ours:.3f} s ({first:.1f} s with compilation) against "
        f"{theirs:.2f} s, {theirs / ours:.1f} times faster; rates {our_rate:.3f}, {their_rate:.3f}"
    )
