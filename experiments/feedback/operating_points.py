"""`adaptive`'s lead over the best other method that sends as many real bits, in many networks."""

from common import FULL

import cranjax as cj

SPREADS = [{"angular_spread_deg": spread} for spread in (2, 10, 30, None)]
POINTS = [spread | {"feedback_bits": bits} for bits in (12, 24, 48) for spread in SPREADS]
for changes in (
    {"power_dbm": -5},
    {"power_dbm": 55},
    {"users_per_cell": 2},
    {"users_per_cell": 16},
):
    POINTS += [spread | changes for spread in SPREADS]
POINTS += [spread | {"feedback_bits": bits} for bits in (8, 128) for spread in SPREADS[::3]]

for point in POINTS[:: 1 if FULL else 8]:
    bits = point.get("feedback_bits", 24)
    rivals = {"zero-forcing": "zero-forcing"}
    if bits >= 24:
        described = {24: 4, 48: 7, 128: 12}[bits]
        rivals["on fewer antennas"] = f"zero-forcing:described_antennas={described}"
    if bits >= 11:
        rivals |= {name: name for name in ["type1" if bits < 28 else "type2"]}
    if bits in (12, 24, 48) and point["angular_spread_deg"] is None:
        rivals |= {name: name for name in ("adu", "gcn-wmmse")}
    draws = 256 // max(point.get("users_per_cell", 4) // 4, 1)
    methods = {"adaptive": "adaptive"} | rivals
    results = cj.evaluate("nine-cell", methods, draws=draws, polarisations=2, **point)
    best = max(rivals, key=lambda label: results.mean(label).mean)
    lead = results.difference("adaptive", best)
    print(point, f"{results.mean('adaptive').mean:.2f}, {lead} on {best}", flush=True)
