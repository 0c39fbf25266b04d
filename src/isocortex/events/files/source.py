"""What the readers of all formats share."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isocortex.errors import EventError, IsocortexError
from isocortex.events.arrays import CHUNK, Size, backwards

LONGEST_HEADER = 64 << 20


class Source(NamedTuple):
    """`size` is None if the file does not give it. `chunks(camera)` starts a pass over one camera's events."""

    format: str
    size: Size | None
    chunks: Callable[[int], Iterator[np.ndarray]]
    cameras: int = 1


@contextlib.contextmanager
def damage_of(kinds: tuple[type[Exception], ...]) -> Iterator[None]:
    """Errors of these kinds mean a damaged file."""
    try:
        yield
    except IsocortexError:
        raise
    except kinds as error:
        raise EventError(f"It is truncated or damaged ({error}).") from error


def header_of(path: Path, mark: bytes) -> tuple[str, int]:
    """The leading lines of text that start with `mark`, and their length in bytes."""
    lines, length = [], 0
    with path.open("rb") as file:
        while (line := file.readline(LONGEST_HEADER)).startswith(mark):
            text = line.decode(errors="replace")
            # The first event may start with the mark's byte too. jAER's own lines may be in any encoding.
            if "\0" in text or (mark == b"%" and "\ufffd" in text):
                break
            length += len(line)
            if length > LONGEST_HEADER or not line.endswith(b"\n"):
                raise EventError("Its header has no end, so it is truncated or damaged.")
            lines.append(text)
            if text.strip().lower() in ("% end", "#end of ascii header"):
                break
    return "".join(lines), length


def require_whole(path: Path, start: int, record: int) -> None:
    length = path.stat().st_size - start
    if length < 0 or length % record:
        raise EventError(f"It is truncated: it ends in the middle of a record of {record} bytes.")


def records(path: Path, start: int, dtype: np.dtype | str | list) -> Iterator[np.ndarray]:
    with path.open("rb") as file:
        file.seek(start)
        while len(block := np.fromfile(file, dtype, CHUNK)):
            yield block


class Counter:
    """A clock of so many bits. A fall of over half its range is a wrap-around."""

    def __init__(self, bits: int) -> None:
        self._period, self._last, self._offset = 1 << bits, 0, 0

    def unwrapped(self, ticks: np.ndarray) -> np.ndarray:
        times = ticks.astype(np.int64)
        if len(times):
            wraps = np.diff(times, prepend=self._last) < -self._period // 2
            self._last = int(times[-1])
            times += self._offset + (np.cumsum(wraps) * self._period if wraps.any() else 0)
            self._offset = int(times[-1]) - self._last
        return times


class Order:
    """Holds the clock through steps back of up to `tolerance` microseconds, and refuses larger ones."""

    def __init__(self, tolerance: int) -> None:
        self._tolerance, self._time, self._count = tolerance, 0, 0

    def held(self, times: np.ndarray) -> np.ndarray:
        if len(times) and times[0] >= self._time and (times[1:] >= times[:-1]).all():
            self._time, self._count = int(times[-1]), self._count + len(times)
        elif len(times):
            latest = np.maximum(np.maximum.accumulate(times), self._time)
            if (late := latest - times > self._tolerance).any():
                raise backwards(np.where(late, times, latest), self._time, self._count)
            times, self._time, self._count = latest, int(latest[-1]), self._count + len(times)
        return times
