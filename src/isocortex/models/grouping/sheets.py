"""Retinotopic populations, and projections that are the same at every place. This needs only NumPy and a backend."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

CELL = {
    **{"cm": 0.25, "tau_m": 10.0, "tau_syn_E": 2.0, "tau_syn_I": 2.0, "tau_refrac": 2.0},
    **{"v_rest": -70.0, "v_reset": -70.0, "v_thresh": -56.0},
}

# Rows down and columns to the right.
Offset = tuple[int, int]
HERE: tuple[Offset, ...] = ((0, 0),)


class Sheet(NamedTuple):
    """Some of a population's cells. `numbers` gives their indices, with rows and columns as the last two axes."""

    cells: Any
    numbers: np.ndarray

    def at(self, *place: Any) -> "Sheet":
        return Sheet(self.cells, self.numbers[place])


def new_sheet(sim: Any, label: str, shape: tuple[int, ...], current: float = 0.0) -> Sheet:
    """The cells of one pixel are numbered together, so that a spike's targets lie close in memory."""
    numbers = np.moveaxis(np.arange(np.prod(shape)).reshape(*shape[-2:], *shape[:-2]), (0, 1), (-2, -1))
    kind = sim.IF_curr_alpha(**CELL, i_offset=current)
    return Sheet(sim.Population(numbers.size, kind, initial_values={"v": CELL["v_rest"]}, label=label), numbers)


class Wiring:
    """Gathers the synapses onto one area, to make one projection for each pair of populations, sign and delay."""

    def __init__(self, sim: Any) -> None:
        self._sim, self._populations = sim, dict[int, Any]()
        self._lists: dict[tuple[int, int, bool, float], list[tuple[np.ndarray, np.ndarray, float]]] = defaultdict(list)
        self.count = 0

    def join(
        self, source: Sheet, target: Sheet, weight: float, offsets: Iterable[Offset] = HERE, delay: float = 1.0
    ) -> None:
        """Each target hears the sources at these offsets from its own row and column. Other axes broadcast."""
        self._populations |= {id(sheet.cells): sheet.cells for sheet in (source, target)}
        for offset in offsets:
            sides = zip(offset, source.numbers.shape[-2:], target.numbers.shape[-2:], strict=True)
            rows, columns = (np.arange(max(-shift, 0), min(own, theirs - shift)) for shift, theirs, own in sides)
            sources = source.numbers[..., rows[:, None] + offset[0], columns + offset[1]]
            sources, targets = np.broadcast_arrays(sources, target.numbers[..., rows[:, None], columns])
            if sources.size:
                key = id(source.cells), id(target.cells), bool(weight > 0), delay
                self._lists[key].append((sources.ravel(), targets.ravel(), weight))

    def project(self) -> None:
        sim = self._sim
        for (source, target, excites, delay), parts in self._lists.items():
            sources, targets, weights = zip(*parts, strict=True)
            columns = [np.concatenate(sources), np.concatenate(targets)]
            if varies := len(set(weights)) > 1:
                columns.append(np.repeat(weights, list(map(len, sources))))
            sim.Projection(
                self._populations[source],
                self._populations[target],
                sim.FromListConnector(np.column_stack(columns), column_names=["weight"] * varies),
                sim.StaticSynapse(weight=weights[0], delay=delay),
                receptor_type="excitatory" if excites else "inhibitory",
            )
            self.count += len(columns[0])
        self._lists.clear()
