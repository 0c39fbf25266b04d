"""SpiNNaker's EIEIO packets, and the keys that stand for pixels in them."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isocortex.checks import whole
from isocortex.errors import EventError, OptionError
from isocortex.events.arrays import Size, make_events

HAS_PREFIX, PREFIX_IS_UPPER, HAS_BASE, IS_TIMED, WIDE_KEYS, HAS_PAYLOADS = 0x80, 0x40, 0x20, 0x10, 0x08, 0x04
COMMAND, PADDING, STOP, STOP_NOTICE = 0x4000, 2, 3, 10
LONGEST_PACKET = 256
EVENTS_PER_PACKET = (LONGEST_PACKET - 2) // 8


class Data(NamedTuple):
    """`payloads` is None if there are none."""

    keys: np.ndarray
    payloads: np.ndarray | None
    is_timed: bool


class Command(NamedTuple):
    number: int
    body: bytes = b""

    def packet(self) -> bytes:
        return struct.pack("<H", COMMAND | self.number) + self.body


def decode(packet: bytes) -> Data | Command:
    """Raises EventError if the packet is malformed."""
    if len(packet) < 2:
        raise EventError("An EIEIO packet has at least two bytes.")
    count, flags = packet[:2]
    if flags & (HAS_PREFIX | PREFIX_IS_UPPER) == PREFIX_IS_UPPER:
        return Command((flags << 8 | count) ^ COMMAND, packet[2:])
    width, columns = 4 if flags & WIDE_KEYS else 2, 2 if flags & HAS_PAYLOADS else 1
    base_start = 4 if flags & HAS_PREFIX else 2
    start = base_start + (width if flags & HAS_BASE else 0)
    if len(packet) != start + count * columns * width:
        raise EventError(
            f"An EIEIO packet of {len(packet)} bytes does not hold the {count} elements that it announces."
        )
    elements = np.frombuffer(packet, f"<u{width}", offset=start).astype(np.int64).reshape(count, columns)
    keys, payloads = elements[:, 0], elements[:, 1] if flags & HAS_PAYLOADS else None
    if flags & HAS_PREFIX:
        keys |= int.from_bytes(packet[2:4], "little") << (16 if flags & PREFIX_IS_UPPER else 0)
    if flags & HAS_BASE:
        base = int.from_bytes(packet[base_start:start], "little")
        payloads = np.full(count, base) if payloads is None else payloads | base
    return Data(keys, payloads, bool(flags & IS_TIMED) and payloads is not None)


def encode(keys: np.ndarray, times: np.ndarray) -> Iterator[bytes]:
    """Packets of 32-bit keys, each with the low 32 bits of its time."""
    elements, step = np.stack([keys, times], axis=1).astype("<u4").tobytes(), 8 * EVENTS_PER_PACKET
    for start in range(0, len(elements), step):
        body = elements[start : start + step]
        yield bytes([len(body) // 8, IS_TIMED | WIDE_KEYS | HAS_PAYLOADS]) + body


@dataclass(frozen=True)
class KeyMap:
    """A key is `base`, with x in its lowest bits, then y, then the polarity. x and y count from `corner`."""

    size: Size
    base: int = 0
    corner: tuple[int, int] = (0, 0)

    def __post_init__(self) -> None:
        for side, first in zip(self.size, self.corner, strict=True):
            whole("A key map's corner", first, 0, 2**15 - 1 - whole("A key map's side", side, 1, 2**15 - 1))
        if whole("base", self.base, 0, 2**32 - 1) % (2 << self._shifts[1]):
            raise OptionError(f"The lowest {self._shifts[1] + 1} bits of the base key must be 0.")

    @property
    def _shifts(self) -> tuple[int, int]:
        x_bits, y_bits = (int(side - 1).bit_length() for side in self.size)
        return x_bits, x_bits + y_bits

    @property
    def sensor(self) -> Size:
        return self.corner[0] + self.size[0], self.corner[1] + self.size[1]

    def keys(self, events: np.ndarray) -> np.ndarray:
        """-1 for an event outside the region."""
        x, y = events["x"].astype(np.int64) - self.corner[0], events["y"].astype(np.int64) - self.corner[1]
        keys = self.base | x | y << self._shifts[0] | events["p"].astype(np.int64) << self._shifts[1]
        return np.where((x >= 0) & (x < self.size[0]) & (y >= 0) & (y < self.size[1]), keys, -1)

    def _fields(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        (y_shift, p_shift), own = self._shifts, keys ^ self.base
        return own & (1 << y_shift) - 1, (own & (1 << p_shift) - 1) >> y_shift, own >> p_shift

    def owns(self, keys: np.ndarray) -> np.ndarray:
        x, y, p = self._fields(keys)
        return (x < self.size[0]) & (y < self.size[1]) & (p < 2)

    def events(self, keys: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For keys that it owns."""
        x, y, p = self._fields(keys)
        return make_events(times, x + self.corner[0], y + self.corner[1], p)


# The report's two mappings: all 9 + 8 + 1 bits, and a central region of 128 x 128 on the virtual chip (254, 254).
ATIS = KeyMap((304, 240), 0xFEFC0000)
ATIS_REGION = KeyMap((128, 128), 0xFEFE0000, (88, 56))
