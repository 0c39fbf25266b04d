"""Find the first event that is out of order or off the sensor."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Longs, longs_at

INPUT, TIME, FAULT = range(3)
TOP_BITS = -0x7FFF_7FFF_7FFF_8000


class Limits(NamedTuple):
    """`greatest` is an address with the greatest value in each field."""

    status: Longs
    greatest: int


@RecordKernel
def find_fault(count: int, unused: int, limits: Limits) -> None:
    """FAULT becomes its number, or `count`. A field that is too great borrows its top bit in the subtraction."""
    events, time, at = longs_at(limits.status[INPUT]), limits.status[TIME], 0
    while at < count:
        address = events[2 * at + 1]
        if events[2 * at] < time or (address | ~((limits.greatest | TOP_BITS) - address)) & TOP_BITS:
            break
        time, at = events[2 * at], at + 1
    limits.status[TIME], limits.status[FAULT] = time, at
