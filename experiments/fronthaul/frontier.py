"""Rate against signalling for every method, beside the published points."""

from common import PUBLISHED, REAL, finish

import cranjax as cj

entries = {"evd": 76, "local-dnn": 76, "meta-gru": 684, "global": 1280}
published = {method: [(count, PUBLISHED["uplink"][method])] for method, count in entries.items()}
finish([cj.frontier("m32-uplink", **REAL)], {"signalling": published})
