"""Codewords that are sums of one random vector from each of a few small codebooks.

Each stage's vectors are shorter than the last's, as the error left to correct shrinks. The search
keeps the best few partial sums at every stage, so its work grows with B and not 2^B. The codebooks
come from a fixed seed: both ends know them, and there is nothing to train or store.

A stage's `profile` weighs the entries of its vectors, which all then take the profile's length.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Int

from cranjax.numerics.arguments import Given
from cranjax.numerics.linalg import abs2, energy, inverse_root, matmul

Books = Complex[Given, "stage word n"]


class Found(NamedTuple):
    tree: Int[Array, " survivor"]
    words: Int[Array, "survivor stage"]
    cos2: Float[Array, " survivor"]


@functools.cache
def codebooks(widths: tuple[int, ...], size: int) -> np.ndarray:
    """For stages of so many bits. The shorter ones repeat their words."""
    # NumPy promises that RandomState, unlike Generator, gives the same numbers in every release.
    parts = (
        np.random.RandomState(n).standard_normal((2, 2**w, size)) for n, w in enumerate(widths)
    )
    return np.array([np.resize(a + 1j * b, (2 ** max(widths), size)) for a, b in parts], "F")


def codeword(
    books: Books, profiles: Float[Array, "stage n"], words: Int[Array, " stage"]
) -> Complex[Array, " n"]:
    return _vectors(jnp.asarray(books)[np.arange(len(books)), words], profiles).sum(0)


def search(
    books: Books,
    targets: Complex[Array, "tree n"],
    profiles: Float[Array, "tree stage n"],
    counts: Int[Array, "tree stage"],
    handicaps: Float[Array, " tree"],
    *,
    survivors: int,
) -> Found:
    """The codewords nearest in angle to unit `targets`, best first, over several trees at once.

    A tree uses the first `counts` words of each book, and its tan^2 is weighed by its handicap.
    """
    stages, words, _ = books.shape

    def grow(last: tuple, stage: tuple) -> tuple[tuple, None]:
        (tree, paths, _), sums, alive = last
        number, book, profile, count = stage
        x, profile = targets[tree], profile[tree]
        # The angle of every survivor plus every vector, without forming their sums.
        turned = jnp.concatenate([x * profile, 1j * x * profile, sums * profile])
        parts = (jnp.concatenate([z.real, z.imag], 1) for z in (turned, book))
        real, imaginary, overlap = jnp.split(matmul(next(parts), next(parts).T), 3)
        length, along = energy(profile), (sums * x.conj()).sum(1, keepdims=True)
        scale = jnp.sqrt(length / (matmul(profile**2, abs2(book).T) + 1e-30))
        gain = (along.real + scale * real) ** 2 + (along.imag + scale * imaginary) ** 2
        tan2 = jnp.maximum((energy(sums) + 2 * scale * overlap + length) / (gain + 1e-20) - 1, 0)
        allowed = alive[:, None] & (jnp.arange(words)[None] < count[tree, None])
        cost = jnp.where(allowed, tan2 * handicaps[tree, None], jnp.inf)
        merit, best = jax.lax.top_k(-cost.ravel().astype(jnp.float32), survivors)
        parent, word = jnp.divmod(best.astype(jnp.int32), words)
        cos2 = 1 / (1 - merit / handicaps[tree[parent]])
        found = Found(tree[parent], paths[parent].at[:, number].set(word), cos2.astype(jnp.float32))
        return (found, sums[parent] + _vectors(book[word], profile[parent]), cos2 > 0), None

    place = jnp.arange(survivors, dtype=jnp.int32)
    paths = jnp.zeros((survivors, stages), jnp.int32)
    found = Found(place % len(targets), paths, jnp.zeros(survivors, jnp.float32))
    start = found, jnp.zeros_like(targets[found.tree]), place < len(targets)
    each = np.arange(stages), books.astype(targets.dtype), profiles.swapaxes(0, 1), counts.T
    return jax.lax.scan(grow, start, each)[0][0]


def _vectors(words: Complex[Array, "each n"], profile: Float[Array, "each n"]) -> Array:
    weighed = words * profile
    return weighed * (jnp.sqrt(energy(profile)) * inverse_root(energy(weighed)))
