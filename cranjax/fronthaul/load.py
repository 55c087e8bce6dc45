"""What one radio head's fronthaul carries, and what rate is left when it is too small."""

from cranjax.fronthaul.quantisers import bits_per_component
from cranjax.settings.fronthaul import Scenario


def fronthaul_load(scenario: Scenario, signalling_bits: int, rate: float) -> dict[str, float]:
    """The load in bit/s, given the signalling per coherence block, and the net rate.

    Signalling takes its share of the capacity first. Symbols that the rest cannot carry are not
    sent, so the rate falls in proportion. Unquantised samples have no load to report.
    """
    if scenario.bits is None or signalling_bits == 0:  # or nothing uses the fronthaul
        return {}
    components = scenario.dims * (2 if scenario.field == "complex" else 1)
    data = (
        scenario.bandwidth_hz * components * bits_per_component(scenario.quantiser, scenario.bits)
    )
    signalling = signalling_bits * scenario.bandwidth_hz / scenario.coherence_symbols
    figures = {"fronthaul_bit_per_s": data + signalling, "signalling_bit_per_s": signalling}
    if scenario.fronthaul_gbps is not None:
        carried = (1e9 * scenario.fronthaul_gbps - signalling) / data
        figures["net_rate"] = rate * min(max(carried, 0), 1)
    return figures
