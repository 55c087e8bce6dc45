"""Figure 10: the distribution of downlink rates at M = 8."""

from common import distribution

distribution("m8-downlink")
