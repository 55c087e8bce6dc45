"""Writes named arrays as .npz, a block at a time, or as .mat."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from cranjax.evaluation.spool import blocks

MAT_V5_BYTES = 2**31  # MATLAB's limit for one variable in the format that Octave and SciPy read too


def write_npz(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """Like `np.savez`, with any text as a name, and without holding a mapped array in memory."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = np.lib.format.header_data_from_array_1_0(array) | {"fortran_order": False}
                np.lib.format.write_array_header_1_0(member, header)
                for block in blocks(array):
                    member.write(block.tobytes())


def write_mat(path: Path, variables: Mapping[str, Any]) -> None:
    """Dicts become structs, None becomes NaN, and names become ones that MATLAB allows."""
    import hdf5storage  # these are slow to import
    import scipy.io

    if all(
        getattr(value, "nbytes", 0) < MAT_V5_BYTES for value in jax.tree.leaves(dict(variables))
    ):
        scipy.io.savemat(str(path), _for_matlab(variables), appendmat=False, long_field_names=True)
    else:
        hdf5storage.savemat(str(path), _for_matlab(variables), appendmat=False)


def _for_matlab(value: Any) -> Any:
    if isinstance(value, Mapping):
        struct: dict[str, Any] = {}
        for key, item in value.items():
            name = re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", key, flags=re.ASCII))[:56]
            while name in struct:
                name += f"_{len(struct)}"
            struct[name] = _for_matlab(item)
        return struct
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        return _for_matlab({key: [item[key] for item in value] for key in value[0]})
    if isinstance(value, list | tuple):
        return np.array([_for_matlab(item) for item in value])
    if isinstance(value, np.memmap):
        return np.asarray(value)
    return np.nan if value is None else value
