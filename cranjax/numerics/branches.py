"""Branches that stay branches under `vmap`, which would otherwise take every one both ways."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PyTree

from cranjax.numerics import devices


def apply_where(
    needed: Bool[Array, "..."], amend: Callable[[PyTree], PyTree], value: PyTree
) -> PyTree:
    """`where(needed, amend(value), value)`, at no cost if no draw of the batch needs it."""

    def where_needed(old: PyTree) -> PyTree:
        return jax.tree.map(functools.partial(jnp.where, needed), amend(old), old)

    return jax.lax.cond(in_any_draw(needed), where_needed, lambda old: old, value)


@jax.custom_batching.custom_vmap
def in_any_draw(flags: Bool[Array, "..."]) -> Bool[Array, ""]:
    """Whether any flag is set, here or in any other draw of the enclosing `vmap`s."""
    return flags.any()


in_any_draw.def_vmap(lambda size, batched, flags: (in_any_draw(flags), False))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def mend_rounding(
    mend: Callable[..., PyTree], needed: Bool[Array, ""], value: PyTree, *arrays: PyTree
) -> PyTree:
    """`mend(value, *arrays)` in the draws that need it, and `value` in the others.

    The derivative is that of `value`. `mend` may close over no array.
    """
    if not devices.on_cpu():
        return apply_where(needed, lambda value: mend(value, *arrays), value)
    one = jax.custom_batching.sequential_vmap(
        lambda needed, value, arrays: jax.lax.cond(
            needed, mend, lambda value, *_: value, value, *arrays
        )
    )
    # A loop of at most one pass keeps `value` in place, where `lax.cond` would copy it.
    return jax.lax.while_loop(
        lambda state: state[0],
        lambda state: (jnp.array(False), one(needed, state[1], arrays)),
        (in_any_draw(needed), value),
    )[1]


mend_rounding.defjvp(lambda mend, primals, tangents: (mend_rounding(mend, *primals), tangents[1]))
