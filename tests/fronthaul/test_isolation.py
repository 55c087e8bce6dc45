"""Nothing reaches a radio head or the central processor but its own knowledge and its messages."""

import jax
import numpy as np
import pytest

import cranjax as cj
from cranjax.channels.source import in_noise_units
from cranjax.core.method import bind
from cranjax.evaluation import catalogue
from cranjax.evaluation.system import Context
from cranjax.fronthaul.draws import prepare, run
from cranjax.settings.fronthaul import METHODS, MethodSettings
from tests import plain

SCENARIO = plain.small("downlink", field="real")
CONTEXT = Context(SCENARIO, (7, 8, 14), None)


class Wiretap:
    """Stands in for the stopwatch, and keeps what each side gave."""

    def __init__(self):
        self.edge, self.central = [], []

    def __call__(self, side, function, *args):
        getattr(self, side).append(function(*args))
        return getattr(self, side)[-1]


def tapped(name, change):
    """Draw 0 is a network, and `change` turns it into draws 1 to 7. Gains stay the same."""
    settings = MethodSettings(**plain.QUICK)
    if name in ("gd", "adam", "rmsprop"):
        method = catalogue.stepped(name, settings, CONTEXT)[0](0.02)
    else:
        method = catalogue.protocol(name, settings, CONTEXT)[0]
    h, gain = (np.repeat(array, 8, 0) for array in plain.drawn(SCENARIO, 1))
    h[1:] = change(h[1:])
    channels = in_noise_units(cj.Channels(h, gain), SCENARIO.snr)
    draws = prepare(jax.random.split(jax.random.key(0), 8), channels, SCENARIO)
    tap = Wiretap()
    return tap, run(method, draws, stopwatch=tap), draws


@pytest.mark.parametrize("name", METHODS[1:])
def test_first_message_ignores_other_radio_heads_and_the_centre_ends_with_f(name):
    def refade_others(h):
        h[:, 1:] *= np.random.default_rng(0).normal(size=h[:, 1:].shape)
        return h

    tap, trace, draws = tapped(name, refade_others)
    first = np.asarray(tap.edge[0].report)
    np.testing.assert_allclose(first[1:, 0], first[[0] * 7, 0], atol=1e-4, rtol=1e-5)
    assert abs(first[1, 1] - first[0, 1]).max() > 0.1
    np.testing.assert_allclose(trace.output, trace.designs[-1] @ draws.h, atol=2e-3)


@pytest.mark.parametrize("name", ["gd", "adam", "rmsprop", "meta-gru"])
def test_replies_ignore_what_the_reports_do_not_show(name):
    """Flipping antennas' signs changes h and every W, but none of these methods' messages."""
    signs = np.random.default_rng(1).choice([-1, 1], (7, 7, 8, 1))
    tap, trace, _ = tapped(name, lambda h: signs * h)
    assert abs(trace.designs[-1][1] - trace.designs[-1][0]).max() > 0.1
    for step, reply in zip(tap.edge, tap.central[:-1], strict=False):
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

    method = catalogue.protocol(name, MethodSettings(**plain.QUICK), CONTEXT)[0]
    other = run(method, draws._replace(h=draws.h[:, ::-1] * 2), stopwatch=replay)
    assert not np.allclose(other.designs[0], recorded.edge[0].design)
    for ours, theirs in zip(recorded.central[:-1], replayed.central[:-1], strict=True):
        np.testing.assert_array_equal(ours.message, theirs.message)


def test_scanned_and_timed_runs_agree():
    _, timed, draws = tapped("gd", lambda h: h)
    method = catalogue.stepped("gd", MethodSettings(**plain.QUICK), CONTEXT)[0](0.02)
    scanned = run(method, draws)
    assert scanned.costs == timed.costs
    np.testing.assert_allclose(scanned.designs[-1], timed.designs[-1], atol=1e-4)


def test_a_method_that_does_not_report_f_is_refused():
    def start(local, *, dims):
        w = cj.evd(local.h, dims)
        return cj.Step(w, report=(w @ local.h)[:, :1])

    with pytest.raises(cj.InputError, match="without F"):
        cj.evaluate(SCENARIO, {"cheat": cj.Method(bind(start, dims=2))}, draws=8)
