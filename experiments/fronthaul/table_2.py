"""Table II: time per draw. `gd` and `meta-gru` take one round, which holds one gradient."""

from common import REAL, finish

import cranjax as cj

finish([cj.evaluate("m32-uplink", "evd,local-dnn,gd,meta-gru", rounds=1, **REAL)])
