"""The second word of an event: x, y, polarity and channel, in sixteen bits each."""

from typing import Any

from isocortex.engine.alignment import aligned_zeros
from isocortex.engine.native.lanes import inlined


@inlined
def unpacked(address: int) -> tuple[int, int, int, int]:
    return address & 0xFFFF, address >> 16 & 0xFFFF, address >> 32 & 1, address >> 48


@inlined
def packed(x: Any, y: Any, p: Any, c: Any) -> Any:
    return x | y << 16 | p << 32 | c << 48


def aligned(count: int, dtype: Any, value: float = 0) -> Any:
    """Filled even with zeros, so that the first events do not wait for its pages."""
    array = aligned_zeros(count, dtype)
    array.fill(value)
    return array
