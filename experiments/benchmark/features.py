"""Every feature through the command line and the API: time, compilation and memory."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EVERY = "single-cell,evd,modified-evd,local-mmse,local-dnn,gd,meta-gru,sketch,subspace,global"
COMMANDS = {
    "help": "--help",
    "flag error": "evaluate --bits=99",
    "bits and pilots": "evaluate --methods=sketch --bits=8 --signalling_bits=6 --pilot_snr_db=20",
    "feedback": "evaluate --scenario=nine-cell --out=OUT",
    "generate": "generate --draws=1000 --out=h.npz --overwrite",
    "inspect": "inspect h.npz",
    "evaluate a file": "evaluate --channels=h.npz --methods=local-mmse --out=OUT",
    "sweep": "sweep --methods=local-mmse --over=bits --values=6,8,10 --out=sweep --overwrite",
    "plot": "plot sweep --out=OUT",
    "cell-free": "evaluate --scenario=cell-free-uplink --methods=evd,sketch --draws=8 --out=OUT",
    "5G's codebooks": "evaluate --scenario=nine-cell --angular_spread_deg=5 --polarisations=2 "
    "--feedback_bits=58 --methods=adaptive,type1,type2 --out=OUT",
    "a grid": "evaluate --scenario=ofdm-uplink --out=OUT",
    "plan": "plan --scenario=ofdm-uplink --quantiser=entropy --fronthaul_gbps=0.75,1.5 --out=OUT",
    "train": "train --field=real --steps=200 --out=OUT",
}
RELEASE = "c293887"
WAITS = {  # and whether each is timed from a cold cache
    "evaluate --methods=evd,meta-gru,sketch --draws=1000": False,
    "evaluate --scenario=m8-uplink --methods=meta-gru,sketch --draws=16": False,
    "sweep --methods=meta-gru,sketch --over=gap_db --values=0,2,4,6,8,10 --draws=16": True,
    "frontier --field=real --draws=32": True,
}
CALLS = {  # each is a Python expression, with `s`, `h`, `gain`, `f`, `clusters` and `draws` at hand
    "sample_channels": "cj.sample_channels(key, s, draws)",
    "evd": "cj.evd(h, 2)",
    "downlink_rates": "cj.downlink_rates(f, clusters, snr=s.snr)",
    "ascent_f": "cj.ascent_f(f, clusters, link='downlink', snr=s.snr)",
    "beamformers": "cj.beamformers(f, clusters, snr=s.snr)",
    "evaluate meta-gru": "cj.evaluate(s, 'meta-gru', draws=draws)",
    "evaluate sketch": "cj.evaluate(s, 'sketch', draws=draws)",
}
_SCRIPT = """
import json, sys, time, jax, cranjax as cj
draws, times, s, key = int(sys.argv[1]), {}, cj.scenario("m32-downlink"), jax.random.key(0)
h, gain = cj.sample_channels(key, s, draws)
f, clusters = h[:, :, :2], cj.user_centric_clusters(gain, 17)
for name, call in json.loads(sys.argv[2]).items():
    jax.clear_caches()
    for _ in range(2):
        began = time.perf_counter()
        jax.block_until_ready(eval(call))
        times.setdefault(name, []).append(time.perf_counter() - began)
print(json.dumps(times))
"""


def command(line: str, folder: str, cache: str, **more: str) -> tuple[float, float]:
    """Seconds, and peak memory in GB, of one whole process."""
    words = line.replace("OUT", f"out-{time.monotonic_ns()}").split()
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(folder, cache))} | more
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "cranjax", *words], cwd=folder, env=environment, **quiet
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0 or "--bits=99" in words, f"cranjax {line} failed"
    return time.perf_counter() - began, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print(f"{'command line':24} {'first':>9} {'repeated':>9} {'memory':>8}")
        for number, (name, line) in enumerate(COMMANDS.items()):
            (first, memory), (again, _) = (command(line, folder, f"cache-{number}") for _ in "ab")
            print(f"{name:24} {first:7.2f} s {again:7.2f} s {memory:5.2f} GB", flush=True)
    for draws in (8, 256):
        script = [sys.executable, "-c", _SCRIPT, str(draws), json.dumps(CALLS)]
        print(f"\n{f'API, {draws} draws':24} {'first':>10} {'repeated':>12}")
        for name, (first, again) in json.loads(subprocess.check_output(script)).items():
            print(f"{name:24} {first:8.2f} s {1e3 * again:9.1f} ms", flush=True)


def against_release() -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive, old = f"{folder}/old.zip", f"{folder}/old"
        subprocess.run(["git", "archive", "--output", archive, RELEASE, "cranjax"], check=True)
        shutil.unpack_archive(archive, old)
        print(f"{'released':>10} {'now':>8}  ratio")
        for number, (line, cold) in enumerate(WAITS.items()):
            runs = [
                [
                    command(f"{line} --out=OUT", folder, f"{side}-{number}", **more)[0]
                    for side, more in (("then", {"PYTHONPATH": old}), ("now", {}))
                ]
                for _ in range(1 if cold else 2)
            ]
            for what, (then, now) in zip(("cold", "repeated"), runs, strict=False):
                print(f"{then:8.1f} s {now:6.1f} s {then / now:5.1f}x  {what}: {line}", flush=True)


def scale() -> None:
    many = "evaluate --field=real --methods=local-mmse --out=OUT --draws="
    lines = {f"{draws:,} draws": f"{many}{draws}" for draws in (1000, 100_000)}
    grid = (
        "evaluate --scenario=ofdm-downlink --methods=guided --out=OUT --draws={} --slots={}".format
    )
    lines |= {f"{d} drops of {s} slots": grid(d, s) for d, s in ((2, 48), (8, 48), (2, 192))}
    lines["190 radio heads"] = (
        f"evaluate --scenario=b190-downlink --methods={EVERY} --draws=1 --out=OUT"
    )
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, line) in enumerate(lines.items()):
            print(
                "{:24} {:7.1f} s {:5.2f} GB".format(
                    name, *command(line, folder, f"cache-{number}")
                ),
                flush=True,
            )
