"""Many devices and processes give one device's results, and the code lowers for accelerators."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx
from jax.flatten_util import ravel_pytree

import cranjax as cj
from cranjax.numerics import devices, lapack
from cranjax.requests import Request
from cranjax.training import api, checkpoints, loop
from tests import plain

TINY = {"rrhs": 3, "antennas": 4, "cluster_size": 3, "field": "real"}
EVALUATE = TINY | {"methods": "evd,gd,sketch", "draws": 7, "start": "local-mmse", "step_size": 0.01}
EVALUATE |= {"sketch_rows": 3, "central_steps": 5}
# Small clusters in which Cholesky fails for some draws and not for others.
MENDED = {"rrhs": 5, "users_per_cell": 1, "antennas": 8, "dims": 4, "cluster_size": 2}
MENDED |= {"methods": "evd", "draws": 31, "field": "real", "height_m": 10.0, "power_dbm": 30.0}
TRAIN = TINY | {"method": "local-dnn", "steps": 10, "batch_size": 4, "validation_draws": 8}


def two_processes():
    with socket.create_server(("127.0.0.1", 0)) as free:
        job = [f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--processes=2"]
    return [[*job, f"--process={number}"] for number in range(2)]


def flags(settings):
    return [*(f"--{name}={value}" for name, value in settings.items()), "--out=out"]


def spread(launch, way, command, settings):
    if way == "devices":
        processes = [launch(command, *flags(settings), JAX_NUM_CPU_DEVICES="4")]
    else:  # one finds every first call short enough to time again, and the other none
        setup = "import cranjax.core.stopwatch as s; s.SHORT_SECONDS = {}".format
        processes = [
            launch(command, *flags(settings), *own, setup=setup(seconds))
            for own, seconds in zip(two_processes(), (1e9, 0), strict=True)
        ]
    outputs = [process.communicate(timeout=300) for process in processes]
    assert all(process.returncode == 0 for process in processes), outputs
    assert sum("cranjax evaluate" in out or "Saved in" in out for out, _ in outputs) == 1


@pytest.mark.parametrize("way", ["devices", "processes"])
@pytest.mark.parametrize("settings", [EVALUATE, MENDED], ids=["shared", "mended"])
def test_evaluation(launch, tmp_path, way, settings):
    spread(launch, way, "evaluate", settings)
    many, one = cj.load_results(tmp_path / "out"), cj.evaluate("m32-uplink", **settings)
    assert many.about["devices"].startswith("4 x" if way == "devices" else "2 x")
    for name in one.methods:
        np.testing.assert_allclose(many.rates[name], one.rates[name], atol=0.01)


@pytest.mark.parametrize("way", ["devices", "processes"])
def test_training(launch, tmp_path, way):
    spread(launch, way, "train", TRAIN)
    many = cj.load_checkpoint(tmp_path / "out")
    one = cj.train("m32-uplink", out=tmp_path / "one", **TRAIN)
    assert checkpoints.latest(tmp_path / "out") == checkpoints.latest(tmp_path / "one")
    ours, theirs = (ravel_pytree(trained.model)[0] for trained in (many, one))
    # A few weights have no effect, and Adam moves those by its rounding.
    assert (abs(ours - theirs) > 1e-3).mean() < 0.001


def test_sigterm_ends_a_distributed_run(launch):
    processes = [
        launch("evaluate", *flags(MENDED | {"draws": 10**7}), *own) for own in two_processes()
    ]
    assert "10000000 draws" in processes[0].stdout.readline()
    for process in processes:
        process.terminate()
    assert processes[0].wait(120) == -signal.SIGTERM and processes[1].wait(120) != 0


def lowered(function, *args):
    return jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*args).mlir_module()


@pytest.mark.parametrize("name", ["evd", "local-mmse", "subspace"])
def test_signal_maths_lowers_at_full_precision(accelerator_paths, name):
    scenario = plain.small(
        "downlink", cluster_size=2 if name == "evd" else 6, bits=8, rrh_power_dbm=30
    )
    method = plain.method(scenario, name, sketch_rows=4)
    drops = plain.drops(scenario, plain.drawn(scenario, 1))

    def design_and_gradient(blocks):
        w = drops.problem.drive(method, blocks).steps[-1].design
        return [
            cj.ascent_w(w, blocks.h, blocks.clusters, link=link, snr=1.0)
            for link in ("uplink", "downlink")
        ]

    module = lowered(design_and_gradient, *drops.slots)
    products = re.findall(
        r"stablehlo\.dot_general.*batching_dims.*", module
    )  # all but the networks'
    assert products and all("HIGHEST" in product for product in products)


@pytest.mark.parametrize("architecture", ["compact", "paper"])
def test_the_training_step_lowers(accelerator_paths, architecture):
    settings = TINY | {
        "architecture": architecture,
        "batch_size": 2,
        "validation_draws": 2,
        "rounds": 2,
    }
    task = api.prepare(Request("m32-downlink", None, settings, False, training=True), None)
    stepper = loop.Stepper(task, task.stages[-1])
    leaves, tree = jax.tree.flatten(
        (stepper.start(nnx.state(task.model)), task.batches.training(0))
    )

    def step(*leaves):
        return jax.tree.leaves(stepper.advance(*tree.unflatten(leaves), 0, 0, 1.0))

    assert "HIGHEST" in lowered(step, *leaves)


SHARDED = """
import re, jax, numpy as np, cranjax as cj
from cranjax.core import mesh
from tests import plain

def check(function, *args):
    text = jax.jit(function).lower(*args).compile().as_text()
    moves = r"= (.*?) (?:all-gather|all-to-all|collective-permute|all-reduce)"
    print([shapes for shapes in re.findall(moves, text) if re.search(r"\\[\\d", shapes)])

for size in (2, 6):
    scenario = plain.small("downlink", cluster_size=size, field="real")
    drops = plain.drops(scenario, plain.drawn(scenario, 8))
    (blocks,) = drops.slots
    def public(h, clusters):
        return cj.ascent_w(cj.evd(h, 2), h, clusters, link="downlink", snr=1.0)
    check(public, blocks.h, blocks.clusters)
method = plain.method(scenario, "gd", start="local-mmse", step_size=0.1, rounds=1)
check(lambda drops: drops.problem.run(method, drops).rates, drops)
"""


def test_no_draws_data_moves_between_devices():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4"}
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", SHARDED], env=environment, cwd=root)
    assert output.split() == [b"[]"] * 3


@pytest.fixture
def accelerator_paths(monkeypatch):
    jax.clear_caches()
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    yield
    jax.clear_caches()


@pytest.mark.parametrize("rrhs, users, size", [(7, 3, 1), (7, 3, 3), (35, 70, 33)])
def test_an_accelerators_paths_are_as_accurate(accelerator_paths, rrhs, users, size):
    rng = np.random.default_rng(0)
    gain = 10 ** rng.uniform(-4, 0, (1, rrhs, users)) * np.array([1, 1e3, 1e5])[:, None, None]
    h = plain.gaussian(rng, (3, rrhs, 8, users), "complex") * gain[:, :, None] ** 0.5
    h /= (abs(h[-1]) ** 2).sum() ** 0.5 / 900
    f, members = cj.evd(plain.single(h), 2) @ h, plain.clusters(gain, size)
    strongest = np.linalg.svd(h, compute_uv=False)[..., :2]
    np.testing.assert_allclose(np.linalg.norm(f, axis=-1), strongest, rtol=0.02)
    ours = cj.downlink_rates(f, members, snr=1.0)
    np.testing.assert_allclose(ours, plain.rates(np.asarray(f), members, "downlink"), atol=0.01)


def test_an_accelerators_singular_vectors(accelerator_paths):
    a = plain.single(plain.gaussian(np.random.default_rng(0), (2, 140, 5), "complex"))
    left, values = map(np.asarray, lapack.left_singular(jax.numpy.asarray(a)))
    np.testing.assert_allclose(np.linalg.norm(left.conj().mT @ a, axis=-1), values, rtol=1e-4)
    np.testing.assert_allclose(values, np.linalg.svd(a, compute_uv=False), rtol=1e-4)
