"""`score`: the rates that `evaluate` gives, as a function for users' own code."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from cranjax.core.options import refuse_others
from cranjax.core.source import Channels, Stream, draw_keys
from cranjax.core.system import Scenario
from cranjax.errors import InputError
from cranjax.evaluation.api import ready
from cranjax.evaluation.chunks import ValidationDraws, chunk_size
from cranjax.numerics.arguments import inexact
from cranjax.numerics.linalg import abs2
from cranjax.numerics.precision import resolved
from cranjax.requests import Request


def score(
    scenario: Scenario | str, method: Any, channels: Any, key: PRNGKeyArray, **settings: Any
) -> Float[Array, "draw user"]:
    """Every user's rate in bit/s/Hz, under the scenario's quantiser, pilots and signalling.

    It works under `jit` and `grad`, in the channels and in a network's weights. There, a draw that
    float32 cannot resolve gives NaN, and options that `evaluate` would tune must be given.

    Args:
        scenario: A scenario, or its name.
        method: One entry of `evaluate`'s methods: text, a function, a protocol or a network.
        channels: `Channels` in physical units, or `h` alone. On an OFDM scenario, h is
            [draw, slot, band, ...], and rates are averaged over the scored blocks.
        key: For pilot noise and the method. `jax.random.key(SEED)` matches `evaluate`'s seed.
        **settings: The scenario's fields and the method's options.
    """
    request = Request(scenario, [method], settings, has_file=True)
    h, gain = channels if isinstance(channels, tuple) else (channels, None)
    axes, snr = request.system.axes, request.scenario.snr
    given, leading = request.scenario, ("draw", "slot", "band")[: 1 + len(request.scenario.grid)]
    if np.ndim(h) != len(leading + axes):
        raise InputError(f"h has shape {np.shape(h)}, but it must be [{', '.join(leading + axes)}]")
    request.scenario = given.replace(slots=h.shape[1], bands=h.shape[2]) if given.grid else given
    request.fit(shape := h.shape[len(leading) :], "h")
    field = "complex" if jnp.iscomplexobj(h) else "real"
    problem = request.system.problem(request.scenario, shape, field)
    algorithm = ready(request.entries[0], request.options, problem)
    refuse_others(request.options, type(algorithm), where="this method")
    grid = tuple(range(1, h.ndim - len(axes)))
    h = h * snr**0.5  # before any rounding to float32
    heard = abs2(h).mean((*grid, *problem.antenna_axes))
    gain = heard if gain is None else gain * snr * (heard > 0)

    def blocks(numbers: np.ndarray) -> Channels:
        first, mean = map(np.asarray, jax.lax.stop_gradient((h[:, *[0] * len(grid)], gain)))
        return Channels(
            first[numbers % len(h)] / snr**0.5, np.float64(mean[numbers % len(h)]) / snr
        )

    validation = ValidationDraws(problem, blocks, key, chunk_size(problem, len(h)))
    algorithm = algorithm.tuned(problem, validation)

    def rates(h: Any, gain: Any) -> Array:
        keys = draw_keys(jax.random.fold_in(key, Stream.NOISE), range(len(h)))
        drops = problem.drops(
            keys, Channels(inexact(h), inexact(gain).astype(inexact(h).real.dtype))
        )
        return algorithm.run(drops).rates[-1]

    return resolved(rates, h, gain)
