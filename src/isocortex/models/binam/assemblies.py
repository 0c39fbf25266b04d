"""Coupled cell assemblies of spike-counter neurons (D11.4.4, 4.5.1, after Knoblauch)."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

import isocortex.pynn as sim
from isocortex.checks import number, whole
from isocortex.columns import Willshaw
from isocortex.errors import OptionError
from isocortex.memory import require_memory
from isocortex.models.binam.generators import as_rows, random
from isocortex.models.binam.network import spike_sources
from isocortex.models.binam.pairs import bit_rows
from isocortex.models.binam.stimulus import LEAD, Noise, encode
from isocortex.models.binam.variants import Variant

TIMESTEP = 0.1
# One counted spike from outside alone would bring a neuron to its threshold in this many ms.
CHARGING_TIME = 100.0
FEEDBACK, SEPARATION = 20.0, 0.9


def spike_counter(cell: Any, dt: float) -> bool:
    """dx/dt = a·outside + b·(linked - separation·everyone), each a count of spikes. It fires once until cleared."""
    if cell.clear > 0.0:
        cell.x = cell.outside = cell.linked = cell.everyone = cell.fired = 0.0
    cell.outside += cell.hetero
    cell.linked += cell.auto
    cell.everyone += cell.total
    cell.x += dt * (cell.a * cell.outside + cell.b * (cell.linked - cell.separation * cell.everyone))
    if cell.x < 1.0 or cell.fired > 0.0:
        return False
    cell.fired = 1.0
    return True


@functools.cache
def spike_counter_type() -> type:
    parameters = {"a": 1 / CHARGING_TIME, "b": FEEDBACK / CHARGING_TIME, "separation": SEPARATION}
    state = dict.fromkeys(("x", "outside", "linked", "everyone", "fired"), 0.0)
    return sim.cell_type(spike_counter, parameters, state, receptors=("hetero", "auto", "total", "clear"))


class CoupledAssemblies:
    """A chain of areas, each linked to its neighbours both ways. An episode is one assembly in every area.

    `assemblies` has for each area a row of zeros and ones for each episode.
    """

    def __init__(self, assemblies: Sequence[Any]) -> None:
        self.assemblies = [bit_rows("assemblies", each).toarray() for each in assemblies]
        if len({len(each) for each in self.assemblies}) != 1:
            raise OptionError("There must be one or more areas, each with an assembly for every episode.")
        require_memory(sum(12 * each.shape[1] ** 2 for each in self.assemblies), "These areas")

    @classmethod
    def generate(cls, areas: int = 3, size: int = 1000, ones: int = 12, episodes: int = 500, seed: int = 0) -> Self:
        shape = whole("episodes", episodes, 1), whole("size", size, 2), whole("ones", ones, 1, size // 2)
        require_memory(whole("areas", areas, 1) * episodes * size, "These assemblies")
        rng = np.random.default_rng(seed)
        return cls([as_rows(random(*shape, rng), size) for _ in range(areas)])

    def memory(self, source: int, target: int) -> Willshaw:
        keys, values = self.assemblies[source], self.assemblies[target]
        return Willshaw(keys.shape[1], values.shape[1]).store(keys, values)

    def recall(
        self, cues: dict[int, Any], jitter: float = 2.0, window: float | None = None, seed: int = 0, **options: Any
    ) -> list[np.ndarray]:
        """For each area, recall and neuron: the ms after the cue at which it fired, or NaN.

        `cues` gives rows of zeros and ones for one or more areas, by number. `options` go to `setup`.
        """
        last, rng = len(self.assemblies) - 1, np.random.default_rng(seed)
        given = {whole("An area", area, 0, last): bit_rows("cues", rows).toarray() for area, rows in cues.items()}
        count = max(map(len, given.values()), default=0)
        if not given or any(rows.shape != (count, self.assemblies[area].shape[1]) for area, rows in given.items()):
            raise OptionError("Give cues for one or more areas: as many for each, with a column for each neuron.")
        # Long enough for a cue of two ones, and then for each area in turn.
        turns = 0.5 + sum(1 / max(each.sum(axis=1).min(), 1) for each in self.assemblies)
        window = np.ceil(CHARGING_TIME * turns / (1 - LEAD)) if window is None else window
        steps = round(number("window", window, 10, 1e5) / TIMESTEP)
        sim.setup(timestep=TIMESTEP, **options)
        areas = [sim.Population(each.shape[1], spike_counter_type()()) for each in self.assemblies]
        clock = spike_sources(sim, 1, np.zeros(count, int), np.arange(1, count + 1) * steps)

        def connect(pre: Any, post: Any, receptor: str, memory: Willshaw | None = None) -> None:
            connector = sim.AllToAllConnector() if memory is None else sim.ArrayConnector(memory.weights)
            sim.Projection(pre, post, connector, sim.StaticSynapse(weight=1.0), receptor_type=receptor)

        for at, area in enumerate(areas):
            within = self.memory(at, at)
            connect(area, area, "auto", within)
            connect(area, area, "total")
            connect(clock, area, "clear")
            for neighbour in sorted({at - 1, at + 1} - {-1, last + 1}):
                connect(areas[neighbour], area, "hetero", self.memory(neighbour, at))
            if at in given:
                spikes = encode(given[at], Variant(), Noise(jitter), steps * TIMESTEP, TIMESTEP, rng)
                connect(spike_sources(sim, area.size, *spikes), area, "hetero", within)
            area.record("spikes")
        sim.run(count * steps * TIMESTEP)
        fired = [np.full((count, area.size), np.nan) for area in areas]
        for area, table in zip(areas, fired, strict=True):
            cells, times = area.get_spikes()
            recall, step = np.divmod(np.rint(times / TIMESTEP).astype(int) - 1, steps)
            table[recall, cells] = (step + 1 - LEAD * steps) * TIMESTEP
        return fired
