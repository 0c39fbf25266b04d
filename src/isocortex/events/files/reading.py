"""Read an event file of any format."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from isocortex.checks import whole
from isocortex.errors import EventError, FileError, OptionError
from isocortex.events.arrays import MOST_SIDE, Gate, Size, checked_size, extent, joined, merged, rechunked
from isocortex.events.files import cameras, legacy, matrices, text
from isocortex.events.files.source import Order, Source
from isocortex.memory import require_memory

BYTES_BETWEEN_CHECKS = 1 << 27


class Recording:
    """An event file. Iterating over it gives arrays of its events, and can be repeated.

    chunk: the number of events in each array. The default is whatever is quickest.
    size: (width, height), for a file that gives none. The default is then the smallest that holds the events.
    time_unit: "s", "ms", "us" or "ns", for text.
    tolerance: events up to so many microseconds late take the time of the latest. Later ones are an error.

    The events of two cameras come merged, with the camera in `c`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        size: Size | None = None,
        chunk: int | None = None,
        time_unit: str | None = None,
        tolerance: int = 0,
    ) -> None:
        self.path, self._chunk, self._tolerance = (
            Path(path),
            None if chunk is None else whole("chunk", chunk, 1),
            whole("tolerance", tolerance, 0),
        )
        given = None if size is None else checked_size(size)
        if time_unit not in (None, *text.MICROSECONDS):
            raise OptionError(f"The unit of time must be s, ms, us or ns, not {time_unit!r}.")
        with self._named_errors():
            self._source = self._opened(time_unit)
            if self._source.size and not 1 <= min(self._source.size) <= max(self._source.size) <= MOST_SIDE:
                raise EventError("Its header gives an impossible size, {} x {}.".format(*self._source.size))
        self.stated_size = given or self._source.size
        self.format, self.cameras = self._source.format, self._source.cameras
        if time_unit and self.format != "text":
            raise OptionError(f"A unit of time can be given only for text, and {path} is {self.format}.")

    @functools.cached_property
    def size(self) -> Size:
        """(width, height)"""
        return self.stated_size or extent(self)

    def __iter__(self) -> Iterator[np.ndarray]:
        streams = [self._checked(camera) for camera in range(self.cameras)]
        with self._named_errors():
            yield from rechunked(merged(streams) if self.cameras > 1 else streams[0], self._chunk)

    def read(self) -> np.ndarray:
        """All events in one array."""
        chunks, size, checked = [], 0, 0
        for chunk in self:
            chunks.append(chunk)
            if (size := size + chunk.nbytes) >= checked + BYTES_BETWEEN_CHECKS:
                require_memory(checked := size, f"Reading all of {self.path}", "Iterate over it instead.")
        return joined(chunks)

    def _checked(self, camera: int) -> Iterator[np.ndarray]:
        gate, order = Gate(self.stated_size or (MOST_SIDE, MOST_SIDE)), Order(self._tolerance)
        for events in self._source.chunks(camera):
            if self._tolerance:
                events["t"] = order.held(events["t"])
            yield gate.admit(events)

    def _opened(self, time_unit: str | None) -> Source:
        if self.path.exists() and not self.path.is_file():
            raise EventError("It is not a regular file.")
        with self.path.open("rb") as file:
            start, suffix = file.read(16), self.path.suffix.lower()
        if not start:
            raise EventError("It is empty.")
        if suffix in (".bin", ".bs2"):
            return legacy.open_nmnist(self.path)
        openers: dict[bytes, Callable[[Path], Source]] = {
            b"#!AER-DAT4": lambda path: cameras.open_aedat4(path, self._tolerance),
            b"#!AER-DAT2": legacy.open_aedat2,
            b"Event Stream": cameras.open_event_stream,
            b"\x93NUMPY": matrices.open_npy,
            b"PK": matrices.open_npz,
            b"MATLAB": matrices.open_matlab,
        }
        if opener := next((opener for magic, opener in openers.items() if start.startswith(magic)), None):
            return opener(self.path)
        if start.startswith(b"#!AER-DAT") or suffix in (".aedat", ".aedat4", ".es"):
            raise EventError("It is truncated, or is not AEDAT 2, AEDAT 4 or Event Stream 2.")
        if start[1:4] == b"HDF":
            raise EventError("HDF5 cannot be read. Load it with h5py, and give the columns to make_events.")
        if suffix == ".raw" and self._tolerance:
            raise EventError("A tolerance for late events does not apply to EVT2 and EVT3.")
        if suffix == ".raw":
            return cameras.open_raw(self.path)
        if suffix == ".dat" and start.startswith(b"%"):
            return cameras.open_dat(self.path, self._tolerance)
        return text.open_text(self.path, time_unit)

    @contextlib.contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except EventError as error:
            raise FileError(f"{self.path}: {error}") from error
        except OSError as error:
            raise FileError(f"Cannot read {self.path}: {error.strerror or error}.") from error


def read(path: str | os.PathLike[str]) -> np.ndarray:
    """All events of a file. `Recording` has options, and streams."""
    return Recording(path).read()
