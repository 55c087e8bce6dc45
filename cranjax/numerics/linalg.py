"""Small dense linear algebra that keeps its precision, and its gradients finite.

Every function takes any leading batch axes, and keeps real arrays real.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from cranjax.numerics.arguments import Given

# Up to this many rows, Gram-Schmidt as straight-line code beats a loop or a LAPACK call per matrix.
UNROLLED_ROWS = 6
TINY = 4  # up to which a matrix times a few columns is fastest as straight-line code
# From this size, XLA does real products of the parts faster than the complex product.
SPLIT_PRODUCT_SIZE = 16


def matmul(a: Inexact[Given, "... i j"], b: Inexact[Given, "... j k"]) -> Inexact[Array, "... i k"]:
    """The product at full precision: GPUs and TPUs round float32 factors by default."""
    (i, j), k = a.shape[-2:], b.shape[-1]
    if 0 < j <= TINY and min(i, k) <= TINY and a.ndim == b.ndim > 2:
        terms = (jnp.multiply(a[..., n, None], b[..., n, None, :]) for n in range(j))
        return functools.reduce(jnp.add, terms)
    if jnp.iscomplexobj(a) and jnp.iscomplexobj(b) and i > 1 and min(j, k) >= SPLIT_PRODUCT_SIZE:
        parts = jnp.concatenate([a.real, a.imag], -2)
        (rr, ir), (ri, ii) = (jnp.split(matmul(parts, x), 2, -2) for x in (b.real, b.imag))
        return jax.lax.complex(rr - ii, ir + ri)
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def row_times(
    rows: Inexact[Array, "*batch i"], matrices: Inexact[Array, "*batch i j"]
) -> Inexact[Array, "*batch j"]:
    """Each row times its own matrix."""
    return matmul(rows[..., None, :], matrices)[..., 0, :]


def adjoint(a: Inexact[Array, "*batch i j"]) -> Inexact[Array, "*batch j i"]:
    return a.conj().mT


def gram(a: Inexact[Array, "*batch m n"]) -> Inexact[Array, "*batch m m"]:
    """a a^H, from one real product where that is faster."""
    if not jnp.iscomplexobj(a) or min(a.shape[-2:]) < SPLIT_PRODUCT_SIZE:
        return matmul(a, adjoint(a))
    m, p = a.shape[-2], gram(jnp.concatenate([a.real, a.imag], -2))
    return jax.lax.complex(p[..., :m, :m] + p[..., m:, m:], p[..., m:, :m] - p[..., :m, m:])


def abs2(a: Inexact[Array, "*shape"]) -> Float[Array, "*shape"]:
    """|a|^2, with no square root to spoil the gradient at zero."""
    return a.real**2 + a.imag**2 if jnp.iscomplexobj(a) else a**2


def energy(a: Inexact[Array, "..."], axis: int | tuple[int, ...] = -1) -> Float[Array, "..."]:
    """The squared norm along `axis`, which is kept."""
    return abs2(a).sum(axis, keepdims=True)


def inverse_root(x: Float[Array, "*shape"], floor: float | Array = 0.0) -> Float[Array, "*shape"]:
    """1 / sqrt(x), and 0 with a zero gradient where x is at most `floor`."""
    return jnp.where(x > floor, jax.lax.rsqrt(jnp.where(x > floor, x, 1)), 0)


def rescale(a: Inexact[Array, "*shape"], axis: int | tuple[int, ...]) -> Inexact[Array, "*shape"]:
    """`a` over its largest entry, so that squares neither overflow nor vanish.

    For use before a function that ignores scale, since the divisor has no gradient.
    """
    parts = jnp.maximum(abs(a.real), abs(a.imag)) if jnp.iscomplexobj(a) else abs(a)
    peak = jax.lax.stop_gradient(parts.max(axis, keepdims=True))
    return a * (1 / jnp.where(peak > jnp.finfo(peak.dtype).tiny ** 0.75, peak, 1))


def normalise(
    a: Inexact[Array, "*shape"], axis: int | tuple[int, ...] = -1
) -> Inexact[Array, "*shape"]:
    """`a` with unit norm along `axis`. Zero stays zero."""
    a = rescale(a, axis)
    return a * inverse_root(energy(a, axis), 0.5)


def project_out(
    row: Inexact[Array, "*batch n"], basis: list[Inexact[Array, "*batch n"]], passes: int = 2
) -> Inexact[Array, "*batch n"]:
    """`row` less its part along some orthonormal rows. A second pass removes the rounding."""
    for _ in range(passes):
        row = row - sum((row * unit.conj()).sum(-1, keepdims=True) * unit for unit in basis)
    return row


def remove_span(
    a: Inexact[Array, "*batch k n"], basis: Inexact[Array, "*#batch r n"], passes: int = 2
) -> Inexact[Array, "*batch k n"]:
    """Each row of `a` less its part in the span of the orthonormal rows of `basis`."""
    if basis.shape[-2] <= UNROLLED_ROWS:
        return project_out(a, [basis[..., i, None, :] for i in range(basis.shape[-2])], passes)
    for _ in range(passes):
        a = a - matmul(matmul(a, adjoint(basis)), basis)
    return a


def orthonormal_rows(
    a: Inexact[Array, "*batch k n"], against: Inexact[Array, "*batch r n"] | None = None
) -> Inexact[Array, "*batch k n"]:
    """Gram-Schmidt on the rows of `a`, optionally continuing from the orthonormal rows `against`.

    A row that depends on the earlier ones is replaced by some unit row orthogonal to them, so the
    result is orthonormal and its gradient finite at any rank. NaN stays NaN.
    """
    basis = a[..., :0, :] if against is None else against
    done, count = basis.shape[-2], a.shape[-2]
    a = normalise(a)
    if count <= UNROLLED_ROWS:
        for i in range(count):
            basis = jnp.concatenate([basis, _next_row(a[..., i, None, :], basis)], -2)
        return basis[..., done:, :]

    def add_row(i: Array, basis: Array) -> Array:
        row = _next_row(jax.lax.dynamic_slice_in_dim(a, i, 1, -2), basis)
        return jax.lax.dynamic_update_slice_in_dim(basis, row, done + i, -2)

    padded = jnp.concatenate([basis, jnp.zeros_like(a)], -2)
    return jax.lax.fori_loop(0, count, add_row, padded)[..., done:, :]


def _unit(like: Array, place: Array | int) -> Array:
    return jax.lax.broadcasted_iota(jnp.int32, like.shape, like.ndim - 1) == place


def _next_row(row: Array, basis: Array) -> Array:
    if basis.shape[-2] == 0:
        return jnp.where(energy(row) < 0.5, _unit(row, 0), row)
    rest = remove_span(row, basis, passes=1)
    least_covered = jnp.argmin(energy(basis, -2), -1, keepdims=True)
    spare = _unit(row, least_covered)
    dependent = energy(rest) < (32 * jnp.finfo(row.dtype).eps) ** 2
    rest = remove_span(jnp.where(dependent, spare, rest), basis, passes=1)
    return rest * jax.lax.rsqrt(energy(rest))
