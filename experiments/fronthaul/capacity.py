"""Rate against fronthaul capacity on the OFDM uplink, for the planned design and its rivals."""

from common import OUT, SIZE

import cranjax as cj
from cranjax.reporting import notes

capacities = {"quick": [0.75], "full": [0.5, 0.75, 1, 1.5]}[SIZE]
results = cj.plan(
    "ofdm-uplink", capacities, quantiser="entropy", draws={"quick": 2, "full": 8}[SIZE]
)
cj.save(results, OUT, overwrite=True)
print(*notes.findings(results), sep="\n")
