import gc
import importlib
import os
import subprocess
import sys

import pytest
from hypothesis import settings
from jaxtyping import install_import_hook

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The tests' time is nearly all compilation. Unoptimised machine code gives the same numbers.
QUICK_COMPILATION = "--xla_llvm_disable_expensive_passes=true --xla_backend_optimization_level=0"
os.environ.setdefault("XLA_FLAGS", QUICK_COMPILATION)

gc.set_threshold(200_000)  # tracing makes objects by the million

install_import_hook("cranjax", importlib.import_module("tests.shapes").__name__ + ".checked")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compilation_cache(tmp_path_factory):
    """One cache for all workers and subprocesses, which keeps the tests out of the user's own."""
    import jax

    from cranjax.numerics.lapack import single_threaded_blas

    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(shared / "compiled"))
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    jax.config.update("jax_numpy_rank_promotion", "raise")
    with single_threaded_blas():
        yield


@pytest.fixture(autouse=True)
def room_for_code():
    from cranjax.core.programs import make_room

    make_room()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in a fresh folder, and gives its status, output and errors."""
    from cranjax.cli.main import run

    monkeypatch.chdir(tmp_path)

    def call(*words):
        status = run([str(word) for word in words])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def launch(tmp_path):
    """Starts a command line as a process of its own."""
    started = []

    def start(*words, setup="", **environment):
        command = [sys.executable, "-c", f"{setup}\nimport cranjax.__main__", *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(
            subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment, **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
