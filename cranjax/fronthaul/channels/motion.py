"""Fading over bands and slots: an exponential delay profile, and Jakes's Doppler spectrum.

Each link has `PATHS` Gaussian paths from evenly spaced directions, with a random offset. So its
correlation over time is exactly J0(2 pi f_D dt), and a slot can be made without the earlier ones.
The first block of a drop is the narrowband draw of the same key.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Inexact, PRNGKeyArray
from scipy import constants

from cranjax.core.programs import program
from cranjax.core.source import Keys, uniform
from cranjax.fronthaul.channels.fading import scattered, with_direct_path
from cranjax.fronthaul.channels.propagation import links
from cranjax.fronthaul.scenario import PATHS, GridScenario, Propagation
from cranjax.numerics.linalg import matmul


class Paths(NamedTuple):
    gain: Float[Array, "*drop rrh user"]
    angles: Float[Array, "*drop 2 rrh user"]
    modes: Complex[Array, "*drop path band rrh antenna user"]  # the DFT of the paths' amplitudes
    shifts: Float[Array, "*drop path rrh user"]  # in radians per slot
    direct: Float[Array, "*drop 2 rrh user"]  # the direct path's phase, and its shift


def paths(keys: Keys, scenario: GridScenario) -> Paths:
    doppler_hz = scenario.speed_kmh * constants.kmh * scenario.carrier_ghz * 1e9 / constants.c
    apart_hz = 12e3 * scenario.subcarrier_khz * np.subtract.outer(*[np.arange(scenario.bands)] * 2)
    values, vectors = np.linalg.eigh(1 / (1 + 2e-9j * np.pi * scenario.delay_spread_ns * apart_hz))
    root = np.linalg.qr((vectors * np.sqrt(values.clip(0))).conj().T)[1].conj().T
    shift = 2 * np.pi * doppler_hz * scenario.slot_seconds
    return _paths(keys, np.complex64(root / root[0, 0]), shift, scenario.part(Propagation))


@program("scenario")
def _paths(keys: Keys, root: Array, shift: Array, scenario: Propagation) -> Paths:
    """`root` is the lower triangular root of the bands' correlation."""

    def one(key: PRNGKeyArray) -> Paths:
        gain, angles, key = links(key, scenario)
        first, phase_key = jax.random.split(key)
        keys = jax.random.split(jax.random.fold_in(key, 2), PATHS * len(root) + 1)
        white = jax.vmap(lambda key: scattered(key, angles, scenario))(keys.at[0].set(first)[:-1])
        modes = matmul(root[None], white.reshape(PATHS, len(root), -1))
        offset, heading = uniform(keys[-1], (2, 1, *gain.shape))
        shifts = shift * jnp.cos(jnp.pi * (jnp.arange(PATHS)[:, None, None] + offset) / PATHS)
        direct = 2 * jnp.pi * uniform(phase_key, gain.shape), shift * jnp.cos(jnp.pi * heading[0])
        modes = modes.reshape(PATHS, len(root), *white.shape[1:])
        return Paths(gain, angles, modes, shifts, jnp.stack(direct))

    return jax.vmap(one)(keys)


@program("scenario")
def at_slot(
    drops: Paths, slot: Array | int, scenario: Propagation
) -> Inexact[Array, "drop band rrh antenna user"]:
    def one(drop: Paths) -> Array:
        weights = jnp.fft.ifft(jnp.exp(1j * slot * drop.shifts), axis=0)
        bands = sum(drop.modes[p] * weights[p, None, :, None] for p in range(PATHS))
        phase = drop.direct[0] + slot * drop.direct[1]
        fading = jax.vmap(lambda band: with_direct_path(band, phase, drop.angles, scenario))(bands)
        return jnp.sqrt(drop.gain)[None, :, None] * fading

    return jax.vmap(one)(drops)
