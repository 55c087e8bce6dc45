"""Arrays that grow on disk, so that memory does not grow with the number of draws."""

import mmap
import tempfile
from collections.abc import Iterator

import numpy as np

BLOCK_BYTES = 2**23


class Spool:
    """Collects chunks along their first axis, in single precision."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._count = 0

    def append(self, chunk: np.ndarray) -> None:
        self._dtype = np.dtype(np.complex64 if np.iscomplexobj(chunk) else np.float32)
        self._shape = chunk.shape[1:]
        self._count += len(chunk)
        self._file.write(chunk.astype(self._dtype).tobytes())

    def finish(self) -> np.ndarray:
        """The whole array, mapped from a file that goes when the array does."""
        with self._file:
            self._file.flush()
            return np.memmap(self._file, self._dtype, "r", shape=(self._count, *self._shape))


def blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Copies of successive parts of `array`, letting go of a mapped array's pages on the way."""
    step = max(1, BLOCK_BYTES // max(1, array[:1].nbytes))
    for first in range(0, len(array), step):
        yield np.array(array[first : first + step])
        if isinstance(array.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            array.base.madvise(mmap.MADV_DONTNEED)
