"""The accuracy tests and the kernels' speed on whatever device JAX sees, as a table to send us."""

import os
import platform
import subprocess
import sys

ACCURACY = ["tests/numerics", "tests/fronthaul/test_rates.py", "tests/feedback/test_rates.py"]


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs memory too
    pytest = [sys.executable, "-m", "pytest", "-q", "--tb=line"]
    tests = subprocess.run([*pytest, *ACCURACY], capture_output=True, text=True)

    import jax  # only now, since a TPU serves one process at a time
    import torch

    import cranjax as cj
    from experiments.benchmark import kernels

    theirs = "cuda" if jax.default_backend() == "gpu" and torch.cuda.is_available() else "cpu"
    torch.set_default_device(theirs)
    print(f"cranjax {cj.__version__}, Python {platform.python_version()}, {platform.platform()}")
    print(f"jax {jax.__version__} on {jax.devices()[0].device_kind}; ", end="")
    print(f"torch {torch.__version__} on {theirs}; {os.process_cpu_count()} cores")
    lines = (tests.stdout + tests.stderr).splitlines()
    print("accuracy:", *[x for x in lines[:-1] if x.startswith(("FAILED", "ERROR"))], *lines[-1:])
    print(f"{'per draw':50} {'cranjax':>11} {'PyTorch':>11}  ratio")
    on_cpu = jax.default_backend() == "cpu"
    kernels.rate_and_gradient((64,) if on_cpu else (64, 2048), 16 if on_cpu else 256)
    sys.exit(tests.returncode)
