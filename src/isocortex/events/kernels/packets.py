"""Widen faery's events, which are thirteen bytes: time, x, y and polarity."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Bytes, Longs, advance, inlined

EVENT_BYTES = 13


class Packet(NamedTuple):
    source: Bytes
    events: Longs


@inlined
def _four(source: Bytes, at: int) -> int:
    return int(source[at]) | int(source[at + 1]) << 8 | int(source[at + 2]) << 16 | int(source[at + 3]) << 24


@RecordKernel
def widen_events(count: int, unused: int, packet: Packet) -> None:
    for at in range(count):
        own = advance(packet.source, EVENT_BYTES * at)
        time, address = _four(own, 0) | _four(own, 4) << 32, _four(own, 8) | int(own[12] != 0) << 32
        packet.events[2 * at], packet.events[2 * at + 1] = time, address
