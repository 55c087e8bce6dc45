"""Jitted functions that a command keeps on disk, so that the next need not even trace them.

JAX's own cache finds compiled code from the traced program, and tracing is most of a short run.
Here the traced program is found from the arguments' types and cranjax's source. Nothing else may
then shape it, so the store is open only in a process that runs no code but ours.
"""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.metadata
import inspect
import io
import itertools
import os
import pickle
import types
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
from jaxtyping import PyTree

from cranjax.core import mesh
from cranjax.numerics.devices import on_cpu
from cranjax.numerics.precision import is_concrete

LEVEL = "xla_backend_optimization_level"  # at 1, a CPU's code compiles 40% sooner, and runs as fast
# JAX exports these only if told to, since another jaxlib may lack them. No other reads our files.
UNSTABLE_CALLS = ["tridiagonal_solve_perturbed_ffi"]
UNSTABLE_CALLS += [f"lapack_{kind}mqr_ffi" for kind in ("sor", "dor", "cun", "zun")]

_READY: dict[tuple, "_Code"] = {}
_store: Path | None = None


def keep_in(folder: str | None) -> None:
    global _store
    _store = Path(folder) if folder and jax.device_count() == 1 else None


def rehearse(runs: Iterable[Callable[[Callable], Any]]) -> None:
    """Compiles on all cores at once. Each run takes a stand-in for a stopwatch."""
    pool = ThreadPoolExecutor(min(os.process_cpu_count() or 1, 8))
    try:
        for run in runs if _store else ():
            run(lambda side, program, *args: program.rehearse(pool, *args))
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def make_room(share: float = 0.75) -> None:
    """Drops all compiled code, if it has used that share of the process's mappings."""
    if is_crowded(share):
        jax.clear_caches()
        _READY.clear()


def is_crowded(share: float = 0.75) -> bool:
    """Compiled code takes many memory mappings, and XLA crashes at Linux's limit."""
    own, most = Path("/proc/self/maps"), Path("/proc/sys/vm/max_map_count")
    full = most.exists() and own.read_bytes().count(b"\n") > share * int(most.read_bytes())
    return mesh.anywhere(full)


@jax.tree_util.register_static
class _Static(tuple):
    """(name, value) pairs."""


@dataclasses.dataclass
class _Code:
    shapes: PyTree  # of the result
    function: Callable[[], Callable]  # which waits for the compiler
    calls: Iterator[int] = dataclasses.field(default_factory=itertools.count)


class Program:
    """`jax.jit`, for a pure function."""

    def __init__(self, function: Callable, static: tuple[str, ...]) -> None:
        def run(fixed: _Static, traced: dict) -> PyTree:
            bound = inspect.BoundArguments(self._signature, traced | dict(fixed))  # type: ignore[arg-type]
            return function(*bound.args, **bound.kwargs)

        run.__name__, self._name = function.__name__, (function.__module__, function.__qualname__)
        self._jitted, self._signature = jax.jit(run), inspect.signature(function)
        self._static = static

    def __call__(self, *args: Any, **options: Any) -> Any:
        if _store and is_concrete(args, options):
            return self.ready(*args, **options)[0]()
        return self._jitted(*self._arguments(args, options))

    def ready(self, *args: Any, **options: Any) -> tuple[Callable[[], Any], bool]:
        """This call, compiled, and whether it is the first of its code."""
        code = self._code(args := self._arguments(args, options), None)
        return functools.partial(code.function(), *args), not next(code.calls)

    def rehearse(self, pool: Executor, *args: Any) -> PyTree:
        """The shapes of this call's result, while the pool compiles or loads it."""
        return self._code(self._arguments(args, {}), pool).shapes

    def _code(self, args: tuple, pool: Executor | None) -> _Code:
        leaves, structure = jax.tree.flatten(args)
        kinds = (self._name, jax.enable_x64.value, structure, *map(jax.typeof, leaves))
        if kinds not in _READY:
            make_room()
            _READY[kinds] = self._compiled(args, _file(kinds), pool)
        return _READY[kinds]

    def _arguments(self, args: tuple, options: dict) -> tuple:
        given = self._signature.bind(*args, **options).arguments
        return _Static((name, given.pop(name)) for name in self._static if name in given), given

    def _compiled(self, args: tuple, file: Path | None, pool: Executor | None) -> _Code:
        leaves, inputs = jax.tree.flatten(args)
        if not (kept := file and (_read(file) or self._kept(inputs, leaves, file))):
            compiled = self._jitted.lower(*args).compile()  # which fills its cache
            return _Code(compiled.out_info, lambda: self._jitted)
        exported, outputs = kept
        lowered = jax.jit(exported.call).lower(*_plain(leaves))
        ours = on_cpu() and LEVEL not in os.getenv("XLA_FLAGS", "")
        options: Any = {LEVEL: 1} if ours else None
        finish = functools.partial(lowered.compile, options)
        flat = pool.submit(finish).result if pool else functools.cache(finish)

        def loaded() -> Callable:
            function = flat()
            return lambda *args: outputs.unflatten(function(*_plain(jax.tree.leaves(args))))

        return _Code(outputs.unflatten(lowered.out_info), loaded)

    def _kept(self, inputs: Any, leaves: list, file: Path) -> tuple | None:
        """Nothing, if it cannot be exported or written. A fault of its own shows under `jit`."""
        structures = []

        def flat(*plain: Any) -> list:
            given = (
                jax.random.wrap_key_data(x, impl=jax.random.key_impl(like)) if _is_key(like) else x
                for x, like in zip(plain, leaves, strict=True)
            )
            results, structure = jax.tree.flatten(self._jitted(*inputs.unflatten(given)))
            if any(map(_is_key, results)):
                raise TypeError("keys do not survive export")
            structures.append(structure)
            return results

        with contextlib.suppress(Exception):
            checks = list(map(jax.export.DisabledSafetyCheck.custom_call, UNSTABLE_CALLS))
            exported = jax.export.export(jax.jit(flat), disabled_checks=checks)(*_plain(leaves))
            draft = file.with_name(f"{os.getpid()}-{file.name}")
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(pickle.dumps((exported.serialize(), structures[0])))
            draft.replace(file)
        return _read(file)


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _plain(leaves: list) -> list:
    return [jax.random.key_data(leaf) if _is_key(leaf) else leaf for leaf in leaves]


def _read(file: Path) -> tuple | None:
    """The exported program and the structure of its result, unless they are missing or damaged."""
    with contextlib.suppress(Exception):
        code, outputs = pickle.loads(file.read_bytes())
        return jax.export.deserialize(code), outputs
    return None


def program(*static: str) -> Callable[[Callable], Program]:
    """Makes a function a `Program`, with these arguments static."""
    return functools.partial(Program, static=static)


class _Describer(pickle.Pickler):
    """Writes functions and classes as their names. Ours may close over nothing."""

    def persistent_id(self, thing: Any) -> str | None:
        if isinstance(thing, jax.core.AbstractValue):
            return repr(thing)
        if isinstance(thing, types.MethodType) or not hasattr(thing, "__qualname__"):
            return None
        name = f"{getattr(thing, '__module__', '')}.{thing.__qualname__}"
        if name.startswith("cranjax") and "<" in name:
            raise pickle.PicklingError(name)
        return name


def _file(kinds: tuple) -> Path | None:
    describer = _Describer(description := io.BytesIO())
    describer.fast = True  # so that equal objects need not be the same one
    with contextlib.suppress(pickle.PicklingError, TypeError):
        if _store:
            describer.dump((kinds, _environment()))
            return _store / f"{hashlib.sha256(description.getvalue()).hexdigest()}-cache"
    return None


@functools.cache
def _environment() -> tuple:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return (
        hashlib.sha256(b"".join(file.read_bytes() for file in sources)).digest(),
        [importlib.metadata.version(name) for name in ("jax", "jaxlib", "flax", "numpy", "optax")],
        sorted(item for item in os.environ.items() if item[0].startswith(("JAX_", "XLA_"))),
        (os.process_cpu_count(), jax.default_backend()),
    )
