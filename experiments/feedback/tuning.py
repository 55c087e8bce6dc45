"""Rates on either side of each baseline's default settings, on draws that no result uses."""

from common import DRAWS

import cranjax as cj

TRIALS = {
    "best-user": {"level_bits": (2, 3, 4, 5)},
    "zero-forcing": {"level_bits": (2, 3, 4, 5), "described_antennas": (4, 6, 8)},
    "rvq-wmmse": {"iterations": (4, 100), "assumed_noise_db": (0,)},
}

methods = {name: name for name in TRIALS}
for name, settings in TRIALS.items():
    for setting, values in settings.items():
        methods |= {f"{name} {setting} {value}": f"{name}:{setting}={value}" for value in values}
for bits in (12, 24, 48):
    results = cj.evaluate("nine-cell", methods, feedback_bits=bits, draws=DRAWS, seed=1_000_000)
    for label, figures in results.methods.items():
        change = results.difference(label, figures["method"])
        print(f"B = {bits}  {label:36} {figures['mean_rate']:6.2f}  against the default {change}")
