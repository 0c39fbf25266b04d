"""The second word of an event: x, y, polarity and channel, in sixteen bits each."""

from typing import Any

import numpy as np

from isocortex.engine.native.lanes import inlined

LINE_BYTES = 64


@inlined
def unpacked(address: int) -> tuple[int, int, int, int]:
    return address & 0xFFFF, address >> 16 & 0xFFFF, address >> 32 & 1, address >> 48


@inlined
def packed(x: Any, y: Any, p: Any, c: Any) -> Any:
    return x | y << 16 | p << 32 | c << 48


def aligned(count: int, dtype: Any, value: float = 0) -> Any:
    """An array that starts on a cache line."""
    size = count * np.dtype(dtype).itemsize
    memory = np.empty(size + LINE_BYTES, np.uint8)
    array = memory[-memory.ctypes.data % LINE_BYTES :][:size].view(dtype)
    array.fill(value)
    return array
