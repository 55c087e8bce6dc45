"""Users' own protocols and networks, through `evaluate`, `score` and `train`."""

import shlex
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import cranjax as cj
from tests import plain

SCENARIO = plain.small("downlink", field="real")
CHANNELS = plain.drawn(SCENARIO, 8)
KEY = jax.random.key(0)
TINY = {"rrhs": 3, "antennas": 4, "cluster_size": 3, "field": "real"}


def adopt(local, rows):
    w = cj.orthonormal_rows(rows)
    return cj.Step(w, w @ local.h, w)


def start(local):
    return adopt(local, local.h[:, :2].T)


@pytest.mark.parametrize("step, dtype", [(0.1, jnp.int16), (4.0, jnp.int8)])
def test_beams_come_from_what_the_centre_was_sent(step, dtype):
    def coarse(local):
        w, f, _ = start(local)
        return cj.Step(w, jnp.round(f / step).astype(dtype))

    method = cj.Method(coarse, finish=lambda central, state, levels: step * levels)
    results = cj.evaluate(SCENARIO, {"coarse": method}, channels=CHANNELS)
    f = plain.orthonormal(results.designs["coarse"]) @ CHANNELS.h * SCENARIO.snr**0.5
    draws = zip(f, plain.clusters(CHANNELS.gain, 6), strict=True)
    expected = [
        plain.rates(f, c, "downlink", 1, SCENARIO.gap, step * np.round(f / step)) for f, c in draws
    ]
    assert abs(results.user_rates("coarse") - expected).mean() < 1e-3
    exact = plain.rescore(results.designs["coarse"], CHANNELS, SCENARIO)
    assert abs(exact - expected).mean() > 5e-3


@pytest.mark.parametrize(
    "first",
    [
        lambda local: start(local)._replace(report=local.h[:2, :1]),
        lambda local: cj.Step(local.h[:, :2].T, local.h[:, :2].T @ local.h),
    ],
)
def test_a_method_that_does_not_report_f_is_refused(first):
    with pytest.raises(cj.InputError, match="cheat: it leaves the central processor without F"):
        cj.evaluate(SCENARIO, {"cheat": cj.Method(first)}, channels=CHANNELS)


def test_a_centre_keeps_state_for_any_number_of_repeats():
    def answer(central, momentum, f):
        gradient = central.link.ascent(f, central.clusters)
        momentum = gradient if momentum is None else gradient + momentum / 2
        return cj.Reply(momentum, momentum)

    def react(local, w, momentum):
        return adopt(local, w + 1e-4 * momentum @ local.h.T)

    method = cj.Method(start, (cj.Exchange(answer, react, 12),))
    results = cj.evaluate(SCENARIO, {"mine": method}, channels=CHANNELS)
    assert results.mean("mine").mean > results.mean("mine", 8).mean > results.mean("mine", 0).mean
    compiled = jax.jit(lambda channels: cj.score(SCENARIO, method, channels, KEY))(CHANNELS)
    np.testing.assert_allclose(compiled, results.user_rates("mine"), atol=0.02)


def test_every_radio_head_and_draw_has_its_own_key():
    def anywhere(local, dims):
        return jax.random.normal(local.key, (dims, len(local.h)))

    first, again, other = (
        cj.evaluate(SCENARIO, [anywhere], channels=CHANNELS, seed=seed).designs["anywhere"]
        for seed in (0, 0, 1)
    )
    assert (first == again).all() and len(np.unique([first[..., 0, 0], other[..., 0, 0]])) == 112


@pytest.mark.parametrize(
    "method, settings",
    [
        ("gd:start=local-mmse:rounds=2", {}),
        ("local-mmse", {"bits": 6, "pilot_snr_db": 5, "signalling_bits": 6}),
        ("single-cell", {"snr_db": 200}),
    ],
)
def test_score_gives_the_rates_of_evaluate(method, settings):
    results = cj.evaluate(SCENARIO, {"m": method}, channels=CHANNELS, seed=3, **settings)
    rates = cj.score(SCENARIO, method, CHANNELS, jax.random.key(3), **settings)
    np.testing.assert_allclose(rates, results.user_rates("m"), atol=0.01)


def test_score_has_the_right_gradient_and_cannot_tune_under_jit():
    def value(h):
        return cj.score(SCENARIO, "local-mmse", cj.Channels(h, CHANNELS.gain), KEY, bits=6).sum()

    step = CHANNELS.h * np.random.default_rng(0).normal(size=CHANNELS.h.shape)
    slope = (np.asarray(jax.jit(jax.grad(value))(CHANNELS.h)) * step).sum()
    assert slope == pytest.approx(
        float(value(CHANNELS.h + 1e-3 * step) - value(CHANNELS.h - 1e-3 * step)) / 2e-3, rel=0.03
    )
    with pytest.raises(cj.InputError, match="tuned under jit"):
        jax.jit(lambda channels: cj.score(SCENARIO, "gd:start=local-mmse", channels, KEY))(CHANNELS)


class Climber(nnx.Module):
    """A protocol whose one weight is the size of its step."""

    def __init__(self, sizes, *, rngs):
        self.rngs, self.log_step = rngs, nnx.Param(jnp.array(-9.0))

    def protocol(self):
        return cj.Method(start, (cj.Exchange(self.answer, self.react),))

    def answer(self, central, state, f):
        return cj.Reply(central.link.ascent(jax.lax.stop_gradient(f), central.clusters))

    def react(self, local, w, gradient):
        return adopt(local, w + jnp.exp(self.log_step[...]) * gradient @ local.h.T)


def test_a_protocol_trains_under_quantised_signalling(tmp_path):
    scenario = cj.scenario("m32-uplink", **TINY, signalling_bits=8)
    trained = cj.train(
        scenario, Climber, out=tmp_path, steps=60, learning_rate=0.2, validation_draws=8
    )
    assert (
        trained.model.log_step[...]
        == cj.load_checkpoint(tmp_path, Climber).model.log_step[...]
        > -8
    )
    with pytest.raises(cj.InputError, match="give its class"):
        cj.load_checkpoint(tmp_path)
    fresh = Climber(None, rngs=None)
    results = cj.evaluate(
        scenario, {"after": Climber, "before": fresh}, checkpoint=tmp_path, draws=16
    )
    gain = results.difference("after", "before")
    assert gain.mean > gain.ci95
    fresh.log_step[...] = trained.model.log_step[...]  # compiled code must not keep the old weight
    again = cj.evaluate(scenario, {"after": fresh}, draws=16)
    assert again.mean("after").mean == pytest.approx(results.mean("after").mean, abs=1e-4)


MINE = """
import jax.numpy as jnp
from flax import nnx

class Net(nnx.Module):
    def __init__(self, sizes, *, rngs):
        self.weigh = nnx.Linear(sizes.users, sizes.users, rngs=rngs)

    def __call__(self, local, dims):
        h = local.h[:, jnp.argsort(-local.gain[local.rrh])]
        return self.weigh(h)[:, :dims].T

class Broken(Net):
    def __call__(self, local, dims):
        return self.weigh(local.h.T)
"""


def test_a_network_trains_resumes_and_evaluates_from_the_command_line(cli):
    Path("mine.py").write_text(MINE)
    sizes = [f"--{name}={value}" for name, value in TINY.items()]
    train = ["train", *sizes, "--steps=40", "--validation_draws=8", "--out=net"]
    assert "Broken failed at mine.py:15" in cli(*train, "--method=mine.py:Broken")[2]
    status, output, _ = cli(*train, "--method=mine.py:Net")
    assert status == cli(*train, "--method=mine.py:Net")[0] == 0
    suggested = shlex.split(output.splitlines()[-1].partition("cranjax ")[2])
    assert cli(*suggested, "--draws=8")[0] == 0
    assert "does not fit Net at these sizes" in cli(*suggested, "--rrhs=4")[2]
    assert "train it" in cli("evaluate", *sizes, "--methods=mine.py:Net")[2]
    assert "holds a model for Net" in cli("evaluate", "--methods=local-dnn", "--checkpoint=net")[2]
