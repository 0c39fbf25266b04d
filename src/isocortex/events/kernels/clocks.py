"""Follow the clock of an EVT3 file."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Longs, Shorts, inlined

TIME_HIGH, TIME_LOW, TWELVE_BITS = 0x8, 0x6, 0xFFF
# Prophesee's sensors themselves step back by a few microseconds.
SENSOR_JITTER = 64
# FALL is the time to which the clock fell, or -1. LEAP is the place of a word that faery would not follow, or -1.
HIGH, TIME, FALL, LEAP, LEAP_FROM, STATUS_WORDS = range(6)


class Clock(NamedTuple):
    status: Longs
    words: Shorts
    places: Longs


@inlined
def _is_leap(high: int, step: int) -> bool:
    """faery follows a wrap-around only as a single step, and cannot start just before one."""
    return step >= TWELVE_BITS - 1 or (step > 1 and (high + step) >> 12 > high >> 12)


@RecordKernel
def follow_clock(count: int, start: int, clock: Clock) -> None:
    """Up to the end, a fall or a leap."""
    status, found = clock.status, 0
    status[FALL] = status[LEAP] = -1
    for at in range(start, count):
        kind, clock.places[found] = clock.words[at] >> 12 & 0xF, at
        found += (kind == TIME_HIGH) | (kind == TIME_LOW)
    for number in range(found):
        word, high = clock.words[clock.places[number]], status[HIGH]
        if word >> 12 & 0xF == TIME_LOW:
            time = high << 12 | word & TWELVE_BITS
            # The low bits may wrap just before the word with the high bits comes.
            if SENSOR_JITTER < status[TIME] - time < TWELVE_BITS - SENSOR_JITTER:
                status[FALL] = time
                return
            status[TIME] = time
            continue
        step = (word & TWELVE_BITS) - (high & TWELVE_BITS)
        if -(TWELVE_BITS + 1) // 2 <= step < 0:
            status[FALL] = (high + step) << 12
            return
        status[HIGH] = high + (step & TWELVE_BITS)
        if _is_leap(high, step & TWELVE_BITS):
            status[LEAP], status[LEAP_FROM] = clock.places[number], high
            return
