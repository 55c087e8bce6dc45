"""Opens .npy, .npz, .mat and HDF5 files as named variables, and loads only those that are used.

A field of a struct or a group is `outer.inner`. Cells, struct arrays and a glob of files become
leading axes of what they hold. Pickles are never loaded.
"""

import functools
import glob
import math
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cranjax.core.limits import MAX_LOADED_BYTES
from cranjax.errors import InputError, brief, reworded


class Variable(NamedTuple):
    shape: tuple[int, ...]
    kind: str  # its type, in the file's own words
    load: Callable[[], np.ndarray] | None = None  # None if it is no array of numbers
    size: int = 0  # in bytes, once loaded

    def __str__(self) -> str:
        return f"{list(self.shape)} {self.kind}" if self.load else f"({self.kind})"


Variables = dict[str, Variable]
Roots = dict[str, Callable[[], Any]]  # what each top-level name holds
NESTED = "cells or structs of unlike shapes"


class Store:
    """A file, a glob of files, a dict or a named tuple. A lone array is called `h`."""

    def __init__(self, given: Any) -> None:
        self.given, self._read = given, dict[str, Variables]()
        self.name = Path(given).name if isinstance(given, str | os.PathLike) else "the channels"
        if not isinstance(given, str | os.PathLike):
            named = given._asdict() if hasattr(given, "_asdict") else given
            named = named if isinstance(named, Mapping) else {"h": named}
            self.roots: Roots = {
                k: functools.partial(named.get, k) for k in named if named[k] is not None
            }
        elif Path(given).is_file():
            self.roots = _open(Path(given))
        else:
            files = [_open(path) for path in matching(given)]
            shared = (name for name in files[0] if all(name in file for file in files))
            across = lambda name: _cells([file[name]() for file in files])  # noqa: E731
            self.roots = {name: functools.partial(across, name) for name in shared}

    def variables(self, like: Callable[[str], Any] = lambda root: True) -> Variables:
        """All that lie under the chosen top-level names."""
        for root in (root for root in self.roots if root not in self._read and like(root)):
            try:
                self._read[root] = dict(_walk(root, self.roots[root]()))
            except Exception as error:  # which matters only if this one is wanted
                self._read[root] = {root: Variable((), f"unreadable: {brief(error)}")}
        return {k: v for root in self.roots if like(root) for k, v in self._read[root].items()}

    def get(self, name: str) -> Variable | None:
        return self.variables(lambda root: f"{name}.".startswith(f"{root}.")).get(name)

    def opener(self, *names: str) -> Callable[[], np.ndarray]:
        """For one variable, or for the real and imaginary halves of one."""
        found = []
        for name in names:
            if (variable := self.get(name)) is None:
                raise InputError(
                    f"{self.name} has no array '{name}'; it has {describe(self.variables())}"
                )
            if variable.load is None:
                raise InputError(
                    f"cannot read {name} in {self.name} {variable}; save it as one numeric array"
                )
            found.append(variable)
        if (size := sum(variable.size for variable in found)) > MAX_LOADED_BYTES:
            raise InputError(
                f"{names[0]} in {self.name} takes {size / 2**30:.0f} GiB, but the limit is "
                f"{MAX_LOADED_BYTES // 2**30} GiB; save it as one .npy, which is read in chunks"
            )
        loads: Any = [variable.load for variable in found]
        with _blaming(self.name):
            first, *second = (load() for load in loads)
        if not second:
            return first.view if size else loads[0]
        if (
            second[1:]
            or first.shape != second[0].shape
            or np.iscomplexobj(first)
            or np.iscomplexobj(second[0])
        ):
            raise InputError(
                f"{'+'.join(names)} in {self.name} must be two real arrays of one shape"
            )
        return (first + np.complex64(1j) * second[0]).view


def matching(pattern: str | os.PathLike) -> list[Path]:
    """The file, or those of a glob in natural order, so that 2 comes before 10."""
    names = [os.fspath(pattern)] if Path(pattern).is_file() else glob.glob(os.fspath(pattern))
    if not (names := [name for name in names if Path(name).is_file()]):
        raise InputError(f"there is no file {pattern}")
    return [
        Path(name)
        for name in sorted(names, key=lambda x: re.sub(r"\d+", lambda n: n[0].zfill(20), x))
    ]


def describe(variables: Variables) -> str:
    listed = [f"{name} {list(v.shape) if v.load else v}" for name, v in variables.items()]
    return ", ".join(listed[:12] + ["and more, which `cranjax inspect` lists"] * bool(listed[12:]))


def _walk(name: str, node: Any) -> Iterator[tuple[str, Variable]]:
    if isinstance(node, Variable):
        yield name, node
    elif isinstance(node, Mapping):
        for field, value in node.items():
            yield from _walk(f"{name}.{field}", value)
    elif (node := np.asarray(node)).dtype.names:  # a struct, or an array of them
        fields = {k: node[k].item() if node.size == 1 else node[k] for k in node.dtype.names}
        yield from _walk(name, fields)
    elif node.dtype == object and node.size:
        leading = tuple(length for length in node.shape if length > 1) or (1,)
        items = [dict(_walk(name, item)) for item in node.flat]
        for path in dict.fromkeys(path for item in items for path in item):
            yield path, _stacked([item.get(path, Variable((), NESTED)) for item in items], leading)
    else:
        yield name, _numeric(node.shape, node.dtype, node.view)._replace(size=0)


def _stacked(parts: list[Any], leading: tuple[int, ...]) -> Variable:
    if len({(part.shape, bool(part.load)) for part in parts}) > 1:
        return Variable((), NESTED)
    shape = leading + parts[0].shape
    load = parts[0].load and (lambda: np.stack([part.load() for part in parts]).reshape(shape))
    return Variable(
        shape, parts[0].kind, load, max(sum(p.size for p in parts), 8 * math.prod(shape))
    )


def _numeric(shape: tuple[int, ...], dtype: np.dtype, load: Callable[[], np.ndarray]) -> Variable:
    if dtype.kind not in "iufc":
        return Variable(
            shape, "Python objects, which are never loaded" if dtype.hasobject else dtype.name
        )
    return Variable(shape, dtype.name, load, math.prod(shape) * dtype.itemsize)


def _cells(items: list, shape: Any = -1) -> np.ndarray:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _open(path: Path) -> Roots:
    readers = {".npy": _npy, ".npz": _npz, ".mat": _mat, ".h5": _hdf5, ".hdf5": _hdf5}
    if path.suffix.lower() not in readers:
        raise InputError(f"{path} is not a .npy, .npz, .mat or .h5 file; save it as one of those")
    with _blaming(path.name):
        return readers[path.suffix.lower()](path)


def _npy(path: Path) -> Roots:
    """It is mapped afresh for each use, so that the pages it has read leave memory."""
    with path.open("rb") as file:
        variable = _numeric(*_header(file), lambda: np.lib.format.open_memmap(path, mode="r"))
    return {"h": lambda: variable._replace(size=0)}


def _npz(path: Path) -> Roots:
    def load(name: str) -> np.ndarray:
        with np.load(path, allow_pickle=False) as archive:
            return archive[name]

    def variable(member: str) -> Variable:
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            return _numeric(*_header(file), functools.partial(load, member))

    with zipfile.ZipFile(path) as archive:
        return {m.removesuffix(".npy"): functools.partial(variable, m) for m in archive.namelist()}


def _header(file: Any) -> tuple[tuple[int, ...], np.dtype]:
    old = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _mat(path: Path) -> Roots:
    import h5py  # these are slow to import, and most runs read no .mat file
    import scipy.io

    if h5py.is_hdf5(path):
        return _hdf5(path)
    with path.open("rb") as file:
        if file.read(2) == b"# ":
            raise InputError(f"{path} is in Octave's text format; save it again with `save -v7`")

    def held(name: str, shape: tuple[int, ...], kind: str) -> Any:
        load = lambda: scipy.io.loadmat(path, variable_names=[name], appendmat=False)[name]  # noqa: E731
        if re.fullmatch(r"double|single|u?int\d+", kind):
            return Variable(shape, kind, load, 8 * math.prod(shape))
        small = path.stat().st_size <= MAX_LOADED_BYTES
        return load() if kind in ("cell", "struct") and small else Variable(shape, kind)

    listed = scipy.io.whosmat(str(path), appendmat=False)
    return {entry[0]: functools.partial(held, *entry) for entry in listed}


def _hdf5(path: Path) -> Roots:
    """MATLAB stores axes in reverse, complex numbers as pairs, and cells as references."""
    import h5py

    with h5py.File(path) as file:
        names, matlab = [name for name in file if name[0] != "#"], file.userblock_size == 512

    def load(name: str) -> np.ndarray:
        with h5py.File(path) as file:
            array = file[name][...]
        array = array["real"] + np.complex64(1j) * array["imag"] if array.dtype.names else array
        return array.T if matlab else array

    def held(node: Any) -> Any:
        if isinstance(node, h5py.Group):
            return {name: held(child) for name, child in node.items() if child}
        if node.dtype == h5py.ref_dtype:
            return _cells([held(node.file[ref]) for ref in node[...].flat], node.shape).T
        kind = node.attrs.get("MATLAB_class", b"double").decode()
        if "MATLAB_empty" in node.attrs or not re.fullmatch(r"double|single|u?int\d+", kind):
            return Variable((), kind)
        paired = node.dtype.names == ("real", "imag")
        dtype = np.result_type(node.dtype[0], np.complex64) if paired else node.dtype
        return _numeric(
            node.shape[:: -1 if matlab else 1], dtype, functools.partial(load, node.name)
        )

    def root(name: str) -> Any:
        with h5py.File(path) as file:
            return held(file[name])

    return {name: functools.partial(root, name) for name in names}


def _blaming(name: str) -> Any:
    return reworded(f"cannot read {name}: it is cut short, damaged or not of that format")
