"""Arrays that start on a cache line."""

from typing import Any

import numpy as np

LINE_BYTES = 64
# Kernels load whole groups of lanes, so they read a little past the end of an array.
OVERRUN_BYTES = 512


def aligned_zeros(shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + LINE_BYTES + OVERRUN_BYTES, np.uint8)
    start = -raw.ctypes.data % LINE_BYTES
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned(array: np.ndarray, dtype: Any) -> np.ndarray:
    copy = aligned_zeros(array.shape, dtype)
    copy[...] = array
    return copy
