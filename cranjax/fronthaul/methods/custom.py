"""A user's own local design, protocol or network, held to the rules that the built-in ones keep."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from cranjax.core.algorithm import Algorithm
from cranjax.core.method import Local, Method, bind
from cranjax.fronthaul.methods.local import local_method
from cranjax.fronthaul.problem import Cran, Sizes


class Custom(Algorithm[Cran]):
    given: Any

    def build(self, problem: Cran) -> Method:
        method = self.given.protocol() if hasattr(self.given, "protocol") else self.given
        if isinstance(method, Method):
            return method
        return local_method(bind(_design, bind(method), sizes=problem.sizes))


def _design(function: Callable, local: Local, *, sizes: Sizes) -> Array:
    return sizes.checked(jnp.asarray(function(local, sizes.dims))).astype(local.h.dtype)
