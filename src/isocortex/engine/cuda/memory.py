"""A machine's memory on the card."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from isocortex.engine.cuda.cards import Buffer, Card

PAGE_BYTES = 4096


class Mirror:
    """The card's copy of a workspace. Each page is current on one side: here once Python asks for it, until `send`."""

    def __init__(self, card: Card, workspace: np.ndarray) -> None:
        self._card, self._bytes = card, workspace.view(np.uint8)
        self._buffer, self._start = card.allocate(workspace.nbytes), workspace.ctypes.data
        self.address = self._buffer.address
        self._is_here = np.ones(-(-workspace.nbytes // PAGE_BYTES), bool)

    def pages_of(self, parts: list[np.ndarray]) -> np.ndarray:
        pages = [np.empty(0, np.int64)]
        for first, end in (byte_bounds(part) for part in parts if part.size):
            pages.append(np.arange((first - self._start) // PAGE_BYTES, -((self._start - end) // PAGE_BYTES)))
        return np.unique(np.concatenate(pages))

    def fetch(self, pages: np.ndarray) -> None:
        pages = pages[~self._is_here[pages]]
        for span in _spans(pages):
            self._card.download(self._bytes[span], self.address + span.start)
        self._is_here[pages] = True

    def claim_all(self) -> None:
        """The whole workspace is about to be overwritten here."""
        self._is_here[:] = True

    def send(self) -> None:
        for span in _spans(np.flatnonzero(self._is_here)):
            self._card.upload(self.address + span.start, self._bytes[span])
        self._is_here[:] = False


def _spans(pages: np.ndarray) -> list[slice]:
    runs = np.split(pages, np.flatnonzero(np.diff(pages) > 1) + 1) if len(pages) else []
    return [slice(int(run[0]) * PAGE_BYTES, (int(run[-1]) + 1) * PAGE_BYTES) for run in runs]


class Store:
    """Copies of arrays that lie outside the workspace. A key's buffer is kept for as long as it is large enough."""

    def __init__(self, card: Card) -> None:
        self._card, self._buffers = card, dict[Any, Buffer]()
        self.arrays: dict[Any, np.ndarray] = {}

    def reserve(self, key: Any, size: int) -> int:
        if key not in self._buffers or self._buffers[key].size < size:
            self._buffers[key] = self._card.allocate(max(size, 1))
        return self._buffers[key].address

    def put(self, key: Any, array: np.ndarray, used: int | None = None) -> int:
        address, self.arrays[key], sent = self.reserve(key, array.nbytes), array, array.reshape(-1)[:used]
        if sent.size:
            self._card.upload(address, sent)
        return address

    def constant(self, array: np.ndarray) -> int:
        return self._buffers[id(array)].address if id(array) in self._buffers else self.put(id(array), array)

    def fetch(self, key: Any, values: np.ndarray, first: int = 0) -> None:
        """From item `first` on."""
        if values.size:
            self._card.download(values, self._buffers[key].address + first * values.itemsize)
