"""Nothing reaches a radio head or the central processor but its own knowledge and its messages."""

import jax
import numpy as np
import pytest

import cranjax as cj
from cranjax.fronthaul import METHODS
from tests import plain

SCENARIO = plain.small("downlink", field="real")
PROBLEM = plain.problem(SCENARIO)


class Wiretap:
    """Stands in for the stopwatch, and keeps what each side gave."""

    def __init__(self):
        self.edge, self.central = [], []

    def __call__(self, side, function, *args):
        getattr(self, side).append(function(*args))
        return getattr(self, side)[-1]


def tapped(name, change):
    """Draw 0 is a network, and `change` turns it into draws 1 to 7. Gains stay the same."""
    method = plain.method(SCENARIO, name, **plain.QUICK)
    h, gain = (np.repeat(array, 8, 0) for array in plain.drawn(SCENARIO, 1))
    h[1:] = change(h[1:])
    (draws,), tap = plain.drops(SCENARIO, cj.Channels(h, gain)).slots, Wiretap()
    return tap, PROBLEM.drive(method, draws, stopwatch=tap), draws


@pytest.mark.parametrize("name", [name for name in METHODS if name not in plain.NEED_MORE][1:])
def test_first_message_ignores_other_radio_heads_and_the_centre_ends_with_f(name):
    def refade_others(h):
        h[:, 1:] *= np.random.default_rng(0).normal(size=h[:, 1:].shape)
        return h

    _, trace, draws = tapped(name, refade_others)
    first = np.asarray(trace.steps[0].report)
    np.testing.assert_allclose(first[1:, 0], first[[0] * 7, 0], atol=1e-4, rtol=1e-5)
    assert abs(first[1, 1] - first[0, 1]).max() > 0.1
    np.testing.assert_allclose(trace.output, trace.steps[-1].design @ draws.h, atol=2e-3)


@pytest.mark.parametrize("name", ["gd", "adam", "rmsprop", "meta-gru"])
def test_replies_ignore_what_the_reports_do_not_show(name):
    """Flipping antennas' signs changes h and every W, but none of these methods' messages."""
    signs = np.random.default_rng(1).choice([-1, 1], (7, 7, 8, 1))
    _, trace, _ = tapped(name, lambda h: signs * h)
    assert abs(trace.steps[-1].design[1] - trace.steps[-1].design[0]).max() > 0.1
    for step, reply in zip(trace.steps, trace.replies, strict=False):
        np.testing.assert_allclose(step.report[1:], step.report[np.zeros(7, int)], atol=1e-2)
        np.testing.assert_allclose(reply.message[1:], reply.message[np.zeros(7, int)], atol=1e-3)


@pytest.mark.parametrize("name", ["meta-gru", "sketch", "subspace", "global"])
def test_replies_follow_from_the_reports_alone(name):
    """With one network's reports replayed, another network's channels change no reply."""
    recorded, _, draws = tapped(name, lambda h: h)
    replayed = Wiretap()

    def replay(side, function, *args):
        result = replayed(side, function, *args)
        return (
            result._replace(report=recorded.edge[len(replayed.edge) - 1].report)
            if side == "edge"
            else result
        )

    method = plain.method(SCENARIO, name, **plain.QUICK)
    other = PROBLEM.drive(method, draws._replace(h=draws.h[:, ::-1] * 2), stopwatch=replay)
    assert not np.allclose(other.steps[0].design, recorded.edge[0].design)
    for ours, theirs in zip(recorded.central[:-1], replayed.central[:-1], strict=True):
        np.testing.assert_array_equal(ours.message, theirs.message)


def test_scanned_and_timed_runs_agree():
    (blocks,) = plain.drops(SCENARIO, plain.drawn(SCENARIO, 8)).slots
    method = plain.method(SCENARIO, "adam", step_size=0.002, rounds=10)
    traced = jax.jit(lambda blocks: PROBLEM.drive(method, blocks)).trace(blocks)
    assert [e.params["length"] for e in traced.jaxpr.eqns if e.primitive.name == "scan"] == [9]
    scanned = traced.lower().compile()(blocks)
    timed = PROBLEM.drive(method, blocks, stopwatch=Wiretap())
    assert scanned.ledgers == timed.ledgers
    for ours, theirs in zip(scanned.steps, timed.steps, strict=True):
        np.testing.assert_allclose(ours.design, theirs.design, atol=1e-3)
