"""Coupled cell assemblies of spike-counter neurons (D11.4.4, 4.5.1, after Knoblauch)."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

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
# In ms: a whole assembly brings a neighbour's to its threshold; and from an area's first spike to its clearing.
CHARGING_TIME, VOLLEY = 10.0, 3.0
FEEDBACK, SEPARATION = 0.3, 0.6
# Spikes under way when a recall ends arrive within this many ms, and are not counted.
DEAF_TIME = 0.5


def spike_counter(cell: Any, dt: float) -> bool:
    """dx/dt = a·outside + b·(linked - separation·everyone), each a count of spikes. It fires once in a volley."""
    cell.age = -DEAF_TIME if cell.clear > 0.0 else cell.age + dt * (cell.everyone > 0.0 or cell.age < -dt / 2)
    if cell.age < -dt / 2 or cell.age > cell.volley:
        cell.x = cell.outside = cell.linked = cell.everyone = cell.fired = 0.0
        cell.age = -2 * dt if cell.age > 0.0 else cell.age
        return False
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
    """The PyNN cell type. Every weight onto it is 1."""
    parameters = {"a": 0.01, "b": FEEDBACK, "separation": SEPARATION, "volley": VOLLEY}
    state = dict.fromkeys(("x", "outside", "linked", "everyone", "fired", "age"), 0.0)
    return sim.cell_type(spike_counter, parameters, state, receptors=("hetero", "auto", "total", "clear"))


class Volleys(NamedTuple):
    """An area's first and last volley in each recall, as rows of bits, and its spikes. `times` are ms after the cue."""

    first: np.ndarray
    last: np.ndarray
    recalls: np.ndarray
    cells: np.ndarray
    times: np.ndarray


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
    ) -> list[Volleys]:
        """What each area does. Activity goes to and fro between them until the window ends.

        `cues` gives rows of zeros and ones for one or more areas, by number. `options` go to `setup`.
        """
        last, rng = len(self.assemblies) - 1, np.random.default_rng(seed)
        given = {whole("An area", area, 0, last): bit_rows("cues", rows).toarray() for area, rows in cues.items()}
        count = max(map(len, given.values()), default=0)
        if not given or any(rows.shape != (count, self.assemblies[area].shape[1]) for area, rows in given.items()):
            raise OptionError("Give cues for one or more areas: as many for each, with a column for each neuron.")
        # Long enough for a quarter of an assembly as the cue, and then to the far end and back.
        window = np.ceil(CHARGING_TIME * (5 + 2 * last) / (1 - LEAD)) if window is None else window
        ones = max(np.mean([each.sum(axis=1).mean() for each in self.assemblies]), 1)
        steps = round(number("window", window, 10, 1e5) / TIMESTEP)
        sim.setup(timestep=TIMESTEP, **options)
        areas = [
            sim.Population(each.shape[1], spike_counter_type()(a=1 / (CHARGING_TIME * ones)))
            for each in self.assemblies
        ]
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
        return [_volleys(*area.get_spikes(), (count, area.size), steps) for area in areas]


def _volleys(cells: np.ndarray, times: np.ndarray, shape: tuple[int, int], steps: int) -> Volleys:
    """A volley that the end of its window may have cut short is not the last."""
    recalls, within = np.divmod(np.rint(times / TIMESTEP).astype(int) - 1, steps)
    first, last, length, at = np.zeros(shape, bool), np.zeros(shape, bool), round(VOLLEY / TIMESTEP) + 2, 0
    order = recalls * steps + within
    while at < len(order):
        end = np.searchsorted(order, order[at] + length, "right")
        if length < within[at] < steps - length:
            last[recalls[at]] = np.bincount(cells[at:end], minlength=shape[1])
            if not first[recalls[at]].any():
                first[recalls[at]] = last[recalls[at]]
        at = int(end)
    return Volleys(first, last, recalls, cells, (within + 1 - LEAD * steps) * TIMESTEP)
