"""`adu`: augmented deep unfolding. A decoder learns what to feed four iterations of WMMSE."""

from jaxtyping import Array, Bool, Complex

from cranjax.feedback.learned.autoencoder import Autoencoder, Signs
from cranjax.feedback.wmmse import wmmse

ITERATIONS = 4


class Adu(Autoencoder):
    def beamform(
        self, signs: Signs, heard: Bool[Array, "*batch user"], training: bool = False
    ) -> Complex[Array, "*batch user tx rx"]:
        return wmmse(self.channels(signs, heard, training), iterations=ITERATIONS)
