"""Branches that stay branches under `vmap`, which would otherwise take every one both ways."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, PyTree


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
