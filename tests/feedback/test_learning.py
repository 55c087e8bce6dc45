import jax
import numpy as np
import pytest
from flax import nnx

import cranjax as cj
from cranjax.feedback.learned.autoencoder import from_features, straight_through, to_features
from cranjax.feedback.learned.gcn import LAYERS, Unfolding
from cranjax.feedback.learned.teacher import teacher_outputs
from cranjax.settings.feedback import FeedbackTraining
from cranjax.training import feedback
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


@pytest.mark.parametrize("method", SMALL.learned_methods)
def test_every_stage_has_a_loss_and_the_stages_share_out_the_steps(method):
    settings = FeedbackTraining(steps=100, validation_draws=16, warm_start=method != "adaptive")
    task = feedback.make_task(method, SMALL, settings, None, None)
    assert sum(stage.steps for stage in task.stages) == 100
    for stage in task.stages:
        loss = nnx.eval_shape(stage.loss, task.model, task.validation[0], jax.random.key(0), 0.5)
        assert loss.shape == ()
        assert jax.tree.leaves(nnx.state(task.model, stage.trainable))


def test_the_papers_networks_have_the_papers_sizes():
    settings = FeedbackTraining(architecture="paper")
    config = feedback._config("adu", cj.scenario("nine-cell"), settings, median=20)
    model = nnx.eval_shape(lambda: feedback.build_model(config, nnx.Rngs(0)))
    widths = [
        [layer.out_features for layer in (*mlp.hidden, mlp.output)]
        for mlp in (model.encoder, model.decoder)
    ]
    assert widths == [[1024, 512, 256, 24], [512, 2048, 2048, 32]]
