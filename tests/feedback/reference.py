"""Slow, obvious float64 versions of the feedback system's maths, for one draw."""

import numpy as np


def rayleigh(seed, *shape):
    parts = np.random.default_rng(seed).standard_normal((2, *shape))
    return ((parts[0] + 1j * parts[1]) / np.sqrt(2)).astype(np.complex64)


def rates(h, v):
    h, v = np.asarray(h, complex), np.asarray(v, complex)
    cells, users, _, rx, _ = h.shape
    result = np.zeros((cells, users))
    for user in np.ndindex(cells, users):
        noise = np.eye(rx, dtype=complex)
        for other in np.ndindex(cells, users):
            gain = h[user][other[0]] @ v[other]
            if other == user:
                signal = gain @ gain.conj().T
            else:
                noise += gain @ gain.conj().T
        result[user] = np.linalg.slogdet(noise + signal)[1] - np.linalg.slogdet(noise)[1]
    return result / np.log(2)


def wmmse_without_bisection(h, weights, iterations):
    """One cell's WMMSE as Ma et al. print it, with the own-cell terms that they leave out."""
    h = np.asarray(h, complex)
    v = h.conj().swapaxes(-1, -2)
    eye_rx, eye_tx = np.eye(h.shape[1]), np.eye(h.shape[2])
    for _ in range(iterations):
        sent = sum(v_k @ v_k.conj().T for v_k in v)
        b, targets = 0, []
        for h_k, v_k, weight in zip(h, v, weights, strict=True):
            u = np.linalg.solve(np.trace(sent) * eye_rx + h_k @ sent @ h_k.conj().T, h_k @ v_k)
            w = weight * np.linalg.inv(eye_rx - u.conj().T @ h_k @ v_k)
            uwu = u @ w @ u.conj().T
            b = b + np.trace(uwu) * eye_tx + h_k.conj().T @ uwu @ h_k
            targets.append(h_k.conj().T @ u @ w)
        v = np.array([np.linalg.solve(b, target) for target in targets])
    return v / np.linalg.norm(v)
