"""`python -m experiments.benchmark [kernels] [features] [scale]`; all three by default.

`kernels` needs PyTorch: `pip install ".[benchmark]"`.
"""

import importlib
import subprocess
import sys

PARTS = {
    "kernels": ("kernels", "main"),
    "features": ("features", "main"),
    "scale": ("features", "scale"),
}

if len(parts := sys.argv[1:] or list(PARTS)) > 1:
    for part in parts:  # each in its own process, since children inherit their parent's peak memory
        subprocess.run([sys.executable, "-m", "experiments.benchmark", part], check=True)
else:
    module, function = PARTS[parts[0]]
    print(f"\n== {parts[0]}", flush=True)
    getattr(importlib.import_module(f"experiments.benchmark.{module}"), function)()
