import csv
import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cranjax as cj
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
    flags = [
        "--scenario=m8-downlink",
        "--rrhs=7",
        "--cluster_size=6",
        "--pilot_snr_db=5",
        "--seed=2",
    ]
    status, output, _ = cli("generate", *flags, "--draws=8", f"--out={name}")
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
        ("evaluate --methods=sketch:rows=3", "unknown setting 'rows'"),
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
        ("train --method=evd --out=x", "unknown learned method"),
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
    [["--help"], ["train", "--help"], ["evaluate", "--bits=99"], ["evaluate", "--methods=x"]],
)
def test_help_and_flag_errors_do_not_load_jax(words):
    script = f"import sys, cranjax.cli.main as m; m.run({words}); print('jax' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.endswith("False\n") and "cranjax" in result.stdout + result.stderr
