"""`dft-beams`: each radio head forwards its K strongest beams of a fixed DFT grid."""

import jax
import jax.numpy as jnp
import numpy as np

from cranjax.core.method import Local
from cranjax.fronthaul.methods.local import Design, LocalDesign
from cranjax.numerics.linalg import abs2, matmul, normalise


class DftBeams(LocalDesign):
    look = "#DDCC77", "3", ":"

    @staticmethod
    def rows(local: Local, dims: int) -> Design:
        """In the real field, the beams are the DFT's cosines and sines."""
        beams = np.fft.fft(np.eye(len(local.h)))
        if not jnp.iscomplexobj(local.h):
            half = len(beams) // 2 + 1
            beams = np.concatenate([beams[:half].real, beams[half:].imag])
        rows = normalise(jnp.asarray(beams, local.h.dtype))
        return rows[jax.lax.top_k(abs2(matmul(rows, local.h)).sum(1), dims)[1]]
