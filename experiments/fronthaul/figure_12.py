"""Figure 12: downlink rate against rounds of signalling."""

from common import convergence

convergence("downlink")
