"""Figure 5: the distribution of uplink rates at M = 32."""

from common import distribution

distribution("m32-uplink")
