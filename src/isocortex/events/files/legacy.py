"""The formats that faery lacks: jAER's AEDAT 2 and N-MNIST's five bytes an event."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from isocortex.errors import EventError
from isocortex.events.arrays import Size, make_events
from isocortex.events.files.source import Counter, Source, header_of, records, require_whole

AEDAT_RECORD = [("address", ">u4"), ("t", ">u4")]
DVS128, NMNIST = (128, 128), (34, 34)
DAVIS_SIZES = {"128": (128, 128), "208": (208, 192), "240": (240, 180), "346": (346, 260), "640": (640, 480)}
# Records with these bits are no events: a DVS128's synchronisation pulses; a DAVIS's frames, IMU and external input.
DVS128_OTHER, DAVIS_OTHER = 1 << 15, 1 << 31 | 1 << 10
NMNIST_RECORD, NMNIST_TIME_BITS = np.dtype([("x", "u1"), ("rest", ">u4")]), 23
# An N-MNIST record in this row is no event. It adds to all later times.
OVERFLOW_ROW, OVERFLOW_MICROSECONDS = 240, 1 << 13


def open_aedat2(path: Path) -> Source:
    """Coordinates and polarity are as stored. jAER's viewer mirrors some chips."""
    header, start = header_of(path, b"#")
    require_whole(path, start, 8)
    chip = named[1] if (named := re.search(r"^#\s*AEChip:\s*(\S+)", header, re.MULTILINE)) else ""
    davis = re.search(rf"davis({'|'.join(DAVIS_SIZES)})", chip, re.IGNORECASE)
    if chip and not davis and not re.search("dvs128|tmpdiff128", chip, re.IGNORECASE):
        raise EventError(f"It is from the chip {chip!r}. Of AEDAT 2 files, those of DVS128 and DAVIS can be read.")
    size = DAVIS_SIZES[davis[1]] if davis else DVS128 if chip else None
    if stated := re.search(r"^# Size: (\d{1,5})x(\d{1,5})", header, re.MULTILINE):
        size = int(stated[1]), int(stated[2])

    def chunks(_: int) -> Iterator[np.ndarray]:
        counter = Counter(32)
        for block in records(path, start, AEDAT_RECORD):
            address = block["address"].astype(np.uint32)
            if not davis and address.max() >> 16:
                raise EventError("Its addresses are not those of a DVS128, and its header names no DAVIS chip.")
            kept = address & (DAVIS_OTHER if davis else DVS128_OTHER) == 0
            address, times = address[kept], counter.unwrapped(block["t"][kept])
            if davis:
                yield make_events(times, address >> 12 & 0x3FF, address >> 22 & 0x1FF, address >> 11 & 1)
            else:
                yield make_events(times, address >> 1 & 0x7F, address >> 8 & 0x7F, address & 1)

    return Source("AEDAT 2", size, chunks)


def write_aedat2(file: BinaryIO, chunks: Iterable[np.ndarray], size: Size) -> None:
    is_small = max(size) <= DVS128[0]
    fitting = [name for name, (width, height) in DAVIS_SIZES.items() if size[0] <= width and size[1] <= height]
    if not fitting:
        raise EventError("AEDAT 2 holds at most 640 x 480 pixels.")
    chip = "ch.unizh.ini.jaer.chip.retina.DVS128" if is_small else f"eu.seebetter.ini.chips.davis.Davis{fitting[0]}"
    lines = "!AER-DAT2.0", f" AEChip: {chip}", f" Size: {size[0]}x{size[1]}", "End Of ASCII Header"
    file.write("".join(f"#{line}\r\n" for line in lines).encode())
    for events in chunks:
        x, y, p = (events[name].astype(np.uint32) for name in "xyp")
        block = np.empty(len(events), AEDAT_RECORD)
        block["address"] = y << 8 | x << 1 | p if is_small else y << 22 | x << 12 | p << 11
        block["t"] = events["t"] & 0xFFFFFFFF
        file.write(block.tobytes())


def open_nmnist(path: Path) -> Source:
    """N-Caltech101 has the same layout and larger images, whose size is then that of the events."""
    require_whole(path, 0, 5)

    def chunks(_: int) -> Iterator[np.ndarray]:
        counter, overflows = Counter(NMNIST_TIME_BITS), 0
        for block in records(path, 0, NMNIST_RECORD):
            rest = block["rest"].astype(np.uint32)
            kept = rest >> 24 != OVERFLOW_ROW
            passed, rest = overflows + np.cumsum(~kept), rest[kept]
            times = counter.unwrapped(rest & (1 << NMNIST_TIME_BITS) - 1) + passed[kept] * OVERFLOW_MICROSECONDS
            overflows = passed[-1]
            yield make_events(times, block["x"][kept], rest >> 24, rest >> NMNIST_TIME_BITS & 1)

    is_digit = all(max(events["x"].max(initial=0), events["y"].max(initial=0)) < NMNIST[0] for events in chunks(0))
    return Source("N-MNIST", NMNIST if is_digit else None, chunks)


def write_nmnist(file: BinaryIO, chunks: Iterable[np.ndarray], size: Size) -> None:
    if size[0] > 256 or size[1] > OVERFLOW_ROW:
        raise EventError(f"The N-MNIST format holds at most 256 x {OVERFLOW_ROW} pixels.")
    for events in chunks:
        if events["t"][-1] >> NMNIST_TIME_BITS:
            raise EventError(f"The N-MNIST format holds times below {1 << NMNIST_TIME_BITS:,} µs.")
        block = np.empty(len(events), NMNIST_RECORD)
        block["x"] = events["x"]
        block["rest"] = events["y"].astype(np.int64) << 24 | events["p"].astype(np.int64) << 23 | events["t"]
        file.write(block.tobytes())
