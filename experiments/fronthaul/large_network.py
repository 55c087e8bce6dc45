"""Ten times the paper's network: 190 radio heads and 380 users, with clusters of 17."""

from common import SIZE, report

import cranjax as cj

methods = "single-cell,evd,local-mmse,local-dnn,adam,meta-gru,sketch,subspace,global"
report(cj.evaluate("b190-uplink", methods, field="real", draws={"quick": 2, "full": 6}[SIZE]))
