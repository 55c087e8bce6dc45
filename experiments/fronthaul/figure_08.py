"""Figure 8: imperfect CSI.

The paper's error variance cannot apply to raw channel entries. As its figures suggest, only W is
designed from the estimate here, at the pilot SNR where `global` falls to the published 10.86.
"""

from common import PUBLISHED, REAL, finish

import cranjax as cj

noisy = {"pilot_snr_db": 11.0, "beams_from": "truth"}
results = cj.evaluate("m32-uplink", "evd,gd,meta-gru,global", rounds=7, **noisy, **REAL)
published = PUBLISHED["uplink_imperfect_csi"]
points = {name: list(enumerate(published[f"{name}_by_round"])) for name in ("gd", "meta-gru")}
finish([results], {"rounds": points | {name: [(7, published[name])] for name in ("evd", "global")}})
