"""Ranges of indices, many at once."""

from typing import Any

import numpy as np


def spread(starts: np.ndarray, lengths: np.ndarray, dtype: Any = np.int32) -> np.ndarray:
    """The concatenation of the ranges with these starts and lengths."""
    ends = np.cumsum(lengths)
    values = np.repeat((starts - (ends - lengths)).astype(dtype), lengths)
    values += np.arange(len(values), dtype=dtype)
    return values


def starts_of(lengths: Any) -> np.ndarray:
    """Where ranges of these lengths start when laid end to end, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts
