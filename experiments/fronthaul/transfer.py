"""The shipped models on other networks, with no retraining.

A third argument names a file of channels in Sionna's layout to try as well. Its few draws cannot
spare any for validation, so there the baselines get the best step size on the file itself.
"""

import sys

import numpy as np
from common import DRAWS, report

import cranjax as cj

OURS, BASELINES = ["local-mmse", "local-dnn", "meta-gru", "sketch"], ["gd", "adam", "rmsprop"]
CASES = {
    "m8": {"field": "real", "draws": DRAWS // 4},
    "m32": {"field": "complex", "draws": DRAWS // 4},
}


def compare(results: cj.Results) -> None:
    rivals = [label for label, figures in results.methods.items() if figures["method"] in BASELINES]
    best = max(rivals, key=lambda label: results.mean(label).mean)
    report(results, [*OURS, best])
    print("local-dnn - local-mmse:", results.difference("local-dnn", "local-mmse"))
    print(f"meta-gru - {best}:", results.difference("meta-gru", best))


for link in ("uplink", "downlink"):
    for size, settings in CASES.items():
        compare(cj.evaluate(f"{size}-{link}", OURS + BASELINES, **settings))
    for file in sys.argv[3:]:
        steps = np.logspace(-4, 0, 33)
        grid = [
            f"{name}@{step:.2g}={name}:step_size={step}" for name in BASELINES for step in steps
        ]
        compare(cj.evaluate(f"m32-{link}", OURS + grid, channels=file, layout="sionna"))
