"""The slow, obvious float64 versions that the library is checked against, and small networks."""

import jax
import numpy as np

import cranjax as cj

SMALL = {"rrhs": 7, "antennas": 8, "cluster_size": 6}
SMALL_FLAGS = [f"--{name}={value}" for name, value in SMALL.items()]
# Few steps keep the tests quick, and a fixed step size keeps runs on different files comparable.
QUICK = {"sketch_rows": 4, "central_steps": 12, "step_size": 0.02, "rounds": 2}


def small(link="uplink", **changes):
    return cj.scenario(f"m32-{link}", **(SMALL | changes))


def drawn(scenario, draws=4, seed=0):
    """Writable float64 channels."""
    h, gain = cj.sample_channels(jax.random.key(seed), scenario, draws)
    return cj.Channels(np.array(h, np.result_type(h.dtype, np.float64)), np.array(gain, np.float64))


def gaussian(rng, shape, field):
    real = rng.normal(size=shape)
    return real if field == "real" else (real + 1j * rng.normal(size=shape)) / np.sqrt(2)


def single(array):
    return array.astype(np.complex64 if np.iscomplexobj(array) else np.float32)


def clusters(gain, size):
    return np.argsort(-gain.swapaxes(-1, -2), -1, kind="stable")[..., :size]


def orthonormal(w):
    return np.linalg.qr(np.array(w, np.result_type(w.dtype, np.float64)).conj().mT)[0].conj().mT


def beams(f, clusters, noise=None):
    """[row, user]: one solve per user, at unit power. `noise` is per row."""
    rrhs, dims, users = f.shape
    stacked, c = f.reshape(-1, users), np.zeros((rrhs * dims, users), f.dtype)
    noise = np.ones(rrhs * dims) if noise is None else noise
    for n in range(users):
        rows = (clusters[n][:, None] * dims + np.arange(dims)).ravel()
        own = stacked[rows]
        if own[:, n].any():
            beam = np.linalg.solve(own @ own.conj().T + np.diag(noise[rows]), own[:, n])
            c[rows, n] = beam / np.linalg.norm(beam)
    return c


def rates(f, clusters, link, snr=1.0, gap=1.0, known=None, assumed=None):
    """Beams are made from `known`, if it is given, against the noise `assumed`."""
    if np.ndim(f) > 3:
        return np.stack([rates(*draw, link, snr, gap) for draw in zip(f, clusters, strict=True)])
    f = np.array(f, np.result_type(f.dtype, np.float64)) * np.sqrt(snr)
    c = beams(
        f if known is None else known * np.sqrt(snr), [np.asarray(c) for c in clusters], assumed
    )
    received = abs(c.conj().T @ f.reshape(-1, f.shape[-1])) ** 2
    received = received if link == "uplink" else received.T
    signal = np.diag(received)
    return np.log2(1 + signal / ((received - np.diag(signal)).sum(1) + 1) / gap)


def rescore(w, channels, scenario):
    members = clusters(channels.gain, scenario.cluster_size)
    return rates(orthonormal(w) @ channels.h, members, scenario.link, scenario.snr, scenario.gap)
