"""Tables of which threads keep parts in copies of their own: see `Layout.set_apart`. Python sees them whole."""

import bisect
from collections.abc import Iterator
from typing import Any

import numpy as np

from isocortex.engine.programs.layout import Split


class SplitTables:
    """`splits` are in order of offset. A table is whole from when Python asks for it until `share_out`."""

    def __init__(self, splits: list[Split], workspace: np.ndarray) -> None:
        self._splits, self._workspace = splits, workspace
        self._starts = [workspace.ctypes.data + split.offset for split in splits]
        self.claim_all()

    def claim_all(self) -> None:
        """The whole workspace is about to be overwritten."""
        self._whole = set(range(len(self._splits)))

    def join(self, part: np.ndarray) -> np.ndarray:
        """Make whole the table that this array begins in, if there is one."""
        number = bisect.bisect_right(self._starts, part.ctypes.data) - 1 if self._splits else -1
        if number >= 0 and number not in self._whole:
            for table, copy, chosen in self._parts(number):
                if part.ctypes.data >= self._starts[number] + table.nbytes:
                    return part
                table[:, chosen] = copy[:, chosen]
            self._whole.add(number)
        return part

    def share_out(self) -> None:
        while self._whole:
            for table, copy, chosen in self._parts(self._whole.pop()):
                copy[:, chosen] = table[:, chosen]

    def _parts(self, number: int) -> Iterator[tuple[np.ndarray, np.ndarray, Any]]:
        offset, shape, dtype, parts, shifts = self._splits[number]
        table = np.ndarray(shape, dtype, self._workspace, offset)
        for chosen, shift in zip(parts, shifts, strict=True):
            yield table, np.ndarray(shape, dtype, self._workspace, offset + shift), chosen
