"""Figure 13: downlink rate against quantiser bits."""

from common import quantised

quantised("downlink")
