"""`adaptive` beside 5G's codebooks on directional channels: rate and direction error against B."""

import numpy as np
from common import DRAWS, FULL, OUT

import cranjax as cj

MATCHING = {5: 29, 10: 36}  # by spread: the B that is set against Type II's 58

for spread, bits in list(MATCHING.items())[: None if FULL else 1]:
    sizes = sorted({bits, 12, *((20, 44, 58) if FULL else ())})
    methods = {f"adaptive B={b}": f"adaptive:feedback_bits={b}" for b in sizes}
    methods |= {f"type2 L={n}": f"type2:beams={n}:phases=8psk" for n in (4, 2)[: 1 + FULL]}
    fading = {"angular_spread_deg": spread, "polarisations": 2}
    results = cj.evaluate("nine-cell", methods | {"type1": "type1"}, draws=DRAWS, **fading)
    cj.plot([results], OUT / f"{spread}-degrees", x="overhead_bits", overwrite=True)
    for label, figures in results.methods.items():
        error = 10 * np.log10(1 - figures["cos2"])
        print(spread, label, figures["overhead_bits"], results.mean(label), f"{error:.1f} dB")
    print("lead:", results.difference(f"adaptive B={bits}", "type2 L=4"), flush=True)
