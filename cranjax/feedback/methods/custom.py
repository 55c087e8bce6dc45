"""A user's own `Scheme`, function from the scenario to one, or network, held to its B bits.

A network's `report` may give real numbers. Their signs are sent, `precode` gets them as -1 and +1,
and training passes straight through them.
"""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from cranjax.core.algorithm import Algorithm
from cranjax.core.method import Method, bind, is_network
from cranjax.errors import InputError
from cranjax.feedback.codes.bits import straight_through
from cranjax.feedback.problem import Cells
from cranjax.feedback.scheme import Scheme, User
from cranjax.numerics.precision import is_concrete


class Custom(Algorithm[Cells]):
    given: Any

    def build(self, problem: Cells) -> Method:
        scheme, sizes, training = self.given, problem.sizes, not is_concrete(self.given)
        if is_network(scheme):
            scheme = Scheme(bind(_signs, scheme, training=training), bind(_from_signs, scheme))
        elif not isinstance(scheme, Scheme):
            scheme = scheme(problem.scenario.replace(**sizes._asdict()))
        if not isinstance(scheme, Scheme):
            raise InputError("it must give a cranjax.Scheme")
        report = bind(_checked, bind(scheme.report), bits=sizes.feedback_bits, training=training)
        return scheme._replace(report=report).method(sizes.cells)


def _checked(report: Callable, user: User, *, bits: int, training: bool) -> Array:
    sent = report(user)
    if not (training or getattr(sent, "dtype", None) == jnp.bool_) or sent.size > bits:
        raise InputError(
            f"it must report one array of at most {bits} booleans; change it or --feedback_bits"
        )
    return sent


def _signs(model: Any, user: User, *, training: bool) -> Array:
    outputs = 1.0 * model.report(user)
    return straight_through(outputs) if training else outputs > 0


def _from_signs(model: Any, sent: Array) -> Array:
    return model.precode(jnp.where(sent, 1.0, -1.0) if sent.dtype == jnp.bool_ else sent)
