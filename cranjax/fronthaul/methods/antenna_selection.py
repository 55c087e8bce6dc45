"""`antenna-selection`: each radio head forwards its K strongest antennas."""

import jax
import jax.numpy as jnp

from cranjax.core.method import Local
from cranjax.fronthaul.methods.local import Design, LocalDesign
from cranjax.numerics.linalg import abs2


class AntennaSelection(LocalDesign):
    look = "#AAAAAA", "+", ":"

    @staticmethod
    def rows(local: Local, dims: int) -> Design:
        strongest = jax.lax.top_k(abs2(local.h).sum(1), dims)[1]
        return jnp.eye(len(local.h), dtype=local.h.dtype)[strongest]
