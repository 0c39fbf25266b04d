"""Faults that faery passes over: it holds the clock where time runs backwards, and ignores a cut-off event."""

import contextlib
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from isocortex.errors import EventError
from isocortex.events.files.source import Counter, Order, records

TIME_HIGH, TIME_LOW, TWELVE_BITS = 0x8, 0x6, 0xFFF
# Prophesee's sensors themselves step back by a few microseconds.
SENSOR_JITTER = 64
EVENT_STREAM_HEADER, EVENT_STREAM_FILLERS = 20, bytes(range(0xFC, 0x100))


def audit_dat(path: Path, start: int, tolerance: int) -> None:
    counter, order = Counter(32), Order(tolerance)
    for block in records(path, start, [("t", "<u4"), ("address", "<u4")]):
        order.held(counter.unwrapped(block["t"]))


def _refuse_falls(times: np.ndarray, falls: np.ndarray) -> None:
    if falls.any():
        at = int(np.argmax(falls))
        raise EventError(f"Time runs backwards, from {times[at]:,} to {times[at + 1]:,} µs on the file's clock.")


def audit_evt2(path: Path, start: int) -> bool:
    counter, last = Counter(28), np.zeros(1, np.int64)
    for words in records(path, start, "<u4"):
        times = np.concatenate([last, counter.unwrapped(words[words >> 28 == TIME_HIGH] & 0xFFFFFFF) << 6])
        _refuse_falls(times, np.diff(times) < 0)
        last = times[-1:]
    return False


def audit_evt3(path: Path, start: int) -> bool:
    """Whether the clock leaps over its wrap-around, or starts just before it. faery can follow neither."""
    counter, high, last, has_leaps = Counter(12), np.zeros(1, np.int64), np.zeros(1, np.int64), False
    for words in records(path, start, "<u2"):
        kinds = words >> 12
        clock = words[(kinds == TIME_HIGH) | (kinds == TIME_LOW)]
        is_high = clock >> 12 == TIME_HIGH
        highs = np.concatenate([high, counter.unwrapped(clock[is_high] & TWELVE_BITS)])
        _refuse_falls(highs << 12, np.diff(highs) < 0)
        times = np.concatenate([last, (highs[np.cumsum(is_high)] << 12 | clock & TWELVE_BITS)[~is_high]])
        # The low bits may wrap just before the word with the high bits comes.
        _refuse_falls(times, (np.diff(times) < -SENSOR_JITTER) & (np.diff(times) > SENSOR_JITTER - TWELVE_BITS))
        has_leaps |= bool(_leaps(highs).any())
        high, last = highs[-1:], times[-1:]
    return has_leaps


def _leaps(highs: np.ndarray) -> np.ndarray:
    steps = np.diff(highs)
    return (steps >= TWELVE_BITS - 1) | ((steps > 1) & (np.diff(highs >> 12) > 0))


@contextlib.contextmanager
def bridged_evt3(path: Path, start: int) -> Iterator[Path]:
    """A copy in which every leap of the clock is filled with single steps."""
    counter, high = Counter(12), np.zeros(1, np.int64)
    with tempfile.TemporaryDirectory() as folder:
        with path.open("rb") as original, (copy := Path(folder, "bridged.raw")).open("wb") as file:
            file.write(original.read(start))
            for words in records(path, start, "<u2"):
                places, done = np.flatnonzero(words >> 12 == TIME_HIGH), 0
                highs = np.concatenate([high, counter.unwrapped(words[places] & TWELVE_BITS)])
                for leap in np.flatnonzero(_leaps(highs)):
                    steps = np.arange(highs[leap] + 1, highs[leap + 1]) & TWELVE_BITS | TIME_HIGH << 12
                    file.write(words[done : places[leap]].tobytes() + steps.astype("<u2").tobytes())
                    done = places[leap]
                file.write(words[done:].tobytes())
                high = highs[-1:]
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
