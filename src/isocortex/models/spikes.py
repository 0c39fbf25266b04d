"""Spikes as arrays, into and out of any PyNN backend. It needs only NumPy, so other Pythons can run it too."""

from typing import Any

import numpy as np


def set_spikes(sources: Any, indices: np.ndarray, times: np.ndarray) -> None:
    """Make cell `indices[i]` of a population of `SpikeSourceArray` fire at `times[i]`, and at no other time."""
    if hasattr(type(sources), "set_spikes"):
        sources.set_spikes(indices, times)
        return
    from pyNN.parameters import Sequence

    ends = np.cumsum(np.bincount(indices, minlength=sources.size))[:-1]
    trains = list(map(Sequence, np.split(times[np.lexsort((times, indices))], ends)))
    sources.set(spike_times=trains if len(trains) > 1 else trains[0])


def get_spikes(population: Any, clear: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The cell of each recorded spike, and its time in ms."""
    if hasattr(type(population), "get_spikes"):
        return population.get_spikes(clear=clear)
    trains = list(population.get_data("spikes", clear=clear).segments[-1].spiketrains)
    cells = np.repeat([train.annotations["source_index"] for train in trains], [len(train) for train in trains])
    return cells.astype(np.int64), np.concatenate([np.empty(0), *(train.rescale("ms").magnitude for train in trains)])
