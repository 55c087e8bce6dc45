"""Scores designs on the true channel. It trusts no method: W is made orthonormal here."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact

from cranjax.channels.source import gaussian
from cranjax.fronthaul.allocation import allocate, distortion_of
from cranjax.fronthaul.draws import Draws
from cranjax.fronthaul.quantisers import PAPER_RANGE
from cranjax.fronthaul.rates import Effective, PerUser, plan, rates, rates_of
from cranjax.fronthaul.utilities import utility
from cranjax.numerics.linalg import matmul, orthonormal_rows
from cranjax.settings.fronthaul import Problem, Scenario


class Rules(NamedTuple):
    """The part of a scenario that scoring reads, so that scenarios can share compiled code."""

    problem: Problem
    bit_allocation: str = "equal"
    beams_from: str = "estimate"

    @classmethod
    def of(cls, scenario: Scenario) -> "Rules":
        return cls(scenario.problem, scenario.bit_allocation, scenario.beams_from)


@functools.partial(jax.jit, static_argnames="rules")
def score(
    w: Inexact[Array, "draw rrh dim antenna"],
    draws: Draws,
    reported: Inexact[Array, "draw rrh dim user"] | None,
    rules: Rules,
) -> Float[Array, "draw user"]:
    """Users' rates. `reported` is F as quantised signalling left it, or None if it is exact."""
    return jax.vmap(functools.partial(_score, rules=rules))(w, draws, reported)


@functools.partial(jax.jit, static_argnames="rules")
def score_single_cell(draws: Draws, rules: Rules) -> Float[Array, "draw user"]:
    """Each user is served by all antennas of its strongest radio head, with no fronthaul."""
    problem = Problem(rules.problem.link, rules.problem.gap, rrh_limit=rules.problem.rrh_limit)
    local = Rules(problem, beams_from=rules.beams_from)

    def one(draw: Draws) -> PerUser:
        return _rates(draw.h, draw.estimate, draw._replace(clusters=draw.clusters[:, :1]), local)

    return jax.vmap(one)(draws)


@functools.partial(jax.jit, static_argnames="problem")
def mean_utility(rates: Float[Array, "draw user"], problem: Problem) -> Float[Array, ""]:
    """The objective per user, over all draws."""
    return jax.vmap(functools.partial(utility, problem=problem))(rates).mean() / rates.shape[1]


def is_objective(rules: Rules, draws: Draws) -> bool:
    """Whether `score` gives just the rates that the methods maximise."""
    plain = rules.bit_allocation == "equal" and rules.problem.quantiser != "paper"
    return plain and draws.estimate is None


def _score(w: Array, draw: Draws, reported: Effective | None, rules: Rules) -> PerUser:
    w = orthonormal_rows(w)
    if reported is None and draw.estimate is not None:
        reported = matmul(w, draw.estimate)
    return _rates(matmul(w, draw.h), reported, draw, rules)


def _rates(f: Effective, known: Effective | None, draw: Draws, rules: Rules) -> PerUser:
    """Rates on `f` of beams from `known`, which is over the draw's floor like its estimate."""
    problem, floor = rules.problem, draw.floor
    if rules.beams_from == "truth":
        known = floor = None
    distortion = None
    if rules.bit_allocation != "equal":
        bits = allocate(f if known is None else known, draw.clusters, problem, rules.bit_allocation)
        distortion = distortion_of(bits, f, problem)
    if known is not None and floor is not None:
        known = known * jnp.sqrt(floor)[:, None, None]

    overloading = problem.quantiser == "paper"
    if overloading:  # the published curves drop the dimensions that one random symbol overloads
        symbol = gaussian(jax.random.key(draw.seed), (*f.shape[:2], 1), f.dtype)
        limit = PAPER_RANGE / (2**0.5 if jnp.iscomplexobj(f) else 1)
        kept = jnp.maximum(abs(symbol.real), abs(symbol.imag)) < limit
        known, f = (f if known is None else known), f * kept
        known = known * kept if problem.link == "uplink" else known
    if known is None:
        return rates(f, draw.clusters, problem, distortion)
    return rates_of(plan(known, draw.clusters, problem, distortion, floor), f, problem)
