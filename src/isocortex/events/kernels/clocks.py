"""Follow the clock of an EVT3 file."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Longs, Shorts, inlined

TIME_HIGH, TIME_LOW, TWELVE_BITS = 0x8, 0x6, 0xFFF
# Prophesee's sensors themselves step back by a few microseconds.
SENSOR_JITTER = 64
# FALL is the time to which the clock fell, or -1. LEAP is the place of a word that faery would not follow, or -1.
# COLUMN is where the next vector of events starts, and OFF is not zero once one has passed the sensor's WIDTH.
HIGH, TIME, FALL, LEAP, LEAP_FROM, WIDTH, COLUMN, OFF, STATUS_WORDS = range(9)
VECTOR_BASE = 0x3
# Four bits for each kind of word: how many events it has room for.
VECTOR_SIZES = 12 << 4 * 0x4 | 8 << 4 * 0x5


class Clock(NamedTuple):
    status: Longs
    words: Shorts
    places: Longs


@inlined
def _is_leap(high: int, step: int) -> bool:
    """faery follows a wrap-around only as a single step, and cannot start just before one."""
    return step >= TWELVE_BITS - 1 or (step > 1 and (high + step) >> 12 > high >> 12)


@inlined
def _follow_vectors(clock: Clock, count: int) -> None:
    """faery drops the events of a vector that lie off the sensor, and says nothing."""
    width, column, off = clock.status[WIDTH], clock.status[COLUMN], 0
    for at in range(count):
        word = clock.words[at]
        size = VECTOR_SIZES >> (word >> 10 & 0x3C) & 0xF
        off |= (word & (1 << size) - 1) >> min(max(width - column, 0), 12)
        column += size + ((word & 0x7FF) - column) * (word >> 12 == VECTOR_BASE)
    clock.status[COLUMN], clock.status[OFF] = column, off


@RecordKernel
def follow_clock(count: int, start: int, clock: Clock) -> None:
    """Up to the end, a fall or a leap."""
    status, found = clock.status, 0
    status[FALL] = status[LEAP] = -1
    for at in range(start, count):
        kind, clock.places[found] = clock.words[at] >> 12 & 0xF, at
        found += (kind == TIME_HIGH) | (kind == TIME_LOW)
    if start == 0:
        _follow_vectors(clock, count)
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
