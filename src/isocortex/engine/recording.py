"""The samples of one `Record`, kept in memory or streamed to a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from isocortex.engine.kernels.exchange import BUFFER, SAMPLES
from isocortex.engine.plan import Record
from isocortex.files.growing import GrowingArray
from isocortex.memory import require_memory

STREAM_BUFFER_BYTES = 4 << 20


class Recording(Sequence):
    """Behaves as a list of samples. An array once handed out never changes."""

    def __init__(self, op: Record, path: Path | None = None) -> None:
        self.op, self._path = op, path
        self._shared = np.zeros(2, np.int64)
        self._buffer = np.empty((0, *op.shape))
        self._file: GrowingArray | None = None
        self._room = 0

    def bind(self, shared: np.ndarray) -> None:
        """Take these words as the ones that the kernel reads and counts in."""
        shared[BUFFER], shared[SAMPLES] = self._buffer.ctypes.data, self._shared[SAMPLES]
        self._shared = shared

    def make_room(self, steps: int) -> int:
        """Prepare for up to this many more steps, and say for how many there is room."""
        sample_bytes, period = 8 * max(self.op.source.size, 1), max(self.op.period, 1.0)
        if self._path:
            steps = min(steps, max(1, int(STREAM_BUFFER_BYTES // sample_bytes * period)))
        self._room = min(steps, int(steps / period) + 2)
        if self._shared[SAMPLES] + self._room > len(self._buffer):
            self.flush()
        if (needed := int(self._shared[SAMPLES]) + self._room) > len(self._buffer):
            advice = "Probe less, use sample_every, or stream to disk with record_to."
            require_memory(needed * sample_bytes, "Recording a probe for this long", advice)
            self._move_to(max(needed, len(self._buffer) * 3 // 2), int(self._shared[SAMPLES]))
        return steps

    def flush(self) -> None:
        if self._path and self._shared[SAMPLES]:
            self._file = self._file or GrowingArray(self._path, self.op.shape)
            self._file.append(self._buffer[: self._shared[SAMPLES]])
            self._shared[SAMPLES] = 0

    def array(self) -> np.ndarray:
        self.flush()
        samples = self._file.read() if self._file else self._buffer[: self._shared[SAMPLES]]
        samples.setflags(write=False)
        return samples

    def replace(self, samples: Any = ()) -> None:
        """Start again from these samples. A file already written stays, and a new one is begun beside it."""
        self.flush()
        self._file = None
        self._move_to(len(samples) + self._room, 0)
        if len(samples):
            self._buffer[: len(samples)] = samples
            self._shared[SAMPLES] = len(samples)

    def release(self) -> None:
        """Let go of the machine and of the room kept for it."""
        self.flush()
        self._shared, self._room = self._shared[:2].copy(), 0

    def _move_to(self, capacity: int, count: int) -> None:
        buffer = np.empty((capacity, *self.op.shape))
        buffer[:count] = self._buffer[:count]
        self._buffer, self._shared[BUFFER], self._shared[SAMPLES] = buffer, buffer.ctypes.data, count

    def __len__(self) -> int:
        return int(self._shared[SAMPLES]) + (len(self._file) if self._file else 0)

    def __getitem__(self, which: Any) -> Any:
        return self.array()[which]

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.array())

    def __delitem__(self, which: int | slice) -> None:
        self.replace(np.delete(self.array(), which, axis=0))

    def clear(self) -> None:
        self.replace()

    def __reduce__(self) -> tuple:
        return np.array, (self.array(),)
