"""Events as the input of PyNN and Nengo models. Cells are numbered by row, then column, then polarity (OFF, ON)."""

from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.errors import OptionError
from isocortex.events.arrays import Gate, Size, as_stream, checked_size, joined


def _times_and_cells(
    events: Any, size: Size, polarities: bool, start: int | None
) -> tuple[np.ndarray, np.ndarray, int]:
    width, height = checked_size(size)
    events = joined(map(Gate((width, height), 1).admit, as_stream(events)))
    first = int(events["t"][0]) if len(events) else start or 0
    pixels = events["y"].astype(np.int64) * width + events["x"]
    times = events["t"] - (first if start is None else whole("start", start, -(2**61), first))
    return times, 2 * pixels + events["p"] if polarities else pixels, width * height << polarities


def spike_times(
    events: Any, size: Size, polarities: bool = True, start: int | None = None, slowdown: float = 1.0
) -> list[np.ndarray]:
    """For a SpikeSourceArray: each cell's times in milliseconds.

    The microsecond `start`, by default that of the first event, is the first of the simulation.
    """
    times, cells, count = _times_and_cells(events, size, polarities, start)
    # PyNN cannot spike at time zero.
    milliseconds = (times * number("slowdown", slowdown, 0, above=True) + 1) / 1000
    return np.split(milliseconds[np.argsort(cells, kind="stable")], np.cumsum(np.bincount(cells, minlength=count))[:-1])


class NengoInput:
    """The function for a Node. Each event is a spike of area 1, in the step of `dt` seconds in which it falls.

    Other arguments are those of `spike_times`.
    """

    def __init__(
        self,
        events: Any,
        size: Size,
        dt: float = 0.001,
        polarities: bool = True,
        start: int | None = None,
        slowdown: float = 1.0,
    ) -> None:
        times, self._cells, self.size_out = _times_and_cells(events, size, polarities, start)
        self._dt = number("dt", dt, 0, above=True)
        self._steps = times * number("slowdown", slowdown, 0, above=True) // round(1e6 * dt, 6) + 1

    def __call__(self, t: float) -> np.ndarray:
        step = round(t / self._dt)
        if abs(t / self._dt - step) > 0.01:
            raise OptionError(f"These events are binned for dt = {self._dt}. Give NengoInput the simulator's dt.")
        first, end = np.searchsorted(self._steps, [step, step + 1])
        return np.bincount(self._cells[first:end], minlength=self.size_out) / self._dt
