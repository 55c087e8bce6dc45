"""Figure 6: uplink rate against rounds of signalling."""

from common import convergence

convergence("uplink")
