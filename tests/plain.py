"""The slow, obvious float64 versions that the library is checked against, and small networks."""

import jax
import numpy as np

import cranjax as cj
from cranjax import systems
from cranjax.evaluation.api import ready
from cranjax.fronthaul import equations
from cranjax.requests import Request

SMALL = {"rrhs": 7, "antennas": 8, "cluster_size": 6}
SMALL_FLAGS = [f"--{name}={value}" for name, value in SMALL.items()]
NEED_MORE = ("guided", "lp-mmse-lsfd")  # than one block: a grid, or the statistics of the fading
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


def problem(scenario):
    return systems.SYSTEMS[scenario.system].problem(scenario)


def method(scenario, entry, **options):
    """The protocol that `evaluate` would run."""
    (entry,) = Request(scenario, [entry], {}, False).entries
    return ready(entry, options, problem(scenario)).build(problem(scenario))


def drops(scenario, channels):
    return problem(scenario).on_devices(
        jax.random.split(jax.random.key(0), len(channels.h)), channels
    )


def beams(f, clusters, noise=None, snr=1.0):
    """[row, user]. `noise` is per row."""
    rrhs, dims, users = f.shape
    rows = [(np.asarray(own)[:, None] * dims + np.arange(dims)).ravel() for own in clusters]
    return equations.beams(
        f.reshape(-1, users), rows, snr, np.ones(rrhs * dims) if noise is None else noise
    )


def rates(f, clusters, link, snr=1.0, gap=1.0, known=None, assumed=None):
    """Beams are made from `known`, if it is given, against the noise `assumed`."""
    if np.ndim(f) > 3:
        return np.stack([rates(*draw, link, snr, gap) for draw in zip(f, clusters, strict=True)])
    f = np.array(f, np.result_type(f.dtype, np.float64))
    c = beams(f if known is None else known, clusters, assumed, snr)
    sinr = getattr(equations, f"{link}_sinr")(f.reshape(c.shape), c, snr, np.zeros(len(c)))
    return equations.rate(sinr, gap)


def rescore(w, channels, scenario):
    members = clusters(channels.gain, scenario.cluster_size)
    return rates(orthonormal(w) @ channels.h, members, scenario.link, scenario.snr, scenario.gap)
