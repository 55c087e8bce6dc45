"""Each method at its best K, for equal bits per real component of a sample."""

from common import DRAWS

import cranjax as cj

METHODS = {"evd": (2, 3, 4), "local-dnn": (2, 3), "conditional-klt": (3,), "sketch": (2, 3)}

for total in (12, 15, 18, 21, 24, 30):
    entries = {f"{m} K={k}": f"{m}:dims={k}:bits={total / k}" for m in METHODS for k in METHODS[m]}
    results = cj.evaluate(
        "m32-uplink", entries, quantiser="entropy", field="real", draws=DRAWS // 10
    )
    rate = {label: results.mean(label).mean for label in entries}
    best = (max((label for label in rate if label.startswith(m)), key=rate.get) for m in METHODS)
    print(f"K Q = {total}:", *(f"{label} {rate[label]:.2f};" for label in best), flush=True)
