"""Opens a .npy, .npz or .mat file as named numeric arrays. Pickles are never loaded."""

import math
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cranjax.core.limits import MAX_LOADED_BYTES
from cranjax.errors import InputError

# A .npy file is mapped afresh for each use, so that the pages it has read leave memory.
Opener = Callable[[], np.ndarray]


def open_arrays(path: Any) -> dict[str, Opener]:
    """The arrays of a file, a dict or a named tuple. A lone array is called `h`."""
    if not isinstance(path, str | os.PathLike):
        named = path._asdict() if hasattr(path, "_asdict") else path
        return _held(dict(named) if isinstance(named, Mapping) else {"h": named})
    path = Path(path)
    readers = {".npy": _npy, ".npz": _npz, ".mat": _mat}
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.suffix.lower() not in readers:
        raise InputError(f"{path} is not a .npy, .npz or .mat file; save it as one of those")
    try:
        arrays = readers[path.suffix.lower()](path)
    except InputError:
        raise
    except Exception as error:  # each format's library has its own kinds for a damaged file
        if "object" in str(error).lower() and "array" in str(error).lower():
            reason = "it holds Python objects, which are never loaded; save plain numeric arrays"
        else:
            detail = " ".join(str(error).split(". ")[0].split())[:100] or type(error).__name__
            reason = f"it is cut short, damaged or not a {path.suffix} file ({detail})"
        raise InputError(f"cannot read {path}: {reason}") from error
    numeric = {name: opener for name, opener in arrays.items() if opener().dtype.kind in "iufc"}
    if not numeric:
        raise InputError(f"{path} has no numeric array; save channels outside any struct or cell")
    return numeric


def describe(arrays: dict[str, Opener]) -> str:
    return ", ".join(f"{name} {list(opener().shape)}" for name, opener in arrays.items())


def _npy(path: Path) -> dict[str, Opener]:
    np.lib.format.open_memmap(path, mode="r")
    return {"h": lambda: np.lib.format.open_memmap(path, mode="r")}


def _npz(path: Path) -> dict[str, Opener]:
    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()))
    with np.load(path, allow_pickle=False) as archive:
        arrays = {}
        for name in archive:
            try:
                arrays[name] = archive[name]
            except ValueError as error:  # a dict of settings saved beside the channels is no fault
                if name == "h" or len(archive) == 1 or "Object arrays" not in str(error):
                    raise
    return _held(arrays)


def _mat(path: Path) -> dict[str, Opener]:
    import h5py  # these are slow to import, and most runs read no .mat file
    import hdf5storage
    import scipy.io

    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            _check_size(path, sum(getattr(item, "nbytes", 0) for item in file.values()))
    else:
        _check_size(path, sum(8 * math.prod(shape) for _, shape, _ in scipy.io.whosmat(str(path))))
    variables = hdf5storage.loadmat(str(path), appendmat=False)
    return _held({name: value for name, value in variables.items() if not name.startswith("__")})


def _held(values: dict[str, object]) -> dict[str, Opener]:
    return {name: np.asarray(value).view for name, value in values.items() if value is not None}


def _check_size(path: Path, size: int) -> None:
    if size > MAX_LOADED_BYTES:
        raise InputError(
            f"{path} holds {size / 2**30:.0f} GiB, but the limit for this format is "
            f"{MAX_LOADED_BYTES // 2**30} GiB; save it as .npy, which is read in chunks"
        )
