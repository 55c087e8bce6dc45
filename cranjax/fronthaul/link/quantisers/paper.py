"""The published curves' quantiser, for reproductions. Its noise, (29), leaves out clipping."""

from cranjax.fronthaul.link.quantisers import Quantiser

GAMMA = 3.0


class Paper(Quantiser):
    in_precoders = False
    overload = GAMMA

    @staticmethod
    def design(bits: int) -> tuple[float, float]:
        return 2 * GAMMA / 2**bits, GAMMA**2 / (3 * 4**bits)
