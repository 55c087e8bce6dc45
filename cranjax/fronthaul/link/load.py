"""What one radio head's fronthaul carries, and what rate is left when it is too small.

Signalling takes its share of the capacity first. Symbols that the rest cannot carry are not sent.
"""

import math
from typing import NamedTuple

from cranjax.fronthaul.link import quantisers
from cranjax.fronthaul.scenario import MAX_BITS, Scenario


class Load(NamedTuple):
    samples: float  # in bit/s, as is the next
    signalling: float
    carried: float  # the fraction of the symbols
    most_bits: int  # over one radio head's dimensions, at which it still carries that fraction

    @classmethod
    def of(
        cls, scenario: Scenario, field: str, signalling_bits: float, dims: float | None = None
    ) -> "Load":
        """`dims` replaces K, for a method that forwards another number of samples."""
        assert scenario.bits is not None
        per_bit = scenario.sample_rate * (2 if field == "complex" else 1)
        extra = quantisers.named(scenario.quantiser, scenario.bits).extra_bits
        samples = per_bit * (dims or scenario.dims) * (scenario.bits + extra)
        signalling = signalling_bits * scenario.sample_rate / scenario.coherence_symbols
        capacity = math.inf if scenario.fronthaul_gbps is None else 1e9 * scenario.fronthaul_gbps
        spare = min(max(capacity - signalling - samples, 0) / per_bit, scenario.dims * MAX_BITS)
        carried = min(max((capacity - signalling) / samples, 0), 1)
        return cls(samples, signalling, carried, scenario.dims * int(scenario.bits) + int(spare))
