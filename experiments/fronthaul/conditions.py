"""The methods under quantisation, estimated channels, power limits and fairness."""

from common import DRAWS, report

import cranjax as cj

UPLINK = [
    {"bits": 7, "quantiser": "entropy"},
    {"bits": 7, "quantiser": "entropy", "bit_allocation": "rrhs"},
    {"pilot_snr_db": 20},
    {"power_control": 0.5},
]
DOWNLINK = [{"rrh_power_dbm": 30}]
BOTH = [{}, {"signalling_bits": 5.3}, {"objective": "proportional-fair"}, {"objective": "max-min"}]

for link, own in {"uplink": UPLINK, "downlink": DOWNLINK}.items():
    for changes in BOTH + own:
        methods = "evd,meta-gru,sketch" + (",global" if "bits" in changes else "")
        report(cj.evaluate(f"m32-{link}", methods, field="real", draws=DRAWS // 4, **changes))
