"""Retinal ganglion cells, driven by events through delayed alpha currents (Lorach et al. 2012)."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from isocortex.checks import number, whole
from isocortex.engine.cpu.calls import Call
from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import OptionError
from isocortex.events.arrays import CHUNK, EVENT, MOST_SIDE, Size, as_stream, checked_size, joined
from isocortex.events.kernels import ganglion as kernel
from isocortex.events.kernels.addresses import aligned
from isocortex.events.network import Network
from isocortex.memory import require_memory

# A current whose time constant is nearer than this share to the membrane's is moved so far off, to avoid 0 / 0.
LEAST_DIFFERENCE = 1e-4
DEVIATIONS, SETTLING = 2.5, 20


class Current(NamedTuple):
    """s microseconds after its delay, an event's current is weight * s / tau * exp(1 - s / tau).

    `on` and `off` are the weights for the two polarities. They fall off as a Gaussian of `sigma` pixels.
    """

    on: float
    off: float
    delay: int
    tau: float
    sigma: float = 1.0


def _opposite(currents: Sequence[Current]) -> tuple[Current, ...]:
    return tuple(current._replace(on=current.off, off=current.on) for current in currents)


# Our own values: a brisk centre with a later, wider surround; and a slow, sustained cell.
_BETA = Current(0.5, -0.5, 5_000, 8_000, 1.0), Current(-0.06, 0.06, 20_000, 20_000, 2.0)
_DELTA = Current(0.08, -0.08, 40_000, 60_000, 2.0), Current(-0.02, 0.02, 200_000, 80_000, 2.0)
CELL_TYPES = {"on-beta": _BETA, "off-beta": _opposite(_BETA), "on-delta": _DELTA}


class Ganglion:
    """A mosaic of cells, `spacing` pixels apart, with tau * dV/dt = currents - V. At V = 1 a cell fires, and V is 0.

    currents: a name from CELL_TYPES, or up to fifteen of Current.

    A spike comes at the first whole microsecond at which V is at least 1 and the refractory period is over.
    """

    def __init__(
        self,
        size: Size,
        currents: str | Sequence[Current],
        spacing: int = 2,
        tau: float = 10_000,
        refractory: int = 2000,
    ) -> None:
        currents = CELL_TYPES.get(currents, ()) if isinstance(currents, str) else [Current(*each) for each in currents]
        if not 1 <= len(currents) < WIDTH:
            raise OptionError(f"Give 1 to {WIDTH - 1} currents, or one of {', '.join(CELL_TYPES)}.")
        self._delays, spacing = Network(checked_size(size)), whole("spacing", spacing, 1, MOST_SIDE)
        self._lines = self._delays.stack([self._delays.delay(self._delays.input, each.delay) for each in currents])
        self._delays.record(self._lines)
        self.size = width, height = (size[0] - 1) // spacing + 1, (size[1] - 1) // spacing + 1
        require_memory(width * height * 8 * (2 * WIDTH + kernel.TIME_WORDS), "So many ganglion cells")
        taus = np.full(WIDTH, number("tau", tau, 1, 1e9))
        own = np.array([number("A current's tau", current.tau, 1, 1e9) for current in currents])
        taus[: len(own)] = np.where(np.abs(own / tau - 1) < LEAST_DIFFERENCE, tau * (1 + LEAST_DIFFERENCE), own)
        sigmas = np.array([number("sigma", current.sigma, 0, 1000) for current in currents])
        radii = (DEVIATIONS * sigmas).astype(np.int64)
        weights = np.array(
            [[number("A weight", weight, -1e9, 1e9) for weight in (each.off, each.on)] for each in currents]
        )
        arrays: dict[str, Any] = {
            "status": np.zeros(kernel.STATUS_WORDS, np.int64),
            "rates": 1 / taus,
            "lags": np.pad(1 / (1 / tau - 1 / taus[: len(own)]), (0, WIDTH - len(own))),
            "peaks": taus / math.e,
            "kicks": weights * math.e / taus[: len(own), None],
            "radii": radii,
            "profiles": np.exp(-0.5 * (np.arange(radii.max() + 1) / np.maximum(sigmas, 0.01)[:, None]) ** 2),
            "states": aligned(width * height * 2 * WIDTH, np.float64),
            "ahead": aligned(2 * WIDTH, np.float64),
            "times": np.tile([0, kernel.NEVER, 0], width * height),
            "spikes": np.zeros((CHUNK, 2), np.int64),
        }
        counts = {"profile_length": radii.max() + 1, "room": CHUNK, "refractory": whole("refractory", refractory, 0)}
        self._call = Call(
            kernel.drive_cells, kernel.Cells(width=width, height=height, spacing=spacing, **counts, **arrays)
        )
        self._settling = max(current.delay for current in currents) + int(SETTLING * taus.max())

    def run(self, events: Any, until: int | None = None) -> np.ndarray:
        """The spikes up to the last event, or up to `until`, with x and y counted in cells."""
        found = [self._spikes(chunk, None) for chunk in as_stream(events)]
        return joined(found if until is None else [*found, self._spikes(np.empty(0, EVENT), until)])

    def finish(self) -> np.ndarray:
        """The remaining spikes, until the currents have died away."""
        return self.run([], self._delays.time + self._settling)

    def voltages(self) -> np.ndarray:
        """(height, width), at the time that the last run reached."""
        record, (width, height) = self._call.record, self.size
        found: Any = np.zeros((height, width))
        Call(kernel.read_voltages, kernel.Probe(record, self._delays.time, found))(width * height)
        return found

    def _spikes(self, events: np.ndarray, until: int | None) -> np.ndarray:
        arrivals, record, found = self._delays.run(events, until)[self._lines], self._call.record, []
        record.status[:] = arrivals.ctypes.data, 0, self._delays.time, 0, 0
        while not record.status[kernel.IS_DONE]:
            record.status[kernel.FOUND] = 0
            self._call(len(arrivals))
            found.append(record.spikes[: record.status[kernel.FOUND]].copy().view(EVENT).ravel())
        spikes = joined(found)
        return spikes.take(np.lexsort((spikes["x"], spikes["y"], spikes["t"])))
