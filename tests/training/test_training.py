import json
import shutil
import signal
import subprocess
import sys
import time
import types

import jax
import numpy as np
import pytest
from flax import nnx

import cranjax as cj
from cranjax.core.algorithm import PRETRAINED
from cranjax.fronthaul.methods.learned import protocol, summed_loss
from cranjax.fronthaul.networks.paper import PaperNetworks
from cranjax.requests import Request
from cranjax.training import api, checkpoints, loop, memory
from tests import plain

TINY = {"rrhs": 3, "antennas": 4, "cluster_size": 3, "field": "real"}
SHORT = {"steps": 150, "batch_size": 4, "validate_every": 25, "validation_draws": 8}
PAPER = {"architecture": "paper", "learning_rate": 1e-3, "end_to_end": False, "rounds": 2}
FLAGS = ["train", "--method=local-dnn", *(f"--{k}={v}" for k, v in (TINY | SHORT).items())]


def weights(folder):
    return checkpoints.read(folder, "weights")[1]["weights"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    subprocess.run([sys.executable, "-m", "cranjax", *FLAGS, f"--out={out}"], check=True)
    return out


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    out = tmp_path_factory.mktemp("paper")
    cj.train("m32-uplink", "meta-gru", out=out, **TINY, **SHORT, **PAPER)
    return out


def test_the_papers_networks_learn(paper):
    results = cj.evaluate(
        "m32-uplink", "local-dnn,meta-gru", checkpoint=paper, rounds=2, draws=32, **TINY
    )
    gain = results.difference("meta-gru", "local-dnn")
    assert gain.mean > gain.ci95
    history = cj.load_checkpoint(paper).about["progress"]["history"]
    assert [stage for stage, *_ in history] == ["local-dnn"] * 2 + ["meta-gru"] * 5
    assert history[-1][2] > history[0][2]


@pytest.mark.parametrize(
    "change, message",
    [
        ({"field": "complex"}, "field=real"),
        ({"antennas": 8}, "antennas=4"),
        ({"rrhs": 4}, "users=6"),
    ],
)
def test_the_papers_networks_refuse_other_networks(paper, change, message):
    with pytest.raises(cj.InputError, match=message):
        cj.evaluate("m32-uplink", "local-dnn", checkpoint=paper, **(TINY | change))


@pytest.mark.parametrize(
    "changes, rounds",
    [
        ({"field": "complex", "bits": 4, "objective": "proportional-fair"}, 2),
        ({}, 9),  # which is a scan
    ],
)
def test_the_loss_has_the_gradient_of_every_rounds_score(changes, rounds):
    scenario = cj.scenario("m32-downlink", **TINY | changes)
    drops = plain.drops(scenario, plain.drawn(scenario, 2))
    sizes = {"antennas": 4, "users": 6, "dims": 2, "field": scenario.field}
    model = PaperNetworks(**sizes, input_scale=0.1, rngs=nnx.Rngs(0))

    def gradient(loss):
        return jax.tree.leaves(
            jax.jit(jax.grad(lambda model: loss(protocol(model, 2, rounds, rounds, True))))(model)
        )

    fast = gradient(lambda m: summed_loss(m, drops))
    scored = gradient(lambda m: -drops.value(m, True))
    for ours, expected in zip(fast, scored, strict=True):
        assert np.linalg.norm(ours - expected) <= 2e-3 * np.linalg.norm(expected)


def test_the_papers_mlp_reads_users_strongest_first_and_ties_in_order():
    model = PaperNetworks(
        antennas=2, users=5, dims=1, field="real", input_scale=1, rngs=nnx.Rngs(0)
    )
    h, gain = jax.random.normal(jax.random.key(0), (2, 5)), jax.numpy.array([[1.0, 3, 0, 3, 1]])
    rows = model.begin(cj.Local(h, gain, 0), 1, True)[0]
    mlp = jax.tree.map(lambda weights: weights[0], model.initial)
    np.testing.assert_allclose(rows[0], mlp(h[:, [1, 3, 0, 4, 2]].ravel()), atol=1e-6)


def test_one_mlp_per_radio_head_in_the_complex_field(tmp_path):
    settings = (
        TINY
        | SHORT
        | {"architecture": "paper", "field": "complex", "steps": 2, "shared_mlp": False}
    )
    model = cj.train("m32-uplink", "local-dnn", out=tmp_path, **settings).model
    assert model.initial.output.kernel.shape == (3, 512, 16)
    with pytest.raises(cj.InputError, match="no trained GRU"):
        cj.evaluate("m32-uplink", "meta-gru", checkpoint=tmp_path, **(TINY | {"field": "complex"}))


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_weights(unbroken, launch, tmp_path, blow):
    process = launch(*FLAGS, "--out=run")
    while (checkpoints.latest(tmp_path / "run") or 0) < 2:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    process.send_signal(blow)
    errors = process.communicate()[1]
    assert blow == signal.SIGKILL or "the same command resumes" in errors
    assert checkpoints.read(tmp_path / "run", "weights")[0]["progress"]["stage"] == 0
    assert launch(*FLAGS, "--out=run").wait() == 0
    jax.tree.map(np.testing.assert_array_equal, weights(tmp_path / "run"), weights(unbroken))


def test_a_finished_run_is_kept(unbroken, cli):
    before = checkpoints.latest(unbroken)
    assert cli(*FLAGS, f"--out={unbroken}")[0] == 0
    status, _, errors = cli(*FLAGS, "--seed=1", f"--out={unbroken}")
    assert status == 2 and "--seed=0, not 1" in errors
    assert checkpoints.latest(unbroken) == before


def test_users_numbered_folders_survive_and_a_second_run_is_refused(tmp_path):
    def watch(stage, progress):
        if progress.step == 26:
            for name in ("3", "2024"):
                (tmp_path / name).mkdir()
                (tmp_path / name / "notes.txt").write_text("mine")
            with pytest.raises(cj.InputError, match="another run is training"):
                cj.train("m32-uplink", "local-dnn", out=tmp_path, **TINY, **SHORT)
        return progress.step == 30

    with pytest.raises(KeyboardInterrupt, match="stopped and saved"):
        cj.train("m32-uplink", "local-dnn", out=tmp_path, watch=watch, **TINY, **SHORT)
    assert (
        cj.train("m32-uplink", "local-dnn", out=tmp_path, **TINY, **SHORT).about["progress"][
            "stage"
        ]
        == 1
    )
    assert [(tmp_path / name / "notes.txt").read_text() for name in ("3", "2024")] == ["mine"] * 2
    assert len([path for path in tmp_path.iterdir() if path.is_dir()]) == 3


def test_a_step_that_cannot_fit_is_refused_before_any_is_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: types.SimpleNamespace(total=1e5))
    with pytest.raises(cj.InputError, match="smaller --batch_size"):
        cj.train("m32-uplink", "local-dnn", out=tmp_path, **TINY, **SHORT)
    assert checkpoints.latest(tmp_path) is None


def test_validation_far_above_the_noise_is_what_evaluate_gives(tmp_path):
    scenario = cj.scenario("m32-uplink", **TINY | {"cluster_size": 2}, users_per_cell=1, snr_db=200)
    h = np.repeat(plain.drawn(scenario, 1).h, 2, 0)
    trained = cj.train(scenario, "local-dnn", out=tmp_path, channels=h, steps=1, batch_size=2)
    results = cj.evaluate(scenario, "local-dnn", channels=h, checkpoint=tmp_path)
    assert trained.about["progress"]["best"] == pytest.approx(
        results.mean("local-dnn").mean, abs=0.01
    )
    assert results.methods["local-dnn"]["trained_on_these_channels"]
    other = cj.evaluate(scenario, "local-dnn", channels=h * 2, checkpoint=tmp_path)
    assert not other.methods["local-dnn"]["trained_on_these_channels"]


def test_the_plateau_schedule_halves_after_three_validations_without_gain():
    settings, stage = types.SimpleNamespace(schedule="plateau"), types.SimpleNamespace(name="a")
    history = [("a", 0, score) for score in (2.0, 1.9, 1.9, 1.9, 3.0)]
    scales = [
        loop._plateau_scale(settings, stage, loop.Progress(first=1.0, history=history[:n]))
        for n in range(6)
    ]
    assert scales == [1, 1, 1, 1, 0.5, 0.5]


def test_divergence_stops_and_keeps_the_best(cli):
    status, _, errors = cli(*FLAGS, "--learning_rate=1e6", "--out=run")
    assert status == 2 and "diverged" in errors and "--learning_rate" in errors
    assert all(
        np.isfinite(array).all() and abs(array).max() < 10 for array in weights("run").values()
    )


def test_early_stopping(tmp_path):
    settings = TINY | SHORT | {"learning_rate": 1e-12, "patience": 2}
    assert (
        len(
            cj.train("m32-uplink", "local-dnn", out=tmp_path, **settings).about["progress"][
                "history"
            ]
        )
        == 2
    )


def test_fine_tuning_on_awkward_estimated_channels(tmp_path):
    h = plain.drawn(cj.scenario("m32-uplink", **TINY), 12).h
    h[::3, :, :, 0], h[1::3, 1], h[2::3, :, :, 1] = 0, 0, h[2::3, :, :, 2]
    h[::2, 2] = h[::2, 2, :1]
    settings = SHORT | {"steps": 25, "cluster_size": 3, "rounds": 2, "pilot_snr_db": 10}
    tuned = cj.train("m32-uplink", out=tmp_path, channels=h, **settings)
    assert np.isfinite(tuned.about["progress"]["history"][-1][2])
    shipped = weights(PRETRAINED / "meta-gru")
    assert max(abs(array - shipped[name]).max() for name, array in weights(tmp_path).items()) < 0.1


def test_held_out_draws_share_no_drop_with_training():
    drop = np.arange(1.0, 11).reshape(10, 1, 1, 1, 1) * np.ones(4)
    settings = {
        "layout": "draw rrh antenna user subcarrier",
        "snr_db": 0,
        "dims": 1,
        "cluster_size": 1,
    }
    data = api.prepare(Request("m32-uplink", None, settings, True, training=True), drop).batches
    trained = {h.item() for step in range(50) for h in np.asarray(data.training(step).slots[0].h)}
    held = {h.item() for drops in data.validation for h in np.asarray(drops.slots[0].h)}
    assert len(held) == 2 and len(trained) == 8 and not held & trained


@pytest.mark.parametrize("harm", ["cut", "flip", "remove", "newer", "absent"])
def test_unusable_checkpoints(unbroken, tmp_path, harm):
    folder = shutil.copytree(unbroken, tmp_path / "copy")
    stored = [file for file in folder.glob("*/weights/**/d/*") if file.is_file()]
    largest = max(stored, key=lambda file: file.stat().st_size)
    about = next(folder.glob("*/about/metadata"))
    content = bytearray(largest.read_bytes())
    if harm == "cut":
        largest.write_bytes(content[:100])
    elif harm == "flip":
        for file in stored:
            content = bytearray(file.read_bytes())
            content[len(content) // 2] ^= 0xFF
            file.write_bytes(content)
    elif harm == "remove":
        about.unlink()
    elif harm == "newer":
        about.write_text(json.dumps(json.loads(about.read_text()) | {"format_version": 99}))
    message = {"newer": "upgrade cranjax", "absent": "holds no checkpoint"}.get(harm, "is damaged")
    with pytest.raises(cj.InputError, match=message):
        cj.load_checkpoint(folder / "nothing" if harm == "absent" else folder)
