import jax
import numpy as np
import pytest
from flax import nnx

import cranjax as cj
from cranjax.feedback.codes.bits import straight_through
from cranjax.feedback.methods.autoencoder import from_features, to_features
from cranjax.feedback.methods.gcn import LAYERS, Unfolding
from cranjax.feedback.methods.teacher import teacher_outputs
from cranjax.requests import Request
from cranjax.training.api import prepare
from tests.feedback.reference import rayleigh

SMALL = cj.scenario("nine-cell", cells=2, users_per_cell=2, antennas=4, feedback_bits=10)


def test_features_keep_all_of_a_channel_but_its_phase():
    channel = 30 * rayleigh(0, 5, 2, 4)
    direction, level = from_features(to_features(channel * np.exp(0.7j), median_db=20))
    entries = channel.mT.reshape(5, -1)
    length = np.linalg.norm(entries, axis=-1)
    np.testing.assert_allclose(abs(np.sum(direction * entries.conj(), -1)), length, rtol=1e-5)
    np.testing.assert_allclose(20 + 10 * level, 20 * np.log10(length), atol=1e-4)


def test_the_binary_layer_is_a_sign_with_the_slope_of_tanh():
    value, slope = jax.value_and_grad(straight_through)(-0.3, 2.0)
    assert value == pytest.approx(-1)
    assert slope == pytest.approx(2 / np.cosh(0.6) ** 2)


def test_the_teacher_changes_one_bit_at_a_time():
    channel = np.repeat(10 * rayleigh(1, 1, 1, 16), 200, axis=0)
    channel[:, 0, 1] *= np.exp(2j * np.pi * np.arange(200) / 200)
    bits = jax.jit(lambda h: teacher_outputs(to_features(h, 20), 24) > 0)(channel)
    assert np.diff(bits, axis=0).sum(-1).max() == 1
    assert len(np.unique(bits, axis=0)) == 16


def test_the_untrained_graph_unfolding_is_close_to_plain_wmmse():
    h = 3 * rayleigh(2, 8, 2, 2, 4)
    unfolded = jax.jit(jax.vmap(Unfolding(nnx.Rngs(0)).__call__))(h)
    plain = cj.wmmse(h, iterations=LAYERS, bisection=True)
    ours, theirs = (cj.multicell_rates(h[:, None, :, None], v[:, None]) for v in (unfolded, plain))
    np.testing.assert_allclose(ours.sum(-1), theirs.sum(-1), rtol=0.01)


def test_training_raises_the_rate_and_evaluation_reads_the_checkpoint(tmp_path):
    settings = {"steps": 150, "validate_every": 75, "validation_draws": 32}
    trained = cj.train(SMALL, "adu-vib", out=tmp_path, **settings)
    results = cj.evaluate(SMALL, "adu-vib", checkpoint=tmp_path, draws=64)
    assert trained.about["progress"]["best"] > 7.5 < results.mean("adu-vib").mean
    with pytest.raises(cj.InputError, match="holds a model for adu-vib, not adaptive"):
        cj.evaluate(SMALL, "adaptive", checkpoint=tmp_path)


def task_of(scenario, method, **settings):
    return prepare(Request(scenario, [method], settings, False, training=True), None)


@pytest.mark.parametrize("method", ["adaptive", "adu", "adu-vib", "data-driven", "gcn-wmmse"])
def test_every_stage_has_a_loss_and_the_stages_share_out_the_steps(method):
    warm = {} if method == "adaptive" else {"warm_start": True}
    task = task_of(SMALL, method, steps=100, validation_draws=16, **warm)
    assert sum(stage.steps for stage in task.stages) == 100
    for stage in task.stages:
        drops = task.batches.validation[0]
        loss = nnx.eval_shape(stage.loss, task.model, drops, jax.random.key(0), 0.5)
        assert loss.shape == nnx.eval_shape(stage.score, task.model, drops).shape == ()
        assert jax.tree.leaves(nnx.state(task.model, stage.trainable))


def test_the_papers_networks_have_the_papers_sizes():
    model = task_of(
        "nine-cell", "adu", architecture="paper", batch_size=2, validation_draws=2
    ).model
    widths = [
        [layer.out_features for layer in (*mlp.hidden, mlp.output)]
        for mlp in (model.encoder, model.decoder)
    ]
    assert widths == [[1024, 512, 256, 24], [512, 2048, 2048, 32]]


class Linear(nnx.Module):
    def __init__(self, sizes, *, rngs):
        self.encode = nnx.Linear(2 * sizes.antennas, sizes.feedback_bits, rngs=rngs)
        self.decode = nnx.Linear(
            sizes.feedback_bits, sizes.antennas, param_dtype=np.complex64, rngs=rngs
        )

    def report(self, user):
        h = user.channel()[0] / jax.numpy.linalg.norm(user.channel())
        return self.encode(jax.numpy.concatenate([h.real, h.imag]))

    def precode(self, signs):
        return self.decode(signs)[..., None]


def test_a_users_own_scheme_trains_through_its_bits(tmp_path):
    trained = cj.train(SMALL, Linear, out=tmp_path, steps=150, batch_size=16, learning_rate=0.03)
    start = task_of(SMALL, Linear).model
    results = cj.evaluate(SMALL, {"after": trained, "before": start}, draws=64)
    assert results.methods["after"]["overhead_bits"] == 10
    assert results.difference("after", "before").mean > 0.5
    assert abs(trained.model.encode.kernel[...] - start.encode.kernel[...]).max() > 0.05
