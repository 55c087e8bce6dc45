import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import cranjax as cj
from cranjax.cli import flags, runtime
from cranjax.core.entries import Entry
from cranjax.core.loading import load
from cranjax.systems import SYSTEMS
from tests import plain

SMALL = [*plain.SMALL_FLAGS, "--field=real", "--draws=8"]


def summary(folder):
    return json.loads(Path(folder, "results.json").read_text())


def test_evaluate_from_a_flag_file_and_again_from_its_report(cli):
    Path("my method.py").write_text("def strongest(local, dims):\n    return local.h[:, :dims].T\n")
    Path("run.flags").write_bytes(
        "\r\n".join(["# a comment", *SMALL, "--seed='3'"]).encode("utf-8-sig")
    )
    methods = "--methods=evd,[red]firm=local-mmse:regulariser=5,my method.py:strongest"
    status, output, _ = cli("evaluate", "--flagfile=run.flags", methods, "--out=a")
    first = summary("a")
    assert status == 0 and list(first["methods"]) == ["evd", "[red]firm", "strongest"]
    assert "[red]firm" in output and f"{first['methods']['evd']['mean_rate']:.3f}" in output
    assert first["methods"]["[red]firm"]["settings"] == {"regulariser": 5}
    assert first["seed"] == 3 and first["versions"]["cranjax"] == cj.__version__
    assert np.load("a/designs.npz")["evd"].shape == (8, 7, 2, 8)
    assert all(
        Path("a", f"cdf_{of}.{kind}").exists()
        for of in ("users", "draws")
        for kind in ("png", "pdf")
    )

    assert "--overwrite" in cli(*shlex.split(first["command"])[1:], "--out=a")[2]
    assert cli(*shlex.split(first["command"])[1:], "--out=b")[0] == 0
    for label, figures in summary("b")["methods"].items():
        assert figures["mean_rate"] == first["methods"][label]["mean_rate"]
    assert "evd (a)" in cli("plot", "a", "b", "--out=both")[1]


@pytest.mark.parametrize("name", ["h.npz", "h.mat"])
def test_generated_channels_give_the_same_result(cli, name):
    words = [
        "--scenario=m8-downlink",
        "--rrhs=7",
        "--cluster_size=6",
        "--pilot_snr_db=5",
        "--seed=2",
    ]
    status, output, _ = cli("generate", *words, "--draws=8", f"--out={name}")
    assert status == 0 and "exists" in cli("generate", f"--out={name}")[2]
    suggested = shlex.split(output.splitlines()[-1].partition("cranjax ")[2])
    output = cli(*suggested, "--methods=local-mmse", "--out=file")[1]
    assert "--gap_db=6" in output and "--cluster_size=6" in output and "--snr_db=127.33" in output
    direct = cj.evaluate(
        "m8-downlink", "local-mmse", rrhs=7, cluster_size=6, pilot_snr_db=5, seed=2, draws=8
    )
    np.testing.assert_allclose(
        np.load("file/rates.npz")["local-mmse"], direct.rates["local-mmse"], atol=1e-4
    )


def test_inspect_shows_what_it_can_before_a_fault(cli):
    np.savez("h.npz", h=np.full((2, 7, 8, 14), 1e-5), M=8)
    status, output, _ = cli("inspect", "h.npz", "--cluster_size=7", "--snr_db=120")
    assert status == 0 and "rrh 7, antenna 8, user 14" in output
    assert "gain  -100.0 dB   SNR   20.0 dB" in output
    status, output, errors = cli("inspect", "h.npz", "--cluster_size=7", "--snr_db=0")
    assert status == 2 and "[2, 7, 8, 14]" in output and "-100 dB over the noise" in errors


def test_sweep_and_plot(cli):
    status, output, _ = cli(
        "sweep", *SMALL, "--methods=evd", "--over=gap_db", "--values=10,0", "--out=s"
    )
    assert status == 0 and "evd (gap_db=10)" in output
    points = list(csv.reader(Path("s/sweep.csv").read_text().splitlines()))[1:]
    assert [float(p[2]) for p in points] == [
        summary(f"s/gap_db={v}")["methods"]["evd"]["mean_rate"] for v in (0, 10)
    ]
    assert cli("plot", "s", "--out=again")[0] == 0
    assert Path("again/sweep.csv").read_text() == Path("s/sweep.csv").read_text()


@pytest.mark.parametrize(
    "line, message",
    [
        ("evalute", "did you mean evaluate"),
        ("evaluate --methods=evd,skech", "did you mean sketch"),
        ("evaluate --methods=evd,evd", "two methods are called 'evd'"),
        ("evaluate --methods=sketch:rows=3", "--rows does not apply to the method sketch"),
        ("evaluate --methods=evd:network_gains=false", "--network_gains does not apply"),
        ("evaluate --methods=global:sketch_rows=4", "--sketch_rows does not apply"),
        ("evaluate --methods=x=evd,x.entries=evd", "names a saved array"),
        ("evaluate --out=gs://bucket/run", "is remote"),
        ("train --out=s3://bucket/run", "is remote"),
        ("generate --out=gs://bucket/h.npz", "is remote"),
        ("sweep --methods=evd --over=rounds --values=1,2", "none of these methods reads"),
        ("train --method=local-dnn --rounds=2 --out=x", "does not apply to training local-dnn"),
        ("train --batch_size=65536 --antennas=1024 --out=x", "smaller --batch_size"),
        ("evaluate --methods=gone.py:f", "no file gone.py"),
        ("evaluate --methods=", "nothing to compare"),
        ("evaluate --scenario=m16-uplink", "choose from m8-uplink"),
        ("evaluate --draw=5", "draws"),
        ("evaluate --draws=many", "a whole number"),
        ("evaluate --draws=0", "from 1 to"),
        ("evaluate --draws=99999999999", "from 1 to 10,000,000"),
        ("evaluate --gap_db=nan", "--gap_db=nan"),
        ("evaluate --cluster_size=20", "has 19 radio heads; use 19 or fewer"),
        ("evaluate --dims=33", "32 antennas"),
        ("evaluate --rrhs=2000 --antennas=1024", "the limit is"),
        ("evaluate --methods=sketch --sketch_rows=40", "--sketch_rows=40"),
        ("evaluate --channels=gone.npy", "no file gone.npy"),
        ("evaluate --layout=sionna", "without --channels"),
        ("evaluate --quantiser=bfp", "without --bits"),
        ("evaluate --rrh_power_dbm=30", "downlink"),
        ("evaluate --methods=evd --objective=weighted --user_weights=1,2", "38 users"),
        ("evaluate --methods=meta-gru --checkpoint=gone", "holds no checkpoint"),
        ("evaluate --flagfile=gone.flags", "gone.flags"),
        ("evaluate m32-uplink", "unexpected argument"),
        ("frontier --budget=10", "takes 76 entries"),
        ("sweep --over=bits", "--values"),
        ("sweep --methods=evd --over=cluster_size --values=5,50", "--cluster_size=50"),
        ("train --method=meta-gru", "--out"),
        ("train --method=evd --out=x", "has no weights to train"),
        ("generate --out=h.npy", ".npz or .mat"),
        ("plot gone", "no results.json"),
    ],
)
def test_mistakes_get_one_sentence(cli, tmp_path, line, message):
    status, output, errors = cli(*line.split())
    assert status == 2 and message in errors and errors.count("\n") == 1
    assert not output and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words",
    [
        ["--help"],
        ["train", "--help"],
        ["evaluate", "--bits=99"],
        ["evaluate", "--methods=x"],
        ["evaluate", "--rounds=x"],
    ],
)
def test_help_and_flag_errors_do_not_load_jax(words):
    script = f"import sys, cranjax.cli.main as m; m.run({words}); print('jax' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.endswith("False\n") and "cranjax" in result.stdout + result.stderr


def test_help_lists_every_option_that_the_methods_have():
    for name, training in (("evaluate", False), ("train", True)):
        text = flags.manual(name)
        for system in SYSTEMS.values():
            methods = [load(Entry(m, m, {}), system) for m in system.methods]
            kinds = [m.Training for m in methods if hasattr(m, "Training")] if training else methods
            assert all(f"--{option} " in text for kind in kinds for option in kind.fields())


def test_overwrite_spares_inputs_and_other_peoples_files(cli):
    Path("out").mkdir()
    scipy.io.savemat("out/designs.mat", {"mine": np.ones((8, 7, 2, 8))})
    before = Path("out/designs.mat").read_bytes()
    run = ["evaluate", *SMALL, "--methods=evd", "--out=out", "--overwrite"]
    assert "not as cranjax wrote it" in cli(*run, "--mat")[2]
    assert cli(*run, "--designs=out/designs.mat")[0] == cli(*run)[0] == 0
    assert Path("out/designs.mat").read_bytes() == before
    assert "is an input" in cli(*run, "--designs=out/designs.npz")[2]
    with pytest.raises(cj.InputError, match="is an input"):
        scored = cj.evaluate(plain.small(field="real"), designs="out/designs.npz", draws=8)
        cj.save(scored, "out", overwrite=True)
    Path("out/table.tex").write_text("edited for a paper")
    assert "table.tex is not as cranjax wrote it" in cli(*run)[2]


def test_a_new_sweep_replaces_the_old_points_and_different_sweeps_are_not_joined(cli):
    sweep = ["sweep", *SMALL, "--methods=evd", "--over=bits"]
    assert cli(*sweep, "--values=4,6", "--out=s")[0] == 0
    Path("s/bits=4/notes.txt").write_text("mine")
    shutil.copytree("s/bits=6", "kept")
    assert "--overwrite" in cli(*sweep, "--values=8", "--out=s")[2]
    assert cli(*sweep, "--values=8", "--gap_db=0", "--out=s", "--overwrite")[0] == 0
    assert [str(p) for p in Path("s").glob("*/results.json")] == ["s/bits=8/results.json"]
    assert os.listdir("s/bits=4") == ["notes.txt"] and not Path("s/bits=6").exists()
    assert cli("plot", "s", "kept", "--out=both")[0] == 0 and not Path("both/sweep.csv").exists()


def test_the_cache_keeps_what_was_used_last(tmp_path):
    (tmp_path / "node").mkdir()
    for age in range(5):
        (file := tmp_path / "node" / f"{age}-cache").write_bytes(bytes(100))
        os.utime(file, (1000 - age, 0))
    runtime.trim(tmp_path, 250)
    assert sorted(os.listdir(tmp_path / "node")) == ["0-cache", "1-cache"]


@pytest.mark.parametrize(
    "address, gpus, expected",
    [("127.0.0.1:99", "3", ["127.0.0.1:99", [0]]), ("node7:99", "0,1", [None, None])],
)
def test_a_job_binds_to_loopback_if_told_and_takes_the_one_gpu_it_sees(
    monkeypatch, address, gpus, expected
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
    assert list(runtime.joining(flags.Own(coordinator=address)).values()) == expected
