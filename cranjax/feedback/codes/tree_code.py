"""A code for isotropic directions that is nearly as good as RVQ, at any number of bits.

It may be told to describe the first few antennas alone, and so describe them finely.
"""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Complex, Float, Int

from cranjax.feedback.codes.bits import pack, unpack
from cranjax.feedback.codes.tree_search import codebooks, codeword, search
from cranjax.numerics.linalg import normalise

_ONE_STAGE_BITS = 10
_STAGE_BITS = 8
_SURVIVORS = 16
# Steps shrink a little more slowly than the ideal error, so that later stages can mend bad luck.
_SHRINKAGE = 0.8


def typical_error(bits: Any, antennas: Int[Array, "*batch"] | int) -> Array:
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

    def _profiles(self, antennas: Int[Array, ""] | int) -> Float[Array, "stage tx"]:
        errors = typical_error(_SHRINKAGE * np.cumsum([0, *self._widths]), antennas)
        steps = jnp.sqrt((errors[:-1] - errors[1:]) / antennas)
        return jnp.where(jnp.arange(self.size)[None] < antennas, steps[:, None], 0)

    def encode(
        self, x: Complex[Array, " tx"], antennas: Int[Array, ""] | int
    ) -> Bool[Array, " bit"]:
        """The bits of a codeword close in angle to the first `antennas` entries of x."""
        x = normalise(jnp.where(jnp.arange(self.size) < antennas, x, 0))
        tree = x, self._profiles(antennas).astype(x.real.dtype), 2 ** jnp.array(self._widths)
        books = codebooks(self._widths, self.size)
        trees = *(part[None] for part in tree), jnp.ones(1, x.real.dtype)
        found = search(books, *trees, survivors=_SURVIVORS)
        return pack(found.words[0], self._widths)

    def decode(
        self, bits: Bool[Array, " bit"], antennas: Int[Array, ""] | int
    ) -> Complex[Array, " tx"]:
        """The unit codeword that these bits name. It is zero beyond the first `antennas`."""
        books, words = codebooks(self._widths, self.size), unpack(bits, self._widths)
        return normalise(codeword(books, self._profiles(antennas), words))
