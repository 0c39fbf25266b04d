"""Write events in the format that a file's name asks for."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from isocortex.errors import EventError, FileError, OptionError
from isocortex.events.arrays import (
    CHUNK,
    EVENT,
    MOST_SIDE,
    Gate,
    Size,
    as_events,
    as_stream,
    checked_size,
    extent,
    rechunked,
)
from isocortex.events.files import legacy, matrices
from isocortex.events.files.cameras import plain_errors
from isocortex.files.atomic import replacing
from isocortex.files.extra import optional
from isocortex.report.destination import checked_destination

FAERY_TYPES = {".aedat4": "aedat", ".raw": "evt", ".dat": "dat", ".es": "es", ".csv": "csv"}
SUFFIXES = *FAERY_TYPES, ".aedat", ".bin", ".npy"
# A reader of a 32-bit clock takes a longer silence for a step back.
LONGEST_SILENCE = {".dat": 2**31 - 1, ".aedat": 2**31 - 1}
MOST_SIDES = {".raw": 2048, ".dat": 2**14}
# These spell out the time before the first event, or have no room for it.
LATEST_START = {".es": 2**32, ".aedat": 2**32 - 1}


def write(path: str | os.PathLike[str], source: Any, size: Size | None = None, evt: int = 3) -> int:
    """Write an array of events, or a stream of them, atomically, and give their number.

    size: (width, height). The default is the stream's own, or the smallest that holds the array.
    evt: 2 or 3, the encoding of a .raw file.
    """
    suffix = Path(path).suffix.lower()
    checked_destination(Path(path), getattr(source, "path", None), SUFFIXES)
    if evt not in (2, 3):
        raise OptionError(f"evt must be 2 or 3, not {evt!r}.")
    if size is None:
        size = extent([as_events(source)]) if isinstance(source, np.ndarray) else getattr(source, "size", None)
    gate = Gate(checked_size(size), MOST_SIDE)
    chunks = _storable(rechunked(map(gate.admit, as_stream(source)), CHUNK), suffix)
    try:
        if max(gate.size) > MOST_SIDES.get(suffix, MOST_SIDE):
            raise EventError(f"The format holds at most {MOST_SIDES[suffix]:,} pixels a side.")
        with replacing(path) as file:
            if suffix in FAERY_TYPES:
                _through_faery(Path(file.name), chunks, gate.size, suffix, evt)
            elif suffix == ".npy":
                matrices.write_npy(file, chunks, EVENT)
            else:
                (legacy.write_aedat2 if suffix == ".aedat" else legacy.write_nmnist)(file, chunks, gate.size)
    except EventError as error:
        raise FileError(f"Cannot write {path}: {error}") from error
    return gate.count


def _storable(chunks: Iterator[np.ndarray], suffix: str) -> Iterator[np.ndarray]:
    time: Any = None
    for events in chunks:
        if suffix != ".npy" and events["c"].any():
            raise EventError("The events have several channels or cameras, which only .npy can hold.")
        if time is None and (time := events["t"][0]) > LATEST_START.get(suffix, np.inf):
            raise EventError(f"The format cannot start as late as {time:,} µs. Use .aedat4, .raw or .npy.")
        if suffix in LONGEST_SILENCE and np.diff(events["t"], prepend=time).max() > LONGEST_SILENCE[suffix]:
            raise EventError("The format cannot hold a silence of over 35 minutes.")
        time = events["t"][-1]
        yield events
    if time is None and suffix in (".dat", ".bin"):
        raise EventError("There are no events, and a file of this format needs some.")


def _through_faery(path: Path, chunks: Iterator[np.ndarray], size: Size, suffix: str, evt: int) -> None:
    faery, failures = optional("faery"), []

    def packets() -> Iterator[np.ndarray]:
        try:
            for events in chunks:
                packet = np.empty(len(events), faery.EVENTS_DTYPE)
                for name in "txyp":
                    packet[name] = events[name]
                yield packet
        except Exception as error:
            # A fault of the source is not to be reported as faery's.
            failures.append(error)

    with plain_errors("faery could not write it"):
        faery.file_encoder.events_to_file(
            packets(),
            path,
            size,
            f"evt{evt}" if suffix == ".raw" else None,
            # The others keep the first time in their header. Event Stream would lose it.
            zero_t0=suffix != ".es",
            file_type=FAERY_TYPES[suffix],
            use_write_suffix=False,
        )
    if failures:
        raise failures[0]
