"""`guided` against `local-dnn` and the best held method within its 100 entries, in many conditions.

Further arguments name files from Sionna to try as well, with one sample for each slot and band.
"""

import sys

from common import SIZE

import cranjax as cj

SCHEDULES = {
    "global": [(12, 3), (3, 12), (2, 24)],
    "subspace": [(1, 24), (3, 8), (12, 2)],
    "sketch": [(2, 8)],
}
HELD = {
    f"{name} {b}x{t}": f"{name}:bands_per_design={b}:slots_per_design={t}"
    + ":central_steps=50" * (name == "sketch")
    for name in SCHEDULES
    for b, t in SCHEDULES[name]
}
MOTION = [(0, 10), (0, 1000), (3, 10), (3, 100), (8, 10), (20, 300), (120, 1000)]
CASES = [{"speed_kmh": speed, "delay_spread_ns": spread} for speed, spread in MOTION]
for condition in ({"pilot_snr_db": 16}, {"bits": 8, "signalling_bits": 6}):
    CASES += [condition | CASES[number] for number in (0, 2, 5)]
CASES += [
    {"channels": file, "layout": "draw rrh antenna user 1 slot band"} for file in sys.argv[3:]
]

for link in ("uplink", "downlink"):
    for case in CASES if SIZE == "full" else CASES[3:4]:
        methods = {"guided": "guided", "local-dnn": "local-dnn"} | HELD
        run = cj.evaluate(f"ofdm-{link}", methods, draws=1, **case)
        rate = {label: run.mean(label).mean for label in methods}
        best = max(HELD, key=rate.get)
        leads = (
            f"{rate['guided'] - rate[label]:+.3f} on {label};" for label in ("local-dnn", best)
        )
        print(link, case, f"{rate['guided']:.2f}", *leads, flush=True)
