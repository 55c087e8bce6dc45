"""The cell-free textbook uplink: the distribution of users' rates, and rate against load."""

from common import OUT, SIZE, report

import cranjax as cj

DROPS, LOAD_DROPS = {"quick": (4, 4), "full": (200, 16)}[SIZE]
references = cj.evaluate("cell-free-uplink", "uncompressed,lp-mmse-lsfd", draws=DROPS)
report(references)

methods = {name: name for name in references.methods}
methods |= {f"{m} K={k}": f"{m}:dims={k}" for m in ("sketch", "evd") for k in (2, 1)}
results = cj.evaluate("cell-free-uplink", methods, draws=max(DROPS // 4, 4))
cj.save(results, OUT / "distribution", overwrite=True)
report(results)

# A block has only 200 symbols, so reports of F are much of the load.
reports = "signalling_bits=4:last_report_bits=6"
methods = {"lp-mmse-lsfd": "lp-mmse-lsfd", "uncompressed": f"uncompressed:{reports}"}
methods |= {f"{m} K={k}": f"{m}:dims={k}:{reports}" for m in ("sketch", "evd") for k in (2, 1)}
runs = cj.sweep(
    "cell-free-uplink",
    methods,
    over="bits",
    values=[3, 6] if SIZE == "quick" else [2, 3, 4, 6, 8],
    quantiser="entropy",
    draws=LOAD_DROPS,
)
cj.plot(runs, OUT / "load", x="fronthaul_bit_per_s", overwrite=True)
for label in methods:
    points = (run.methods[label] for run in runs)
    print(
        label, *(f"{p['mean_rate']:.2f} at {p['fronthaul_bit_per_s'] / 1e9:.3f};" for p in points)
    )
