"""Figure 4: the distribution of uplink rates at M = 8."""

from common import distribution

distribution("m8-uplink")
