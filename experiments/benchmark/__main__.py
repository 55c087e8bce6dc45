"""`python -m experiments.benchmark [kernels] [features] [scale]`; all three by default.

`kernels` needs PyTorch: `pip install ".[benchmark]"`.
"""

import importlib
import sys

PARTS = {
    "kernels": ("kernels", "main"),
    "features": ("features", "main"),
    "scale": ("features", "scale"),
}

for part in sys.argv[1:] or PARTS:
    module, function = PARTS[part]
    print(f"\n== {part}")
    getattr(importlib.import_module(f"experiments.benchmark.{module}"), function)()
