"""Every method on the paper's network at M = 32, on both links."""

from common import OUT, REAL, report

import cranjax as cj
from cranjax.fronthaul import METHODS

methods = [
    *(name for name in METHODS if name not in ("guided", "lp-mmse-lsfd")),
    "own-gains=local-dnn:network_gains=false",
]
methods += ["own-gains-gru=meta-gru:network_gains=false", "longer=sketch:central_steps=50"]
for link in ("uplink", "downlink"):
    results = cj.evaluate(f"m32-{link}", methods, **REAL)
    cj.save(results, OUT / link, overwrite=True)
    report(results)
    print("meta-gru by round:", *(results.mean("meta-gru", t) for t in range(5)), sep="  ")
