"""Holds a user's own fronthaul method to the rules that the built-in ones keep."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from cranjax.core.driver import Trace
from cranjax.core.method import Local, Method
from cranjax.evaluation.custom import blaming
from cranjax.evaluation.system import Context, blank
from cranjax.fronthaul.draws import Draws, prepare, run
from cranjax.fronthaul.methods.local import local_method
from cranjax.numerics.linalg import matmul, orthonormal_rows
from cranjax.settings.entries import Entry
from cranjax.settings.options import InputError


def custom_protocol(
    entry: Entry, custom: Any, context: Context
) -> tuple[Method, Callable[[Trace, Draws], None]]:
    """The method, tried once on shapes alone, and a check for each of its runs."""
    scenario = context.scenario
    wanted = (scenario.dims, scenario.antennas)

    def check_design(shape: tuple[int, ...], is_complex: bool) -> None:
        if shape != wanted:
            raise InputError(
                f"the method {entry.label} gives W of shape {shape}, but it must be "
                f"(dims, antennas) = {wanted}"
            )
        if is_complex and scenario.field == "real":
            raise InputError(f"the method {entry.label} gives complex W, but the field is real")

    def design(local: Local) -> Array:
        w = jnp.asarray(custom(local, scenario.dims))
        check_design(w.shape, jnp.iscomplexobj(w))
        return w.astype(local.h.dtype)

    def designs(channels: Any) -> list[Array]:
        return run(method, prepare(jax.random.key(0)[None], channels, scenario)).designs

    def check_run(trace: Trace, draws: Draws) -> None:
        if not _knows_f(trace.designs[-1], draws.seen, trace.output):
            raise InputError(
                f"the method {entry.label} leaves the central processor without F = W H for "
                "orthonormal W; report F last, or compute it in `finish`"
            )

    method = custom if isinstance(custom, Method) else local_method(design)
    with blaming(entry):
        for w in jax.eval_shape(designs, blank(context)):
            check_design(w.shape[2:], w.dtype.kind == "c")
    return method, check_run


@jax.jit
def _knows_f(w: Array, h: Array, output: Any) -> Array | bool:
    f = matmul(orthonormal_rows(w), h)
    if getattr(output, "shape", None) != f.shape:
        return False
    return ~(abs(output - f) > 1e-3 * abs(h).max()).any()  # NaN has its own message
