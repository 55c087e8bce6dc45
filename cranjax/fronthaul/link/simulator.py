"""Sends Gaussian symbols through the real quantiser, overload included, and measures the result.

It shares only the beams and powers with the rate formulas, so it can check their noise models.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, PRNGKeyArray
from scipy import special

from cranjax.core.codec import components
from cranjax.core.source import gaussian
from cranjax.fronthaul.clusters import as_members
from cranjax.fronthaul.kernels.beams import FLOAT32_ENERGY, peak_energy
from cranjax.fronthaul.link.allocation import allocate
from cranjax.fronthaul.link.link import Link
from cranjax.fronthaul.link.load import Load
from cranjax.fronthaul.link.quantisers.bfp import BLOCK
from cranjax.fronthaul.scenario import Scenario
from cranjax.numerics.arguments import Given
from cranjax.numerics.linalg import abs2, adjoint, inverse_root, matmul
from cranjax.numerics.precision import precision


class Simulation(NamedTuple):
    sinr: Float[np.ndarray, "*batch user"]  # measured
    rates: Float[np.ndarray, "*batch user"]  # from the measured SINR
    predicted_rates: Float[np.ndarray, "*batch user"]  # from the noise model
    entropy: Float[np.ndarray, "*batch"]  # of the levels sent, in bits per real component
    bits: Float[np.ndarray, "*batch"]  # that the fronthaul carried per real component


def simulate(
    key: PRNGKeyArray,
    f: Inexact[Given, "*batch rrh dim user"],
    clusters: Given,
    scenario: Scenario,
    symbols: int = 24_000,
) -> Simulation:
    """Simulates each draw of `f` under the scenario's link, SNR, quantiser and power limits.

    `symbols` is rounded up to whole blocks. Without `scenario.bits`, entropy and bits are NaN.
    """
    scenario.refuse_idle()
    f, clusters = as_members(np.asarray(f) * np.float64(scenario.snr**0.5), clusters)
    batch, link, symbols = (
        f.shape[:-3],
        Link.of(scenario, f.shape[-1]),
        -(-symbols // BLOCK) * BLOCK,
    )
    clusters = np.broadcast_to(clusters, batch + clusters.shape[-2:])
    field = "complex" if np.iscomplexobj(f) else "real"
    most_bits, measured = scenario.bits and Load.of(scenario, field, 0).most_bits, []
    for own, draw in zip(jax.random.split(key, math.prod(batch)), np.ndindex(batch), strict=True):
        with precision(bool(peak_energy((abs(f[draw]) ** 2).sum(1)) > FLOAT32_ENERGY)):
            run = _one_draw(
                own, f[draw], clusters[draw], link, most_bits, scenario.bit_allocation, symbols
            )
        *figures, levels = jax.device_get(run)
        entropy = bits = np.nan
        if quantiser := link.quantiser:
            entropy = float(np.mean([_entropy(row) for row in levels]))
            bits = entropy if quantiser.entropy_coded else quantiser.bits + quantiser.extra_bits
        measured.append((*figures, entropy, bits))
    columns = (np.stack(column) for column in zip(*measured, strict=True))
    return Simulation(*(column.reshape((*batch, *column.shape[1:])) for column in columns))


@functools.partial(jax.jit, static_argnames=("scope", "symbols"))
def _one_draw(
    key: PRNGKeyArray,
    f: Array,
    clusters: Array,
    link: Link,
    most_bits: Array | None,
    scope: str,
    symbols: int,
) -> tuple:
    quantiser, (symbol_key, noise_key) = link.quantiser, jax.random.split(key)
    bits, distortion = jnp.full(f.shape[:2], quantiser.bits if quantiser else 0), None
    if scope != "equal" and most_bits is not None:
        bits, distortion = allocate(f, clusters, link, scope, most_bits)
    beams, bits = link.transceiver(f, clusters, distortion), bits.reshape(-1, 1)
    stacked, sent = beams.known, gaussian(symbol_key, (f.shape[-1], symbols), f.dtype)

    def fronthaul(signal: Array, power: Array) -> tuple[Array, Array | None]:
        if quantiser is None:
            return signal, None
        parts = jnp.stack([signal.real, signal.imag][: components(signal)], -1)
        variance = power[:, None] / components(signal)
        unit = parts.reshape(len(signal), -1) * inverse_root(variance)
        values, levels = quantiser.quantise(unit, quantiser.table(unit.dtype)[0][bits - 1], bits)
        parts = (values * jnp.sqrt(variance)).reshape(parts.shape)
        return parts[..., 0] + 1j * parts[..., 1] if parts.shape[-1] == 2 else parts[..., 0], levels

    if link.direction == "uplink":
        heard = matmul(stacked, sent) + gaussian(noise_key, (len(stacked), symbols), f.dtype)
        carried, levels = fronthaul(heard, abs2(stacked).sum(1) + 1)
        received = matmul(beams.weights, carried)
    else:
        precoded = matmul(adjoint(beams.weights) * jnp.sqrt(beams.powers)[None], sent)
        carried, levels = fronthaul(precoded, beams.signal_powers())
        received = matmul(adjoint(stacked), carried) + gaussian(noise_key, sent.shape, f.dtype)

    gain = (received * sent.conj()).sum(1) / abs2(sent).sum(1)
    sinr = abs2(gain) * inverse_root(abs2(received - gain[:, None] * sent).mean(1)) ** 2
    return sinr, link.efficiency(sinr), link.rates_of(beams), levels


def _entropy(levels: np.ndarray) -> float:
    counts = np.unique(levels, return_counts=True)[1]
    return special.entr(counts / len(levels)).sum() / np.log(2)
