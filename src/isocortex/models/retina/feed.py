"""Hand spikes to a PyNN model while it runs. This needs only NumPy and a backend."""

from typing import Any

import numpy as np

from isocortex.errors import OptionError

# NEST runs a step ahead of PyNN's clock, and its sources need another. Any sooner, and it would lose spikes.
LATENCY_STEPS = 2


class Feed:
    """`cells` is a population of `size` spike sources. They fire two time steps after the times that are sent."""

    def __init__(self, sim: Any, size: int, label: str = "ganglion cells") -> None:
        self._sim, self.cells = sim, sim.Population(size, sim.SpikeSourceArray(), label=label)
        self._indices, self._times = np.empty(0, np.int64), np.empty(0)

    def send(self, spikes: tuple[np.ndarray, np.ndarray]) -> None:
        """Cells and times, such as a retina's run gives. They join any that are still to come."""
        indices, times = np.asarray(spikes[0]), np.asarray(spikes[1], float)
        now, dt = self._sim.get_current_time(), self._sim.get_time_step()
        if indices.shape != times.shape or not (times > now).all():
            raise OptionError(
                f"Each spike needs a cell, and a time after the network's {now:g} ms. Run the retina first, "
                "then the network for as long."
            )
        if len(indices) and not (indices.dtype.kind in "iu" and 0 <= indices.min() <= indices.max() < self.cells.size):
            raise OptionError(f"This feed has cells 0 to {self.cells.size - 1}.")
        waiting = self._times > now + 1e-6 * dt
        indices = np.concatenate([self._indices[waiting], indices.astype(np.int64)])
        self._set(indices, np.concatenate([self._times[waiting], times + LATENCY_STEPS * dt]))

    def clear(self) -> None:
        """Drop the spikes that are still to come, as is needed after the backend's `reset`."""
        self._set(self._indices[:0], self._times[:0])

    def _set(self, indices: np.ndarray, times: np.ndarray) -> None:
        if hasattr(self.cells, "set_spikes"):
            self.cells.set_spikes(indices, times)
        else:
            from pyNN.parameters import Sequence

            ends = np.cumsum(np.bincount(indices, minlength=self.cells.size))[:-1]
            self.cells.set(spike_times=list(map(Sequence, np.split(times[np.lexsort((times, indices))], ends))))
        self._indices, self._times = indices, times
