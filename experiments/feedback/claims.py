"""Tests the paper's claims: `adu` beats its three baselines, and the bottleneck helps it.

Every method starts from random weights, as in the paper, and sees the same draws for the same
number of steps, from each of three seeds. The full size is the paper's networks and effort.
With `directional` as a third argument, it takes one seed, more steps, and a spread of 5 degrees.
"""

import sys

import numpy as np
from common import FULL, PAPER_METHODS, trained

import cranjax as cj

SEEDS = (1, 2, 3)
EFFORT = {"architecture": "paper"} if FULL else {"steps": 2000, "warm_start": False}
FADING = {}
if "directional" in sys.argv[3:]:
    SEEDS, FADING = (1,), {"angular_spread_deg": 5, "polarisations": 2}
    EFFORT |= {} if FULL else {"steps": 15_000, "validate_every": 2500}
CLAIMS = [("adu", other) for other in ("rvq-wmmse", "data-driven", "gcn-wmmse")]
CLAIMS.append(("adu-vib", "adu"))

runs = []
for seed in SEEDS:
    methods = [trained(method, seed=seed, **EFFORT, **FADING) for method in PAPER_METHODS]
    runs.append(cj.evaluate("nine-cell", ["rvq-wmmse", "adaptive", *methods], draws=1000, **FADING))

for method in runs[0].methods:
    sums = ", ".join(f"{run.methods[method]['mean_rate']:.2f}" for run in runs)
    tail = np.mean([run.methods[method]["rate_p5"] for run in runs])
    print(f"{method:12} sum rate by seed {sums}; 5th percentile {tail:.3f}")
for better, worse in CLAIMS:
    print(f"{better} - {worse}:", ", ".join(str(run.difference(better, worse)) for run in runs))
