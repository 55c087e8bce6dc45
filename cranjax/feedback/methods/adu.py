"""`adu`: augmented deep unfolding. A decoder learns what to feed four iterations of WMMSE."""

from jaxtyping import Array, Bool, Complex

from cranjax.core.options import option
from cranjax.feedback.methods.autoencoder import Autoencoder, Signs
from cranjax.feedback.methods.learned import NeuralScheme, NeuralTraining
from cranjax.feedback.wmmse import wmmse

ITERATIONS = 4


class UnfoldedWmmse(Autoencoder):
    def beamform(
        self, signs: Signs, heard: Bool[Array, "*batch user"], training: bool = False
    ) -> Complex[Array, "*batch user tx rx"]:
        return wmmse(self.channels(signs, heard, training), iterations=ITERATIONS)


class Adu(NeuralScheme):
    network, look, reads = UnfoldedWmmse, ("#D55E00", "o", "-"), ("adu", "adu-vib")


class VibTraining(NeuralTraining):
    vib_weight: float = option(0.002, "adu-vib: gamma, per bit of each user's KL", low=0, high=10)


class AduVib(Adu):
    Training, look = VibTraining, ("#44AA99", "2", "-.")
