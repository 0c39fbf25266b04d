"""Optical flow from the time that an edge takes from one cell to the next."""

from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.engine.cpu.calls import Call
from isocortex.events.arrays import EVENT, Gate, Size, checked_size
from isocortex.events.kernels import flow as kernel
from isocortex.events.kernels.addresses import aligned
from isocortex.events.processor import Processor
from isocortex.memory import require_memory

# The event that completed a measurement, and the velocity in pixels per second. y points down.
VECTOR = np.dtype([*EVENT.descr, ("vx", "f4"), ("vy", "f4")])


class Flow(Processor):
    """Barlow-Levick detectors. They give the part of the motion that is across an edge.

    pool: the side of the square of pixels that feeds one cell, from 1 to 4.
    threshold: a cell fires when this many of its pixels have seen an edge. The default is half of them.
    window: the longest time of travel from cell to cell, in microseconds.
    tolerance: how far two successive measurements may differ, as a share of their mean.
    """

    dtype = VECTOR

    def __init__(
        self, size: Size, pool: int = 2, threshold: int | None = None, window: int = 200_000, tolerance: float = 1.0
    ) -> None:
        super().__init__(Gate(checked_size(size), 1))
        pool, (width, height) = whole("pool", pool, 1, 4), self.size
        row, rows = ((width - 1) // pool + 3) * kernel.CELL_WORDS, (height - 1) // pool + 3
        require_memory(8 * row * rows, "Flow on a sensor of this size")
        cells = aligned(row * rows, np.float64)
        cells.reshape(-1, kernel.CELL_WORDS)[:, : kernel.TRAVEL_X] = kernel.LONG_AGO
        x, y = np.arange(width), np.arange(height)
        fields: dict[str, Any] = {
            "status": np.full(kernel.FOUND + 1, -1),
            "columns": (x // pool + 1) * kernel.CELL_WORDS << kernel.PIXEL_BITS | x % pool,
            "rows": (y // pool + 1) * row << kernel.PIXEL_BITS | y % pool * pool,
            "threshold": (pool**2 + 1) // 2 if threshold is None else whole("threshold", threshold, 1, pool**2),
            "window": whole("window", window, 1),
            "agreement": (number("tolerance", tolerance, 0, 1e6, above=True) / 2) ** 2,
            "velocity": np.zeros(2, np.float32),
        }
        self._call = Call(kernel.detect_motion, kernel.Detectors(row=row, cells=cells, speed=1e6 * pool, **fields))

    def _process(self, events: np.ndarray, results: np.ndarray) -> int:
        self._call.record.status[: kernel.ZERO] = events.ctypes.data, results.ctypes.data
        self._call(len(events))
        return int(self._call.record.status[kernel.FOUND])
