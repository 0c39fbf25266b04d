"""Arrays of events, and streams of such arrays."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from isocortex.checks import whole
from isocortex.engine.cpu.calls import Call
from isocortex.errors import EventError, OptionError
from isocortex.events.kernels import faults
from isocortex.events.kernels.addresses import packed

# Time in microseconds; column; row; polarity (1 is ON or positive, 0 is OFF or negative); channel.
EVENT = np.dtype([("t", "i8"), ("x", "i2"), ("y", "i2"), ("p", "i2"), ("c", "i2")])
MOST_SIDE, LATEST = 2**15 - 1, 2**61
# So many events stay in the processor's cache between one pass over them and the next.
CHUNK = 1 << 15
Size = tuple[int, int]


def make_events(t: Any, x: Any, y: Any, p: Any = 1, c: Any = 0) -> np.ndarray:
    """Events from columns of whole numbers. A polarity of -1 is OFF, like 0."""
    try:
        columns = np.broadcast_arrays(*map(np.atleast_1d, (t, x, y, p, c)))
    except ValueError as error:
        raise EventError("The columns of events must be equally long.") from error
    events = np.empty(len(columns[0]), EVENT)
    for name, column in zip("txypc", columns, strict=True):
        if column.ndim != 1 or column.dtype.kind not in "biuf":
            raise EventError(f"{name} must be a row of numbers.")
        least, most = {"t": (0, LATEST), "p": (-1, 1)}.get(name, (0, MOST_SIDE - 1))
        if len(column) and not least <= column.min() <= column.max() <= most:
            wrong = column[~((column >= least) & (column <= most))][0]
            raise EventError(f"An event has {name} = {wrong}, which is outside {least} to {most:,}.")
        if column.dtype.kind == "f" and (fractional := column[column % 1 != 0]).size:
            hint = " Times are whole microseconds." if name == "t" else ""
            raise EventError(f"An event has {name} = {fractional[0]}, which is not a whole number.{hint}")
        events[name] = column > 0 if name == "p" else column
    return events


def as_events(array: Any) -> np.ndarray:
    """From any structured array with the fields t, x, y and p, such as Tonic's and faery's."""
    fields = getattr(getattr(array, "dtype", None), "fields", None) or {}
    if not set("txyp") <= set(fields) or array.ndim != 1:
        raise EventError("Events must be a structured array with the fields t, x, y and p. make_events builds one.")
    if array.dtype == EVENT:
        return np.ascontiguousarray(array)
    return make_events(*(array[name] for name in "txypc" if name in fields))


def checked_size(size: Any) -> Size:
    if np.shape(size) not in ((2,), (3,)):
        raise OptionError(f"A size is (width, height), not {size!r}.")
    return whole("width", size[0], 1, MOST_SIDE), whole("height", size[1], 1, MOST_SIDE)


def extent(chunks: Iterable[np.ndarray]) -> Size:
    """The smallest sensor that holds the events."""
    width = height = 1
    for events in chunks:
        width, height = max(width, events["x"].max(initial=0) + 1), max(height, events["y"].max(initial=0) + 1)
    return int(width), int(height)


class Gate:
    """Admits a stream's events if they are in order and on the sensor. Compiled code trusts what has passed."""

    def __init__(self, size: Size, channels: int = MOST_SIDE) -> None:
        self.size, self.channels, self.count, self.time = size, channels, 0, 0
        status: Any = np.zeros(3, np.int64)
        self._status = status
        self._find = Call(faults.find_fault, faults.Limits(status, packed(size[0] - 1, size[1] - 1, 1, channels - 1)))

    def admit(self, array: Any) -> np.ndarray:
        """A refused array leaves the gate as it was."""
        events = as_events(array)
        self._status[:] = events.ctypes.data, self.time, 0
        self._find(len(events))
        _, time, at = self._status.tolist()
        if at < len(events):
            raise self._error(events[at : at + 1], time, self.count + at)
        if time > LATEST:
            raise EventError(f"An event has t = {time}, which is beyond {LATEST:,}.")
        self.count, self.time = self.count + at, time
        return events

    def _error(self, event: np.ndarray, time: int, earlier: int) -> EventError:
        (t, x, y, p, c), (width, height) = event.item(), self.size
        if t < time:
            return backwards(event["t"], time, earlier)
        if not (0 <= x < width and 0 <= y < height):
            problem = f"is at x = {x}, y = {y}, off the sensor of {width} x {height} pixels"
        else:
            problem = (
                f"has c = {c}, but there are {self.channels} channels" if p in (0, 1) else f"has p = {p}, not 0 or 1"
            )
        return EventError(f"Event {earlier + 1:,} {problem}.")


def backwards(times: np.ndarray, time: int, first: int) -> EventError:
    """The error for the first of `times` that is before its forerunner. `first` events came before, up to `time`."""
    before = np.concatenate([[time], times[:-1]])
    at = int(np.argmax(times < before))
    return EventError(f"Time runs backwards at event {first + at + 1:,}, from {before[at]:,} to {times[at]:,} µs.")


def joined(chunks: Iterable[np.ndarray], dtype: np.dtype = EVENT) -> np.ndarray:
    """As bytes, since NumPy copies structured arrays a field at a time."""
    parts = [np.ascontiguousarray(chunk).view(np.uint8) for chunk in chunks]
    return np.concatenate([np.empty(0, np.uint8), *parts]).view(dtype)


def in_order(events: np.ndarray) -> np.ndarray:
    """Sorted by time. Simultaneous events keep their order."""
    return events.take(np.argsort(events["t"], kind="stable"))


def as_stream(source: Any) -> Iterable[np.ndarray]:
    """One array, or anything that yields arrays."""
    return [source] if isinstance(source, np.ndarray) else source


def rechunked(chunks: Iterable[np.ndarray], size: int | None) -> Iterator[np.ndarray]:
    """The same events in arrays of `size`, and then the rest. With None, only small arrays are joined."""
    held, count = [], 0
    for chunk in chunks:
        held.append(chunk)
        count += len(chunk)
        if count >= (size or CHUNK // 2):
            step = size or count
            events, count = joined(held) if len(held) > 1 else chunk, count % step
            yield from (events[start : start + step] for start in range(0, len(events) - count, step))
            held = [events[len(events) - count :]] if count else []
    if count:
        yield joined(held)


def merged(sources: Sequence[Any]) -> Iterator[np.ndarray]:
    """One stream in order of time, with the number of the source in `c`. At equal times, lower numbers are first."""
    streams = {number: _labelled(source, number) for number, source in enumerate(sources)}
    held = [np.empty(0, EVENT)] * len(sources)
    while True:
        for number in [number for number in streams if not len(held[number])]:
            held[number] = next(streams[number], held[number])
            if not len(held[number]):
                del streams[number]
        if not streams:
            return
        # Everything up to the end of the chunk that ends first is settled.
        time, first = min((held[number]["t"][-1], number) for number in streams)
        ends = [np.searchsorted(part["t"], time, "right" if at <= first else "left") for at, part in enumerate(held)]
        yield in_order(joined(part[:end] for part, end in zip(held, ends, strict=True)))
        held = [part[end:] for part, end in zip(held, ends, strict=True)]


def _labelled(source: Any, channel: int) -> Iterator[np.ndarray]:
    gate = Gate((MOST_SIDE, MOST_SIDE))
    for chunk in as_stream(source):
        events = gate.admit(chunk)
        for start in range(0, len(events), CHUNK):
            part = joined([events[start : start + CHUNK]])
            part["c"] = channel
            yield part
