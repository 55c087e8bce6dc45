"""Figure 11: the distribution of downlink rates at M = 32."""

from common import distribution

distribution("m32-downlink")
