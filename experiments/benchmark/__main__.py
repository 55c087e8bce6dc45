"""`python -m experiments.benchmark [kernels] [release] [features] [scale]`; all by default.

The part `accelerator` is run only by name.
It and `kernels` need PyTorch: `pip install ".[benchmark]"`.
"""

import importlib
import subprocess
import sys

PARTS = {
    "kernels": ("kernels", "main"),
    "release": ("features", "against_release"),
    "features": ("features", "main"),
    "scale": ("features", "scale"),
    "accelerator": ("accelerator", "main"),
}

if len(parts := sys.argv[1:] or list(PARTS)[:-1]) > 1:
    for part in parts:  # each in its own process, since children inherit their parent's peak memory
        subprocess.run([sys.executable, "-m", "experiments.benchmark", part], check=True)
else:
    module, function = PARTS[parts[0]]
    print(f"\n== {parts[0]}", flush=True)
    getattr(importlib.import_module(f"experiments.benchmark.{module}"), function)()
