"""A compressed NumPy archive that cannot unpack to much more than a real model of its size does.

Trained weights hardly compress. What does is the zeros of the dense weight matrices, so those alone are free.
Every size that a file declares is charged against its allowance before anything of that size is made.
"""

from __future__ import annotations

import io
import math
import zipfile
from typing import IO

import numpy as np
from numpy.lib import format as npy

from gqsim.rnn.spiking.export import LARGEST_DENSE

DESCRIPTION = "description"
SMALL = 2**22
"""Bytes that any file may unpack to."""
MOST_COMPRESSION = 12
"""And so many times its own size."""
MOST_MATRICES = 4
"""Two weight matrices for a model, and two for its readout."""
TEXT_COST = 3
"""JSON text counts so many times, since it grows when it is parsed."""


def _allowance(file_size: int) -> int:
    return SMALL + MOST_COMPRESSION * file_size


def write(file: IO[bytes], description: str, arrays: dict[str, np.ndarray]) -> None:
    """Compress, unless a reader would then refuse the file."""
    members = {DESCRIPTION: np.frombuffer(description.encode(), np.uint8), **arrays}
    packed = io.BytesIO()
    np.savez_compressed(packed, **members)  # type: ignore[arg-type]
    matrices = [key for key, array in arrays.items() if _is_matrix(array.shape, array.dtype)][:MOST_MATRICES]
    cost = sum(8 * np.count_nonzero(arrays[key]) for key in matrices) + TEXT_COST * len(description)
    cost += sum(_cost(array.shape, array.dtype) for key, array in arrays.items() if key not in matrices)
    if 2 * cost <= _allowance(packed.tell()):  # the other half is for the rows of sparse matrices
        file.write(packed.getbuffer())
    else:
        np.savez(file, **members)  # type: ignore[arg-type]


def _is_matrix(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    """Whether this could be a dense weight matrix that is large enough to matter."""
    return dtype == np.float64 and len(shape) == 2 and 64 < shape[0] == shape[1] <= LARGEST_DENSE


def _cost(shape: tuple[int, ...], dtype: np.dtype) -> int:
    """Bytes once it is used as floats. An empty array counts as if it were not, since its shape is used too."""
    return math.prod(max(size, 1) for size in shape) * max(dtype.itemsize, 8)


class Reader:
    """Reads each member once, and raises ValueError when the allowance is spent."""

    def __init__(self, file: IO[bytes]) -> None:
        self._left, self._matrices = _allowance(file.seek(0, io.SEEK_END)), 0
        self._zip = zipfile.ZipFile(file)
        self._unread = {member.filename.removesuffix(".npy"): member for member in self._zip.infolist()}

    def description(self) -> bytes:
        text = self._read(DESCRIPTION, as_text=True)
        return text.tobytes()

    def array(self, key: str) -> np.ndarray:
        return self._read(key, as_text=False)

    def charge_for_sparse(self, shape: tuple[int, int]) -> None:
        """A sparse matrix takes memory for each row, and its products for each column, however empty it is."""
        rows, columns = shape
        self._charge(4 * (abs(int(rows)) + abs(int(columns))))

    def check_all_read(self) -> None:
        if self._unread:
            raise ValueError("it holds arrays that are no part of the model")

    def _charge(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise ValueError("it unpacks to far more than a model of its size does")

    def _read(self, key: str, *, as_text: bool) -> np.ndarray:
        if key not in self._unread:
            raise ValueError(f"the array {key!r:.40} is missing, or is used twice")
        member = self._unread.pop(key)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it has another kind of compression")  # which zipfile would unpack all at once
        with self._zip.open(member) as stream:
            if npy.read_magic(stream) != (1, 0):  # later versions may declare a header of any length
                raise ValueError("an array has a header of another version")
            shape, _, dtype = npy.read_array_header_1_0(stream)
            if dtype.kind in "OV" or math.prod(shape) * dtype.itemsize != member.file_size - stream.tell():
                raise ValueError("an array is not what its header says")
            zeros_are_free = not as_text and self._matrices < MOST_MATRICES and _is_matrix(shape, dtype)
            if not zeros_are_free:
                self._charge(TEXT_COST * member.file_size if as_text else _cost(shape, dtype))
            stream.seek(0)
            array = npy.read_array(stream, allow_pickle=False)  # reading to the end tests the checksum
        if zeros_are_free:
            self._matrices += 1
            self._charge(8 * int(np.count_nonzero(array)))
        return array
