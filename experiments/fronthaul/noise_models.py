"""Each quantiser's noise model against symbols sent through the real quantiser."""

import itertools

import jax
from common import SIZE

import cranjax as cj

draws, symbols = {"quick": (2, 24_000), "full": (8, 96_000)}[SIZE]
print("link quantiser: measured bits, simulated rate and the model's error, at 6 to 10 bits")
for link in ("uplink", "downlink"):
    scenario = cj.scenario(f"m32-{link}", field="real")
    channels = cj.sample_channels(jax.random.key(0), scenario, draws)
    w = cj.evaluate(scenario, "sketch", channels=channels).designs["sketch"]
    f, clusters = cj.effective_channel(w, channels.h), cj.user_centric_clusters(channels.gain, 17)
    for quantiser, bits in itertools.product(("uniform", "entropy", "bfp", "paper"), range(6, 11)):
        quantised = scenario.replace(bits=bits, quantiser=quantiser)
        run = cj.simulate(jax.random.key(1), f, clusters, quantised, symbols)
        error = run.predicted_rates.mean() / run.rates.mean() - 1
        print(f"{link} {quantiser}: {run.bits.mean():.2f} {run.rates.mean():.2f} {error:+.1%}")
