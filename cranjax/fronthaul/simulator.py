"""Sends Gaussian symbols through the real quantiser, overload included, and measures the result.

It shares only the beams and powers with the rate formulas, so it can check their noise models.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact, Int, PRNGKeyArray
from scipy import special

from cranjax.channels.source import gaussian
from cranjax.core.codec import components
from cranjax.fronthaul import quantisers
from cranjax.fronthaul.allocation import allocate, distortion_of
from cranjax.fronthaul.rates import plan, rates_of, signal_powers, spectral_efficiency
from cranjax.fronthaul.scoring import Rules
from cranjax.numerics.linalg import abs2, adjoint, inverse_root, matmul
from cranjax.settings.fronthaul import Scenario


class Simulation(NamedTuple):
    sinr: Float[np.ndarray, "*batch user"]  # measured
    rates: Float[np.ndarray, "*batch user"]  # from the measured SINR
    predicted_rates: Float[np.ndarray, "*batch user"]  # from the noise model
    entropy: Float[np.ndarray, "*batch"]  # of the levels sent, in bits per real component
    bits: Float[np.ndarray, "*batch"]  # that the fronthaul carried per real component


def simulate(
    key: PRNGKeyArray,
    f: Inexact[ArrayLike, "*batch rrh dim user"],
    clusters: Int[ArrayLike, "*batch user member"],
    scenario: Scenario,
    symbols: int = 24_000,
) -> Simulation:
    """Simulates each draw of `f` under the scenario's link, SNR, quantiser and power limits.

    `symbols` is rounded up to whole blocks. Without `scenario.bits`, entropy and bits are NaN.
    """
    batch, rules = np.shape(f)[:-3], Rules.of(scenario)
    scaled = (np.asarray(f) * scenario.snr**0.5).reshape(-1, *np.shape(f)[-3:])
    clusters = np.reshape(clusters, (-1, *np.shape(clusters)[-2:]))
    symbols = -(-symbols // quantisers.BFP_BLOCK) * quantisers.BFP_BLOCK
    measured = []
    for draw in zip(jax.random.split(key, len(scaled)), scaled, clusters, strict=True):
        *figures, levels = _one_draw(*draw, rules=rules, symbols=symbols)
        entropy = bits = np.nan
        if scenario.bits is not None:
            entropy = float(np.mean([_entropy(row) for row in np.asarray(levels)]))
            fixed = quantisers.bits_per_component(scenario.quantiser, scenario.bits)
            bits = entropy if scenario.quantiser == "entropy" else fixed
        measured.append((*figures, entropy, bits))
    columns = (np.stack(column) for column in zip(*measured, strict=True))
    return Simulation(*(column.reshape((*batch, *column.shape[1:])) for column in columns))


@functools.partial(jax.jit, static_argnames=("rules", "symbols"))
def _one_draw(key: PRNGKeyArray, f: Array, clusters: Array, rules: Rules, symbols: int) -> tuple:
    problem, (symbol_key, noise_key) = rules.problem, jax.random.split(key)
    bits, distortion = jnp.full(f.shape[:2], problem.bits or 0), None
    if rules.bit_allocation != "equal":
        bits = allocate(f, clusters, problem, rules.bit_allocation)
        distortion = distortion_of(bits, f, problem)
    beams = plan(f, clusters, problem, distortion)
    stacked = f.reshape(-1, f.shape[-1])
    sent = gaussian(symbol_key, (f.shape[-1], symbols), f.dtype)

    def fronthaul(signal: Array, power: Array) -> tuple[Array, Array | None]:
        if problem.bits is None:
            return signal, None
        parts = jnp.stack([signal.real, signal.imag][: components(signal)], -1)
        variance = power[:, None] / components(signal)
        unit = parts.reshape(len(signal), -1) * inverse_root(variance)
        values, levels = quantisers.quantise(unit, problem.quantiser, bits.reshape(-1, 1))
        parts = (values * jnp.sqrt(variance)).reshape(parts.shape)
        return parts[..., 0] + 1j * parts[..., 1] if parts.shape[-1] == 2 else parts[..., 0], levels

    if problem.link == "uplink":
        heard = matmul(stacked, sent) + gaussian(noise_key, (len(stacked), symbols), f.dtype)
        carried, levels = fronthaul(heard, abs2(stacked).sum(1) + 1)
        received = matmul(beams.weights, carried)
    else:
        precoded = matmul(adjoint(beams.weights) * jnp.sqrt(beams.powers), sent)
        carried, levels = fronthaul(precoded, signal_powers(beams))
        received = matmul(adjoint(stacked), carried) + gaussian(noise_key, sent.shape, f.dtype)

    gain = (received * sent.conj()).sum(1) / abs2(sent).sum(1)
    sinr = abs2(gain) * inverse_root(abs2(received - gain[:, None] * sent).mean(1)) ** 2
    predicted = rates_of(beams, f, problem, known=True)
    return sinr, spectral_efficiency(sinr, problem.gap), predicted, levels


def _entropy(levels: np.ndarray) -> float:
    counts = np.unique(levels, return_counts=True)[1]
    return special.entr(counts / len(levels)).sum() / np.log(2)
