"""A code for directions that is nearly as good as RVQ, and can be searched at any number of bits.

A codeword is the sum of one random vector from each of a few small codebooks, each shorter than
the last as the error left to correct shrinks. The encoder keeps the best few partial sums at every
stage, so its work grows with B rather than 2^B. The codebooks come from a fixed seed: both ends
know them, and there is nothing to train or store.

The code may be told to describe the first few antennas alone, and so describe them finely.
"""

import dataclasses
import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, Int

from cranjax.core.mlp import to_real
from cranjax.feedback.codes.bits import pack, unpack
from cranjax.numerics.linalg import abs2, matmul, normalise

_ONE_STAGE_BITS = 10
_STAGE_BITS = 8
_SURVIVORS = 16
# Steps shrink a little more slowly than the ideal error, so that later stages can mend bad luck.
_SHRINKAGE = 0.8


@functools.cache
def _codebook(stage: int, bits: int, size: int) -> np.ndarray:
    # NumPy promises that RandomState, unlike Generator, gives the same numbers in every release.
    parts = np.random.RandomState(stage).standard_normal((2, 2**bits, size))
    return parts[0] + 1j * parts[1]


def typical_error(bits: float, antennas: Int[Array, "*batch"] | int) -> Float[Array, "*batch"]:
    """2^(-B / (n - 1)): roughly the sin^2 error of a good code for n antennas."""
    return 2.0 ** (-bits / jnp.maximum(antennas - 1.0, 0.5))


@dataclasses.dataclass(frozen=True)
class TreeCode:
    """A code of `bits` bits for directions among `size` antennas."""

    bits: int
    size: int

    @property
    def _widths(self) -> tuple[int, ...]:
        """The bits of each stage's index."""
        stages = 1 if self.bits <= _ONE_STAGE_BITS else -(-self.bits // _STAGE_BITS)
        return tuple((self.bits + stage) // stages for stage in reversed(range(stages)))

    def _stages(
        self, antennas: Int[Array, ""] | int, dtype: jnp.dtype
    ) -> Iterator[tuple[Complex[Array, "word tx"], Float[Array, " word"], Float[Array, ""]]]:
        """Each stage's vectors, and the scales that give them its step's length on `antennas`."""
        spent = 0
        for stage, width in enumerate(self._widths):
            before = typical_error(_SHRINKAGE * spent, antennas)
            spent += width
            step = jnp.sqrt(before - typical_error(_SHRINKAGE * spent, antennas))
            book = jnp.asarray(_codebook(stage, width, self.size), dtype)
            lengths = jnp.sqrt(jnp.cumsum(abs2(book.T), axis=0))
            yield book, step / lengths[antennas - 1], step

    def _leading(self, x: Array, antennas: Int[Array, ""] | int) -> Array:
        return jnp.where(jax.lax.broadcasted_iota(int, x.shape, x.ndim - 1) < antennas, x, 0)

    def encode(
        self, x: Complex[Array, " tx"], antennas: Int[Array, ""] | int
    ) -> Bool[Array, " bit"]:
        """The bits of a codeword close in angle to the first `antennas` entries of x."""
        x = normalise(self._leading(x, antennas), axis=-1)
        sums = jnp.zeros((1, self.size), x.dtype)
        paths = jnp.zeros((1, 0), jnp.int32)
        for stage, (book, scale, step) in enumerate(self._stages(antennas, x.dtype), start=1):
            # The angle of every survivor plus every vector, without forming their sums.
            along = matmul(sums, x.conj()[:, None]) + (matmul(x.conj()[None], book.T) * scale[None])
            overlap = matmul(to_real(sums), to_real(book).T) * scale[None]
            cos2 = abs2(along) / (abs2(sums).sum(-1, keepdims=True) + 2 * overlap + step**2)
            if stage == len(self._widths):
                best = jnp.argmax(cos2)[None]
            else:
                best = jax.lax.top_k(cos2.ravel(), _SURVIVORS)[1]
            parent, word = jnp.divmod(best.astype(jnp.int32), len(book))
            sums = sums[parent] + self._leading(book[word] * scale[word, None], antennas)
            paths = jnp.concatenate([paths[parent], word[:, None]], axis=-1)
        return pack(paths[0], self._widths)

    def decode(
        self, bits: Bool[Array, " bit"], antennas: Int[Array, ""] | int
    ) -> Complex[Array, " tx"]:
        """The unit codeword that these bits name. It is zero beyond the first `antennas`."""
        words = unpack(bits, self._widths)
        stages = self._stages(antennas, jnp.dtype(jnp.complex64))
        parts = [
            book[word] * scale[word] for word, (book, scale, _) in zip(words, stages, strict=True)
        ]
        return normalise(self._leading(jnp.stack(parts).sum(0), antennas), axis=-1)
