"""The samples of one `Record`, kept in memory or streamed to a file."""

import math
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from isocortex.engine.kernels.exchange import BUFFER, SAMPLES
from isocortex.files.growing import GrowingArray
from isocortex.memory import require_memory

STREAM_BUFFER_BYTES = 4 << 20


class Recording(Sequence):
    """Behaves as a list of samples. An array once handed out never changes.

    Nodes and other threads may read and clear it during a run, so those only move `_first` past samples that are
    done with. What the kernel uses changes only between steps.
    """

    def __init__(self, shape: tuple[int, ...], period: float, path: Path | None = None) -> None:
        self._shape, self._period, self._path = shape, max(period, 1.0), path
        self._shared = np.zeros(2, np.int64)
        self._buffer, self._first = np.empty((0, *shape)), 0
        self._file: GrowingArray | None = None
        self._lock = threading.RLock()

    def bind(self, shared: np.ndarray) -> None:
        """Take these words as the ones that the kernel reads and counts in."""
        shared[BUFFER], shared[SAMPLES] = self._buffer.ctypes.data, self._shared[SAMPLES]
        self._shared = shared

    def release(self) -> None:
        """Let go of the machine."""
        self.flush()
        self._shared = self._shared[:2].copy()

    def make_room(self, steps: int) -> int:
        """Prepare for up to this many more steps, and say for how many there is room."""
        return self._make_room(steps, self._period)

    def _make_room(self, steps: int, period: float) -> int:
        sample_bytes = 8 * max(math.prod(self._shape), 1)
        if self._path:
            steps = min(steps, max(1, int(STREAM_BUFFER_BYTES // sample_bytes * period)))
        room = min(steps, int(steps / period) + 2)
        if self._shared[SAMPLES] + room > len(self._buffer):
            with self._lock:
                self.flush()
                kept = self._held()
                advice = "Record less, sample less often, or stream to disk with record_to."
                require_memory((len(kept) + room) * sample_bytes, "Recording for this long", advice)
                self._start_with(kept, max(room, len(kept) // 2))
        return steps

    def append(self, samples: np.ndarray) -> None:
        """For samples that Python, not a kernel, takes."""
        while len(samples):
            count, first = self._make_room(len(samples), 1.0), self._shared.item(SAMPLES)
            self._buffer[first : first + count], samples = samples[:count], samples[count:]
            self._shared[SAMPLES] += count

    def restore(self, samples: Any) -> None:
        self.clear()
        self._start_with(np.reshape(samples, (len(samples), *self._shape)), 0)

    def flush(self) -> None:
        if self._path:
            with self._lock:
                if len(samples := self._held()):
                    if self._file is None:
                        self._file = GrowingArray(self._path, self._shape)
                    self._file.append(samples)
                    self._first += len(samples)

    def array(self) -> np.ndarray:
        with self._lock:
            self.flush()
            samples = self._held() if self._file is None else self._file.read()
        samples.setflags(write=False)
        return samples

    def clear(self) -> None:
        """A file already written stays, and a new one is begun beside it."""
        with self._lock:
            self.flush()
            self._file, self._first = None, int(self._shared[SAMPLES])

    def _held(self) -> np.ndarray:
        return self._buffer[self._first : self._shared[SAMPLES]]

    def _start_with(self, samples: np.ndarray, room: int) -> None:
        self._buffer, self._first = np.empty((len(samples) + room, *self._shape)), 0
        self._buffer[: len(samples)] = samples
        self._shared[BUFFER], self._shared[SAMPLES] = self._buffer.ctypes.data, len(samples)

    def __len__(self) -> int:
        return len(self._held()) + (0 if self._file is None else len(self._file))

    def __getitem__(self, which: Any) -> Any:
        return self.array()[which]

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.array())

    def __delitem__(self, which: slice) -> None:
        if which == slice(None):
            return self.clear()
        with self._lock:
            dropped = range(len(self))[which]
            if self._path or not isinstance(dropped, range) or dropped != range(len(dropped)):
                raise ValueError("Only all samples, or the oldest ones held in memory, can be deleted.")
            self._first += len(dropped)
        return None

    def __reduce__(self) -> tuple:
        return np.array, (self.array(),)
