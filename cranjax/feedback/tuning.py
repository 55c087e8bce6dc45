"""Tunes a station on validation drops, without asking its users for their reports again."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from cranjax.core import mesh
from cranjax.core.algorithm import Algorithm, Validation
from cranjax.core.method import Local, Method, Step
from cranjax.feedback.problem import Cells


def station_value[A: Algorithm](
    method: A, problem: Cells, validation: Validation
) -> Callable[[A], float]:
    """The objective of any method whose users report as this one's do."""
    problem = problem.changed(method.changes)
    protocol = method.build(problem)
    reports = validation.map(lambda drops: problem.drive(protocol, *drops.slots).steps[0].report)

    def value(other: A) -> float:
        station, heard = Method(_repeat, finish=other.build(problem).finish), iter(reports)

        def rates(drops: Any) -> Any:
            v = problem.drive(station, *drops.slots, memory=next(heard)).output.v
            return problem.rates(v, *drops.slots)

        return float(
            problem.utility(
                jnp.array(np.concatenate(mesh.gather(validation.map(rates)), dtype="f"))
            )
        )

    return value


def coordinate_ascent[A: Algorithm](
    method: A, value: Callable[[A], float], choices: Mapping[str, Sequence[float]]
) -> tuple[float, A]:
    """Two rounds over these options, each in turn set to the best of its choices."""
    at = functools.cache(
        lambda *values: value(method.replace(**dict(zip(choices, values, strict=True))))
    )
    best = {name: getattr(method, name) for name in choices}
    for name in [*choices] * 2:
        best = max((best | {name: x} for x in choices[name]), key=lambda trial: at(*trial.values()))
    return at(*best.values()), method.replace(**best)


def _repeat(local: Local) -> Step:
    return Step(None, local.memory)
