"""Gaussian local scattering at a linear array with half-wavelength spacing. Angles are in radians.

Antennas l and m correlate as E exp(j pi (l - m) sin(bearing + a) cos(elevation + b)), where a and b
are Gaussian. Without an elevation, the cosine is 1.
"""

import functools
import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, PRNGKeyArray
from numpy.polynomial.hermite_e import hermegauss

from cranjax.core.source import gaussian
from cranjax.numerics.linalg import matmul

FINEST_SPREAD = 1.2  # in steps of the shared nodes, for which they give a correlation within 1e-4
NARROW_PATHS = 12
DEVIATIONS = 5.5  # past which a Gaussian is below float32's rounding


def steering(
    angle: Float[Array, "site *path"], antennas: int
) -> Complex[Array, "site antenna *path"]:
    antenna = np.arange(antennas, dtype=np.float32).reshape(1, -1, *[1] * (angle.ndim - 1))
    return jnp.exp(1j * (jnp.pi * antenna * jnp.sin(angle)[:, None]))


def local_scattering(
    key: PRNGKeyArray, bearing: Float[Array, "site user"], antennas: int, spread: float
) -> Complex[Array, "site antenna user"]:
    """Fading of unit power, with no elevation.

    The correlation is an integral over angle. One independent path per node of that integral's
    quadrature samples it with no matrix square root per link.
    """
    count = 4 * antennas + 16
    if spread < FINEST_SPREAD * np.pi / count:  # too narrow for nodes that all links share
        nodes, weights = np.array(hermegauss(NARROW_PATHS), np.float32)[:, None, None]
        arrivals = bearing[..., None] + spread * nodes
        paths = (weights / weights.sum()) ** 0.5 * gaussian(key, arrivals.shape, jnp.complex64)
        return (steering(arrivals, antennas) * paths[:, None]).sum(-1)
    angle = np.linspace(-np.pi / 2, np.pi / 2, 2 * count + 1, dtype=np.float32)[1::2]
    # A linear array cannot tell front from back, so the angles fold into half a turn.
    folded = jnp.arcsin(jnp.sin(bearing))[:, None]
    turns = math.ceil(DEVIATIONS * spread / np.pi)
    images = [
        turn * np.pi + (-1) ** turn * angle[None, :, None] for turn in range(-turns, turns + 1)
    ]
    power = sum(jnp.exp(-0.5 * ((image - folded) / spread) ** 2) for image in images)
    power /= jnp.sum(power, 1, keepdims=True)
    paths = jnp.sqrt(power) * gaussian(key, jnp.shape(power), jnp.complex64)
    nodes = np.exp(1j * np.pi * np.outer(np.arange(antennas), np.sin(angle)))
    return matmul(jnp.asarray(nodes, jnp.complex64), paths)


def correlation(
    bearing: Float[Array, " link"],
    elevation: Float[Array, " link"],
    antennas: int,
    spread: float,
    elevation_spread: float | None,
) -> Complex[Array, "lag link"]:
    """E h[l + lag] h[l]^*, from the integrand's Fourier series in both angles."""
    series = _series(antennas, spread, elevation_spread).astype(bearing.dtype)
    _, rows, columns = series.shape
    turns = jnp.arange(rows, dtype=bearing.dtype)[:, None] * bearing[None]
    odd = np.arange(rows)[:, None] % 2 == 1  # the imaginary part has only these, as sines
    waves = jnp.where(odd, jnp.sin(turns), jnp.cos(turns))
    tilts = jnp.cos(jnp.arange(columns, dtype=bearing.dtype)[:, None] * elevation[None])
    real, imaginary = (
        (matmul(series[:, part::2].mT, waves[part::2]) * tilts[None]).sum(1) for part in (0, 1)
    )
    return real + 1j * imaginary


@functools.cache
def _series(antennas: int, spread: float, elevation_spread: float | None) -> np.ndarray:
    """[lag, harmonic of the bearing, harmonic of the elevation], each damped by its spread."""
    most = math.ceil(np.pi * antennas + 3 * (np.pi * antennas) ** (1 / 3)) + 2
    angle = np.arange(2 * most) * np.pi / most
    tilt = np.ones(1) if elevation_spread is None else np.cos(angle)

    def damping(spread: float, count: int) -> np.ndarray:
        harmonic = np.arange(count if spread * count < DEVIATIONS else DEVIATIONS // spread + 2)
        return np.where(harmonic, 2, 1)[:count] * np.exp(-0.5 * (harmonic[:count] * spread) ** 2)

    kept = np.outer(damping(spread, most), damping(elevation_spread or 0, min(len(tilt), most)))
    integrands = (np.exp(1j * np.pi * d * np.outer(np.sin(angle), tilt)) for d in range(antennas))
    series = [np.fft.fft2(x, norm="forward").real[: len(kept), : kept.shape[1]] for x in integrands]
    return np.array(series) * kept
