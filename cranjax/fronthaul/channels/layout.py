"""Networks that wrap around. Points are complex numbers, in units of the site distance."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, PRNGKeyArray

from cranjax.core.source import uniform
from cranjax.numerics.linalg import abs2

_SIXTH = np.exp(1j * np.pi / 3)


class Torus(NamedTuple):
    sites: Complex[np.ndarray, " cell"]
    periods: tuple[complex, complex]  # the two shortest translations that map it onto itself


SQUARE = Torus(np.zeros(0, complex), (1, 1j))  # in units of its side


@functools.cache
def torus(cells: int) -> Torus:
    """The roundest wrap-around network of `cells` hexagons: for 7, 19 or 37, the usual rings."""
    tilings = [
        (width, _shortest(width, shift + cells // width * _SIXTH))
        for width in range(1, cells + 1)
        if cells % width == 0
        for shift in range(width)
    ]
    width, periods = max(tilings, key=lambda tiling: round(abs(tiling[1][0]), 9))
    row, column = np.divmod(np.arange(cells), width)
    return Torus(column + row * _SIXTH, periods)


def _shortest(a: complex, b: complex) -> tuple[complex, complex]:
    """Lagrange's reduction of a lattice's basis."""
    while True:
        b -= round((b / a).real) * a
        if abs(b) >= abs(a) - 1e-9:
            return complex(a), complex(b)
        a, b = b, a


def wrapped(offset: Complex[Array, "*shape"], network: Torus) -> Complex[Array, "*shape"]:
    """The shortest of all the offsets that the wrap-around makes equivalent."""
    a, b = network.periods
    offset = offset - jnp.round((offset / a).imag / (b / a).imag) * b
    offset = offset - jnp.round((offset / a).real) * a
    images = jnp.stack([offset + i * a + j * b for i in (0, 1, -1) for j in (0, 1, -1)], -1)
    return jnp.take_along_axis(images, abs2(images).argmin(-1, keepdims=True), -1)[..., 0]


def in_hexagon(key: PRNGKeyArray, count: int) -> Complex[Array, " count"]:
    """Points uniform in the cell around the origin, which is three equal rhombi."""
    rhombus, u, v = uniform(key, (3, count))
    corner = jnp.exp(1j * (jnp.pi / 6 + 2 * jnp.pi / 3 * jnp.floor(3 * rhombus))) / 3**0.5
    return corner * (u + v * complex(_SIXTH**2))
