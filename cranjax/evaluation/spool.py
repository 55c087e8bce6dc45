"""Arrays that grow on disk, so that memory does not grow with the number of draws."""

import mmap
import tempfile
from collections.abc import Iterator

import numpy as np

BLOCK_BYTES = 2**23


class Spool:
    """Collects chunks along their first axis, in single precision.

    With a `grid` of (slots, bands), a chunk comes one slot at a time, as [drop x band, ...].
    """

    def __init__(self, grid: tuple[int, ...] = ()) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._grid, self._count, self._slot = grid, 0, 0

    def append(self, chunk: np.ndarray, draws: int | None = None) -> None:
        """Keeps the chunk's first `draws`."""
        slots, bands = self._grid or (1, 1)
        self._dtype = np.dtype(np.complex64 if np.iscomplexobj(chunk) else np.float32)
        self._shape = *self._grid, *chunk.shape[1:]
        chunk = chunk.astype(self._dtype).reshape(len(chunk) // bands, -1)[:draws]
        for number, part in enumerate(chunk if slots > 1 else [chunk], self._count):
            self._file.seek((number * slots + self._slot) * chunk[0].nbytes)
            self._file.write(part.tobytes())
        self._slot = (self._slot + 1) % slots
        self._count += len(chunk) * (self._slot == 0)

    def finish(self) -> np.ndarray:
        """The whole array, mapped from a file that goes when the array does."""
        with self._file:
            self._file.flush()
            return np.memmap(self._file, self._dtype, "r", shape=(self._count, *self._shape))


def blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Copies of successive parts of `array`, letting go of a mapped array's pages on the way."""
    mapped = array.base
    while array.ndim > 3 and array[:1].nbytes > BLOCK_BYTES and array.flags.c_contiguous:
        array = array.reshape(-1, *array.shape[2:])
    step = max(1, BLOCK_BYTES // max(1, array[:1].nbytes))
    for first in range(0, len(array), step):
        yield np.array(array[first : first + step])
        if isinstance(mapped, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            mapped.madvise(mmap.MADV_DONTNEED)
