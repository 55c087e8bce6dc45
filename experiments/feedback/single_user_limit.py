"""The most that 12 bits can give while each station serves one user at full power.

No codebook of 2^B beams beats 2^B spherical caps that tile the sphere without overlap. Here every
user has such a codebook, spends all its bits on it, and the station learns every SINR for free.
"""

import jax
import numpy as np

import cranjax as cj

BITS, DRAWS = 12, 10_000
scenario = cj.scenario("nine-cell")
rng, tx = np.random.default_rng(0), scenario.antennas

channels = cj.sample_channels(jax.random.key(0), scenario.replace(antennas=1), DRAWS)
gain = scenario.snr * np.float64(channels.gain)
own = np.einsum("scuc->scu", gain)
others = gain * (1 - np.eye(scenario.cells))[:, None]
sin2 = (rng.random(own.shape) / 2**BITS) ** (1 / (tx - 1))
signal = own * rng.gamma(tx, size=own.shape) * (1 - sin2)
# Other stations' beams are independent of this user's links, so their gains are exponential.
rates = np.log2(1 + signal / (1 + (others * rng.exponential(size=gain.shape)).sum(-1)))
best = (signal / (1 + others.sum(-1))).argmax(-1, keepdims=True)
sums = np.take_along_axis(rates, best, -1).mean((1, 2))
print(f"{sums.mean():.2f} ± {1.96 * sums.std() / DRAWS**0.5:.2f} bit/s/Hz per cell")
