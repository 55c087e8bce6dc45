"""Table II: time per draw. `gd` and `meta-gru` take one round, which holds one gradient."""

from common import REAL, finish

import cranjax as cj

results = cj.evaluate("m32-uplink", "evd,local-dnn,gd,meta-gru", rounds=1, **REAL)
finish([results])
for label, figures in results.methods.items():
    edge, centre = (
        1e3 * figures[f"{side}_seconds"] / REAL["draws"] for side in ("edge", "central")
    )
    print(f"{label:10} radio heads {edge:.2f} ms, central processor {centre:.2f} ms")
