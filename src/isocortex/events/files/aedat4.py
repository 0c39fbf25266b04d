"""Check an AEDAT 4 file before faery reads it: faery hides time that runs backwards, and dies of a damaged header."""

import struct
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

import numpy as np

from isocortex.errors import EventError
from isocortex.events.files.source import LONGEST_HEADER, Order, damage_of
from isocortex.files.extra import optional

MAGIC = b"#!AER-DAT4.0\r\n"
DAMAGE = struct.error, IndexError, ValueError, expat.ExpatError
CODECS = None, "lz4", "lz4", "zstd", "zstd"
# FlatBuffers' structs of an event, and the head of a packet.
RECORD, PACKET = np.dtype([("t", "<i8"), ("rest", "V8")]), struct.Struct("<iI")


class Header(NamedTuple):
    codec: str | None
    start: int
    end: int


def _number(kind: str, buffer: memoryview, place: int) -> int:
    if place < 0:
        raise ValueError("an offset is negative")
    return struct.unpack_from(f"<{kind}", buffer, place)[0]


def _field(buffer: memoryview, number: int) -> int:
    """Where a field of the root table lies, or 0 if it is absent."""
    table = _number("I", buffer, 0)
    index, slot = table - _number("i", buffer, table), 4 + 2 * number
    offset = _number("H", buffer, index + slot) if slot < _number("H", buffer, index) else 0
    return offset and table + offset


def _vector(buffer: memoryview, number: int, item_size: int) -> memoryview:
    field = _field(buffer, number)
    place = field + _number("I", buffer, field)
    end = place + 4 + _number("I", buffer, place) * item_size
    if not field or end > len(buffer):
        raise ValueError("a list is missing or too long")
    return buffer[place + 4 : end]


def audit_header(path: Path) -> Header:
    with path.open("rb") as file, damage_of(DAMAGE):
        length, size = _number("I", memoryview(file.read(len(MAGIC) + 4)), len(MAGIC)), path.stat().st_size
        buffer = memoryview(file.read(min(length, LONGEST_HEADER)))
        expat.ParserCreate().Parse(str(_vector(buffer, 2, 1), "utf-8"), True)
        codec, end = (
            _number(kind, buffer, at) if at else 0 for kind, at in (("I", _field(buffer, 0)), ("q", _field(buffer, 1)))
        )
        if len(buffer) != length or end > size:
            raise EventError("It is truncated: its header announces more than it holds.")
        # A recording that was never closed has no table at its end.
        return Header(CODECS[codec], file.tell(), end if end > 0 else size)


def audit_packets(path: Path, header: Header, track: int, tolerance: int) -> None:
    cramjam, order = optional("cramjam"), Order(tolerance)
    with path.open("rb") as file, damage_of((*DAMAGE, cramjam.DecompressionError)):
        place = header.start
        while file.seek(place) < header.end:
            own, length = PACKET.unpack(file.read(PACKET.size))
            place += PACKET.size + length
            if place > header.end:
                raise EventError("It is truncated: it ends in the middle of a packet.")
            if own == track:
                packet = (
                    getattr(cramjam, header.codec).decompress(file.read(length)) if header.codec else file.read(length)
                )
                order.held(np.frombuffer(_vector(memoryview(packet)[4:], 0, RECORD.itemsize), RECORD)["t"])
