"""Faults that faery passes over: it holds the clock where time runs backwards, and ignores a cut-off event."""

import contextlib
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from isocortex.engine.cpu.calls import Call
from isocortex.errors import EventError
from isocortex.events.arrays import CHUNK, MOST_SIDE
from isocortex.events.files.source import Counter, Order, records
from isocortex.events.kernels import clocks

EVENT_STREAM_HEADER, EVENT_STREAM_FILLERS = 20, bytes(range(0xFC, 0x100))


def audit_dat(path: Path, start: int, tolerance: int) -> None:
    counter, order = Counter(32), Order(tolerance)
    for block in records(path, start, [("t", "<u4"), ("address", "<u4")]):
        order.held(counter.unwrapped(block["t"]))


def _fall(before: int, after: int) -> EventError:
    return EventError(f"Time runs backwards, from {before:,} to {after:,} µs on the file's clock.")


def audit_evt2(path: Path, start: int) -> None:
    counter, last = Counter(28), np.zeros(1, np.int64)
    for words in records(path, start, "<u4"):
        times = np.concatenate([last, counter.unwrapped(words[words >> 28 == clocks.TIME_HIGH] & 0xFFFFFFF) << 6])
        if (falls := np.flatnonzero(np.diff(times) < 0)).size:
            raise _fall(*times[falls[0] : falls[0] + 2])
        last = times[-1:]


def _evt3_words(path: Path, start: int, width: int = MOST_SIDE) -> Iterator[tuple[np.ndarray, bool]]:
    """The file's words, with single steps of the clock put into each of its leaps, and whether they are such steps."""
    arrays: Any = np.zeros(clocks.STATUS_WORDS, np.int64), np.zeros(CHUNK, np.int16), np.zeros(CHUNK + 1, np.int64)
    follow, status = Call(clocks.follow_clock, clocks.Clock(*arrays)), arrays[0]
    status[clocks.WIDTH] = width
    for words in records(path, start, "<i2"):
        follow.record.words[: len(words)], done = words, 0
        follow(len(words), 0)
        if status[clocks.OFF]:
            raise EventError(f"An event lies off the sensor, whose width is {width}.")
        while (leap := int(status[clocks.LEAP])) >= 0:
            steps = np.arange(status[clocks.LEAP_FROM] + 1, status[clocks.HIGH])
            yield words[done:leap], False
            yield (steps & clocks.TWELVE_BITS | clocks.TIME_HIGH << 12).astype("<u2"), True
            follow(len(words), (done := leap) + 1)
        if status[clocks.FALL] >= 0:
            raise _fall(max(status[clocks.TIME], status[clocks.HIGH] << 12), status[clocks.FALL])
        yield words[done:], False


def audit_evt3(path: Path, start: int, width: int) -> bool:
    """Whether faery needs a bridged copy."""
    return sum(is_bridge for _, is_bridge in _evt3_words(path, start, width)) > 0


@contextlib.contextmanager
def bridged_evt3(path: Path, start: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        with path.open("rb") as original, (copy := Path(folder, "bridged.raw")).open("wb") as file:
            file.write(original.read(start))
            file.writelines(words.tobytes() for words, _ in _evt3_words(path, start))
        yield copy


def audit_event_stream_end(path: Path, last: tuple[int, int] | None) -> None:
    """Apart from bytes that only pass time, a whole file ends with the address of its last event."""
    tail, end = b"", path.stat().st_size
    with path.open("rb") as file:
        while len(tail) < 4 and end > EVENT_STREAM_HEADER:
            start = file.seek(max(EVENT_STREAM_HEADER, end - (1 << 16)))
            tail, end = (file.read(end - start) + tail).rstrip(EVENT_STREAM_FILLERS), start
    if tail[-4:] != (struct.pack("<2H", *last) if last else b""):
        raise EventError("It is truncated: it ends in the middle of an event.")
