"""The Type I and Type II codebooks of 3GPP TS 38.214, 5.2.2.2: rank 1, wideband, N2 = 1, O1 = 4.

The ports are N1 elements of one polarisation and then N1 of the other. Beam l is
v_l[n] = exp(j 2 pi l n / (4 N1)). A codeword is a unit precoder w, chosen for the largest |h w|.
"""

import dataclasses
import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Int

from cranjax.numerics.linalg import abs2, matmul, normalise

PORTS = (4, 8, 12, 16, 24, 32)
OVERSAMPLING = 4
AMPLITUDES = np.sqrt([0, *2.0 ** np.arange(-6, 1)], dtype=np.float32)
TRIED_SETS = 6  # of beams, among those that hold the most energy
# The strongest coefficient is 1 whatever its own error, so the others are rounded against several.
SCALES, TURNS = np.array([0.72, 0.85, 1, 1.18], "f"), (np.arange(6, dtype=np.float32) - 2.5) / 6

Fields = Int[Array, " field"]


def _beams(elements: int) -> Complex[Array, "beam element"]:
    turns = np.outer(np.arange(OVERSAMPLING * elements), np.arange(elements))
    return jnp.asarray(np.exp(2j * np.pi * turns / (OVERSAMPLING * elements)), jnp.complex64)


def _width(choices: int) -> int:
    return math.ceil(math.log2(choices))


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class TypeOne:
    """w = [v_l; j^n v_l], in codebook mode 1. Its fields are l (i_1,1) and n (i_2)."""

    elements: int

    @property
    def widths(self) -> list[int]:
        return [_width(OVERSAMPLING * self.elements), 2]

    def search(self, h: Complex[Array, " tx"]) -> Fields:
        first, second = matmul(h.reshape(2, -1), _beams(self.elements).T)
        gains = abs2(first[:, None] + second[:, None] * _psk(jnp.arange(4), 4)[None])
        return jnp.stack(jnp.divmod(gains.argmax().astype(jnp.int32), 4))

    def precoder(self, fields: Fields) -> Complex[Array, " tx"]:
        beam = _beams(self.elements)[fields[0]]
        return normalise(jnp.append(beam, _psk(fields[1], 4) * beam))


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class TypeTwo:
    """Both polarisations combine L beams v_(4 n + q), as in Release 15 with wideband amplitudes.

    Its fields are q (i_1,1), the set of n (i_1,2), which of the 2 L coefficients is 1 (i_1,3), the
    others' amplitudes (i_1,4), and their phases (i_2,1).
    """

    elements: int
    beams: int
    phases: int

    @property
    def widths(self) -> list[int]:
        others = 2 * self.beams - 1
        sets, strongest = _width(len(self.sets)), _width(2 * self.beams)
        return [2, sets, strongest, *[3] * others, *[_width(self.phases)] * others]

    @functools.cached_property
    def sets(self) -> np.ndarray:
        """In the standard's order: i_1,2 is the sum over i of C(N1 - 1 - n_i, L - i)."""
        return np.array([*itertools.combinations(range(self.elements), self.beams)][::-1], np.int32)

    def search(self, h: Complex[Array, " tx"]) -> Fields:
        along = matmul(h.reshape(2, -1), _beams(self.elements).T).conj()
        along = along.reshape(2, self.elements, OVERSAMPLING)
        held = abs2(along).sum(0)[self.sets].sum(1).ravel()
        chosen, q = jnp.divmod(jax.lax.top_k(held, min(TRIED_SETS, len(held)))[1], OVERSAMPLING)
        ideal = along[:, jnp.asarray(self.sets)[chosen], q[:, None]].swapaxes(0, 1)
        gain, fields = jax.vmap(self._rounded)(ideal.reshape(len(q), -1))
        return jnp.column_stack([q, chosen, fields])[gain.argmax()].astype(jnp.int32)

    def precoder(self, fields: Fields) -> Complex[Array, " tx"]:
        (q, chosen, strongest), (amplitudes, phases) = fields[:3], fields[3:].reshape(2, -1)
        coefficients = jnp.insert(self._values(amplitudes, phases), strongest, 1)
        beams = _beams(self.elements)[OVERSAMPLING * jnp.asarray(self.sets)[chosen] + q]
        return normalise(matmul(coefficients.reshape(2, -1), beams).ravel())

    def _rounded(self, ideal: Complex[Array, " coefficient"]) -> tuple[Array, Array]:
        """The best gain with these beams, and the fields from i_1,3 on that give it."""
        strongest, place = abs2(ideal).argmax(), jnp.arange(len(ideal) - 1)
        others = ideal[place + (place >= strongest)] / (ideal[strongest] + 1e-20)
        turn = jnp.angle(others)[None] * (self.phases / 2 / np.pi) + TURNS[:, None]
        phases = jnp.round(turn)
        wanted = abs(others)[None] * jnp.cos((turn - phases) * (2 * np.pi / self.phases))
        middles = (AMPLITUDES[1:] + AMPLITUDES[:-1])[:, None, None, None] / 2
        amplitudes = ((SCALES[:, None, None] * wanted[None])[None] > middles).sum(0)
        phases = jnp.broadcast_to(phases.astype(amplitudes.dtype) % self.phases, amplitudes.shape)
        values = self._values(amplitudes, phases)
        gains = abs2(1 + (values.conj() * others[None, None]).sum(-1)) / (1 + abs2(values).sum(-1))
        best = jnp.concatenate([amplitudes, phases], -1).reshape(gains.size, -1)[gains.argmax()]
        return abs2(ideal[strongest]) * gains.max(), jnp.append(strongest, best)

    def _values(self, amplitudes: Array, phases: Array) -> Array:
        return jnp.asarray(AMPLITUDES)[amplitudes] * _psk(phases, self.phases)


def _psk(index: Array, points: int) -> Array:
    return jnp.asarray(np.exp(2j * np.pi * np.arange(points) / points), jnp.complex64)[index]
