"""Figure 9: uplink rate against quantiser bits."""

from common import quantised

quantised("uplink")
