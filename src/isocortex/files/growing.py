"""A .npy file that grows by rows, and is a whole, readable array after each addition."""

import io
import itertools
import os
import re
from pathlib import Path

import numpy as np

from isocortex.errors import FileError

LONGEST_NAME = 80


def file_for(folder: str | os.PathLike[str], label: str) -> Path:
    """A label cannot lead out of the folder."""
    name = re.sub(r"[^\w-]+", "-", label).strip("-")[:LONGEST_NAME] or "recording"
    return Path(folder).absolute() / f"{name}.npy"


class GrowingArray:
    """Never overwrites: if `path` exists, the file is NAME.2.npy, or NAME.3.npy, and so on."""

    def __init__(self, path: Path, row_shape: tuple[int, ...]) -> None:
        self._row_shape, self._rows = row_shape, 0
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            for number in itertools.count(1):
                self.path = path if number == 1 else path.with_suffix(f".{number}.npy")
                try:
                    with self.path.open("xb") as file:
                        self._end = file.write(self._header(0))
                    break
                except FileExistsError:
                    continue
        except OSError as error:
            raise FileError(f"Cannot write {path}: {error.strerror}.") from error

    def _header(self, rows: int) -> bytes:
        """NumPy pads the header so that its length does not change as the first axis grows."""
        header = io.BytesIO()
        fields = {"descr": np.dtype(np.float64).str, "fortran_order": False, "shape": (rows, *self._row_shape)}
        np.lib.format.write_array_header_1_0(header, fields)
        return header.getvalue()

    def append(self, rows: np.ndarray) -> None:
        try:
            with self.path.open("r+b") as file:
                file.seek(self._end)
                file.write(rows.tobytes())
                file.flush()
                file.seek(0)
                file.write(self._header(self._rows + len(rows)))
        except OSError as error:
            raise FileError(f"Cannot write {self.path}: {error.strerror}.") from error
        self._rows, self._end = self._rows + len(rows), self._end + rows.nbytes

    def read(self) -> np.ndarray:
        return np.load(self.path, mmap_mode="r")

    def __len__(self) -> int:
        return self._rows
