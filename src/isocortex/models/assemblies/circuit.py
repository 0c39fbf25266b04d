"""Assemblies of integrate-and-fire cells, and the synapses between them.

Every delay is a whole number of cycles, so an active assembly fires once a cycle, in step with the others. Weights are
in thresholds: what a target cell gets when all the source's cells fire.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.errors import OptionError, StateError

REST, THRESHOLD = -65.0, 15.0  # mV; the threshold is above rest
SILENCED = 1e12
# Enough to fire a target with a quarter of the source's cells lost, and enough to stop one whatever else it gets.
IGNITE, VETO = 1.5, -20.0
# In cycles. A brief cell forgets its input before the next arrives, and an integrating one never does.
BRIEF, INTEGRATING = 1 / 10, 1e9


@dataclass(frozen=True, eq=False)
class Assembly:
    name: str
    area: str
    cells: range
    memory: float
    starts_on: bool


@dataclass
class Plastic:
    """All-to-all synapses of a type that learns. They have a projection once the circuit is built."""

    sources: Sequence[Assembly]
    targets: Sequence[Assembly]
    synapse: Any
    projection: Any = None

    def weights(self, name: str = "weight") -> np.ndarray:
        """From each source to each target, in thresholds."""
        sizes = [[len(assembly.cells) for assembly in side] for side in (self.sources, self.targets)]
        rows, columns = (np.cumsum([0, *side[:-1]]) for side in sizes)
        values = self.projection.get(name, "array") / THRESHOLD
        return np.add.reduceat(np.add.reduceat(values, rows), columns, axis=1) / sizes[1]


# Not a `type` statement, so that NEST's older Python can read this.
Group = Assembly | Iterable[Assembly]


def each(group: Group) -> list[Assembly]:
    return [group] if isinstance(group, Assembly) else list(group)


def cells_of(assemblies: Iterable[Assembly]) -> np.ndarray:
    return np.array([cell for assembly in assemblies for cell in assembly.cells], int)


class Circuit:
    """Describe assemblies and their synapses, and then `build` them as one population of the backend module `sim`.

    `cycle` is in ms, and `size` is the number of cells in an assembly. New assemblies belong to the present `area`.
    """

    def __init__(self, sim: Any, cycle: float = 5.0, size: int = 5) -> None:
        self.sim, self.cycle, self.size = sim, number("cycle", cycle, 0, above=True), whole("size", size, 1, 1000)
        self.area, self.dt = "", sim.get_time_step()
        if not math.isclose(steps := round(cycle / self.dt), cycle / self.dt) or steps < 3:
            raise OptionError(f"A cycle must be 3 or more whole time steps of {self.dt:g} ms, not {cycle:g} ms.")
        self.assemblies: dict[str, Assembly] = {}
        self.population: Any = None
        self._cells = 0
        self._links: list[tuple[Assembly, Assembly, float, int]] = []
        self._inputs: list[tuple[Any, Assembly, np.ndarray]] = []
        self._plastic: list[Plastic] = []

    def assembly(self, name: str, size: int | None = None, on: bool = False, integrating: bool = False) -> Assembly:
        """It fires in the cycle after its input reaches one threshold. With `on` it also fires in the first cycle."""
        self._require_open()
        if name in self.assemblies:
            raise OptionError(f"There is already an assembly called {name!r}.")
        cells = range(self._cells, self._cells + (self.size if size is None else whole("size", size, 1, 1000)))
        self.assemblies[name] = Assembly(name, self.area, cells, INTEGRATING if integrating else BRIEF, on)
        self._cells = cells.stop
        return self.assemblies[name]

    def persistent(self, name: str, ignited_by: Group = (), stopped_by: Group = (), on: bool = False) -> Assembly:
        """Once ignited, its cells keep each other firing. Stopping wins over igniting."""
        assembly = self.assembly(name, on=on)
        self.excite([assembly, *each(ignited_by)], assembly)
        self.inhibit(stopped_by, assembly)
        return assembly

    def all_of(self, name: str, needed: Group, unless: Group = ()) -> Assembly:
        assembly, needed = self.assembly(name), each(needed)
        self.connect(needed, assembly, 1 / (len(needed) - 1 / 2))
        self.inhibit(unless, assembly)
        return assembly

    def any_of(self, name: str, enough: Group, unless: Group = ()) -> Assembly:
        assembly = self.assembly(name)
        self.excite(enough, assembly)
        self.inhibit(unless, assembly)
        return assembly

    def connect(self, sources: Group, targets: Group, weight: float, cycles: int = 1) -> None:
        self._require_open()
        weight, cycles, sources, targets = (
            number("weight", weight),
            whole("cycles", cycles, 1),
            each(sources),
            each(targets),
        )
        for assembly in (*sources, *targets):
            if self.assemblies.get(assembly.name) is not assembly:
                raise OptionError(f"The assembly {assembly.name!r} belongs to another circuit.")
        self._links += [(source, target, weight, cycles) for source in sources for target in targets]

    def excite(self, sources: Group, targets: Group, cycles: int = 1) -> None:
        self.connect(sources, targets, IGNITE, cycles)

    def inhibit(self, sources: Group, targets: Group, cycles: int = 1) -> None:
        self.connect(sources, targets, VETO, cycles)

    def listen(self, population: Any, target: Assembly, weights: Any = IGNITE) -> None:
        """Give each cell of another population a weight onto the target. Its spikes must fall at `time_of` a cycle."""
        self._require_open()
        self._inputs.append((population, target, np.broadcast_to(np.ravel(weights), population.size)))

    def stimulate(self, target: Assembly, cycles: Iterable[int]) -> None:
        """Make the target fire in these cycles, from 2 on."""
        times = sorted(self.time_of(whole("cycle", cycle, 2) - 1) for cycle in cycles)
        self.listen(self.sim.Population(1, self.sim.SpikeSourceArray(spike_times=times)), target)

    def plastic(self, sources: Group, targets: Group, synapse: Any) -> Plastic:
        self._require_open()
        self._plastic.append(Plastic(each(sources), each(targets), synapse))
        return self._plastic[-1]

    def time_of(self, cycle: int) -> float:
        """When, in ms, the cells that are active in this cycle fire."""
        return cycle * self.cycle + self.dt

    def cell_type(self, memory: Any = BRIEF) -> Any:
        """For cells outside the circuit that keep its rhythm."""
        potentials = {"v_rest": REST, "v_reset": REST, "v_thresh": REST + THRESHOLD}
        kind = self.sim.IF_curr_delta(tau_m=memory * self.cycle, tau_refrac=self.dt, **potentials)
        if hasattr(kind, "nest_name"):
            kind.variable_map = {"v": "V_m"}  # without this, pyNN.nest 0.13 drops this type's initial potentials
        return kind

    def build(self) -> Any:
        self._require_open()
        if not self.assemblies:
            raise OptionError("A circuit needs at least one assembly.")
        assemblies = self.assemblies.values()
        self._owners = np.repeat(np.arange(len(assemblies)), [len(assembly.cells) for assembly in assemblies])
        self._memory = memory = np.array([assembly.memory for assembly in assemblies])[self._owners]
        on = np.array([assembly.starts_on for assembly in assemblies])[self._owners]
        # These are still above the threshold when the first step's leak is done.
        start = {"v": REST + on * IGNITE * THRESHOLD * np.exp(self.dt / (memory * self.cycle))}
        self.population = self.sim.Population(
            self._cells, self.cell_type(memory), initial_values=start, label="circuit"
        )
        rows: dict[Any, list[np.ndarray]] = {self.population: []}
        for source, target, weight, cycles in self._links:
            rows[self.population].append(self._rows(source.cells, target, weight / len(source.cells), cycles))
        for population, target, weights in self._inputs:
            (cells,) = np.nonzero(weights)
            rows.setdefault(population, []).append(self._rows(cells, target, weights[cells, None], 1))
        for population, tables in rows.items():
            self._project(population, np.concatenate([np.empty((0, 4)), *tables]))
        for plastic in self._plastic:
            sides = self.view(plastic.sources), self.view(plastic.targets)
            plastic.projection = self.sim.Projection(*sides, self.sim.AllToAllConnector(), plastic.synapse)
        return self.population

    def view(self, group: Group) -> Any:
        if self.population is None:
            raise StateError("The circuit has no cells until it is built.")
        return self.population[cells_of(each(group))]

    def silence(self, areas: Collection[str]) -> None:
        """Keep the cells of these areas, and no others, from firing."""
        if self.population is None:
            raise StateError("The circuit has no cells until it is built.")
        areas = {areas} if isinstance(areas, str) else set(areas)
        if unknown := areas - {assembly.area for assembly in self.assemblies.values()}:
            raise OptionError(f"No assembly belongs to the areas {sorted(unknown)}.")
        silent = np.array([assembly.area in areas for assembly in self.assemblies.values()])[self._owners]
        # A cell that can neither fire nor leak would charge without end.
        tau_m = np.where(silent, BRIEF, self._memory) * self.cycle
        self.population.set(v_thresh=np.where(silent, SILENCED, REST + THRESHOLD), tau_m=tau_m)

    def activity(self, indices: np.ndarray, times: np.ndarray) -> dict[str, list[int]]:
        """The cycles in which over half of each assembly fired, from the population's spikes."""
        names, sizes = list(self.assemblies), np.bincount(self._owners)
        cycles = np.rint((np.asarray(times) - self.dt) / self.cycle).astype(int)
        events, counts = np.unique(cycles * len(names) + self._owners[indices], return_counts=True)
        active: dict[str, list[int]] = {name: [] for name in names}
        for event in events[2 * counts > sizes[events % len(names)]].tolist():
            active[names[event % len(names)]].append(event // len(names))
        return active

    def _rows(self, cells: Any, target: Assembly, weights: Any, cycles: int) -> np.ndarray:
        rows = np.empty((len(cells), len(target.cells), 4))
        rows[..., 0], rows[..., 1] = np.array(cells)[:, None], target.cells
        rows[..., 2], rows[..., 3] = weights * THRESHOLD, cycles * self.cycle
        return rows.reshape(-1, 4)

    def _project(self, source: Any, rows: np.ndarray) -> None:
        for receptor, chosen in {"excitatory": rows[:, 2] > 0, "inhibitory": rows[:, 2] < 0}.items():
            if chosen.any():
                connector = self.sim.FromListConnector(rows[chosen], column_names=["weight", "delay"])
                self.sim.Projection(
                    source, self.population, connector, self.sim.StaticSynapse(), receptor_type=receptor
                )

    def _require_open(self) -> None:
        if self.population is not None:
            raise StateError("The circuit is built, and cannot be added to.")
