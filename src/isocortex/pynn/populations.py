"""Populations, views and assemblies."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from pyNN import common, errors, parameters
from pyNN.parameters import ArrayParameter, LazyArray, ParameterSpace
from pyNN.parameters import Sequence as Train
from pyNN.standardmodels import cells

from isocortex.engine.kernels.spike_log import CELL_MASK
from isocortex.engine.plan import Plan
from isocortex.memory import require_memory
from isocortex.pynn import simulator, spike_sources
from isocortex.pynn.cell_types import NO_COMPARTMENTS
from isocortex.pynn.groups import Group, Neurons
from isocortex.pynn.own_types import OwnCells, OwnCellType
from isocortex.pynn.parameters import check_ranges, per_cell, require
from isocortex.pynn.recording import Recorder
from isocortex.pynn.sharing import divide, wait_for_file
from isocortex.pynn.trains import merged

# PyNN makes a Python object for every cell.
BYTES_PER_CELL = 250
# A view is small if it has at most one in this many of its population's cells.
FEW_CELLS = 1000
SOURCE_GROUPS = {
    cells.SpikeSourcePoisson: spike_sources.PoissonGroup,
    cells.SpikeSourceArray: spike_sources.ArrayGroup,
    cells.SpikeSourcePoissonRefractory: spike_sources.RenewalGroup,
    cells.SpikeSourceGamma: spike_sources.RenewalGroup,
    cells.SpikeSourceInhGamma: spike_sources.RenewalGroup,
}


def _mean_spike_count(cells: Any, gather: bool = True) -> float:
    """On every rank, where PyNN's own gives it only to the first."""
    counts = cells.get_spike_counts(gather)
    return sum(counts.values()) / len(counts) if counts else 0.0


class Assembly(common.Assembly):
    _simulator, mean_spike_count = simulator, _mean_spike_count

    @property
    def receptor_types(self) -> list[str]:
        first, *others = self.populations
        return [name for name in first.receptor_types if all(name in other.receptor_types for other in others)]

    def record(
        self, variables: Any, to_file: Any = None, sampling_interval: float | None = None, locations: Any = None
    ) -> None:
        """One file holds them all, where PyNN lets each population overwrite the last."""
        super().record(variables, None, sampling_interval, locations)
        if variables is not None and to_file is not None and not isinstance(to_file, bool):
            self.populations[0].root.group.state.write_on_end.append((self, variables, to_file))

    def get_data(
        self, variables: Any = "all", gather: bool = True, clear: bool = False, annotations: Any = None
    ) -> Any:
        block = merged([p.get_data(variables, gather) for p in self.populations], [p.size for p in self.populations])
        block.name, block.description = self.label, self.describe()
        block.annotate(**annotations or {})
        # Only now, since two views may share a recorder.
        for population in self.populations if clear else ():
            population.recorder.clear()
        return block

    def write_data(self, io: Any, variables: Any = "all", gather: bool = True, *arguments: Any, **options: Any) -> None:
        super().write_data(
            os.fspath(io) if isinstance(io, os.PathLike) else io, variables, gather, *arguments, **options
        )
        wait_for_file(gather)


class Members:
    """What populations and views share. `root` is the population, and `indices` says which of its cells these are."""

    _assembly_class, mean_spike_count = Assembly, _mean_spike_count
    root: "Population"
    indices: np.ndarray
    size: int
    celltype: Any

    @property
    def owned(self) -> np.ndarray:
        """For each cell, whether this rank steps it."""
        cells = self.root.group.op.owned
        return (self.indices >= cells.start) & (self.indices < cells.stop)

    def _get_view(self, selector: Any, label: str | None = None) -> "PopulationView":
        return PopulationView(self, selector, label)

    def _unknown(self, name: str, known: Any) -> Exception:
        return errors.NonExistentParameterError(name, f"{self.root.title}, {type(self.celltype).__name__}", list(known))

    def get(self, parameter_names: str | Sequence[str], gather: bool = False, simplify: bool = True) -> Any:
        if not isinstance(parameter_names, str):
            return [self.get(name, gather, simplify) for name in parameter_names]
        if parameter_names not in self.root.parameters:
            raise self._unknown(parameter_names, self.root.parameters)
        values = self.root.parameters[parameter_names][self.indices]
        return parameters.simplify(values) if simplify else values

    def with_changes(self, changes: dict[str, Any], base: dict[str, np.ndarray] | None = None) -> dict[str, np.ndarray]:
        """The whole population's parameters as they would be."""
        root, merged = self.root, dict(base or self.root.parameters)
        for name, value in changes.items():
            if name not in merged:
                raise self._unknown(name, merged)
            kind = type(merged[name][0]) if merged[name].dtype == object else float
            values = per_cell(name, value, kind, self.size, root.title)
            check_ranges({name: values}, root.title, not isinstance(self.celltype, OwnCellType))
            merged[name] = merged[name].copy()
            merged[name][self.indices] = values
        return merged

    def set(self, **changes: Any) -> None:
        """Takes effect from the next step, with no rebuild."""
        root, values = self.root, self.with_changes(changes)
        group = root.group
        if isinstance(group, Neurons) and self.size * FEW_CELLS <= root.size:
            # Put off, so that setting cells one by one does not redo the whole population each time.
            group.check({name: column[self.indices] for name, column in values.items()})
            group.state.put_off[group] = values
        else:
            group.apply(values)
            group.state.put_off.pop(group, None)
        root.parameters = values

    def initialize(self, **initial_values: Any) -> None:
        """Sets the state now, and what it returns to on `reset`."""
        root, group = self.root, self.root.group
        for name, value in initial_values.items():
            if name not in self.celltype.default_initial_values:
                raise self._unknown(name, self.celltype.default_initial_values)
            values = per_cell(name, value, float, self.size, root.title)
            check_ranges({name: values}, root.title, by_name=False)
            whole = values
            if self is not root:
                whole = np.full(root.size, root.initial_values[name].evaluate())
                whole[self.indices] = values
            root.initial_values[name] = LazyArray(parameters.simplify(whole), (root.size,), float)
            if offset := getattr(self.celltype, "offsets", {}).get(name):
                # The class's default stands for no adaptation, whatever the cell's own threshold.
                default = values == self.celltype.default_initial_values[name]
                values = np.where(default, 0.0, values - root.parameters[offset][self.indices])
            for position, variable in enumerate(group.variables.get(name, ())):
                share = 0.0 if position else 1 / getattr(self.celltype, "scales", {}).get(name, 1.0)
                group.state.write(variable, values * share, self.indices)

    def _set_cell_initial_value(self, cell: Any, variable: str, value: float) -> None:
        cell.as_view().initialize(**{variable: value})

    def record(
        self, variables: Any, to_file: Any = None, sampling_interval: float | None = None, locations: Any = None
    ) -> None:
        if locations is not None:
            raise errors.NoModelAvailableError(NO_COMPARTMENTS)
        recorder = self.root.recorder
        if variables is None:
            recorder.reset()
        else:
            recorder.record_cells(variables, self.indices, sampling_interval)
        if variables is not None and to_file is not None and not isinstance(to_file, bool):
            recorder.file = to_file
            self.root.group.state.write_on_end.append((self, variables, to_file))

    def get_spikes(self, clear: bool = False, after: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The recorded spikes of this segment as arrays, without Neo: indices into these cells, and times in ms.

        `clear` forgets all that the population has recorded, as in `get_data`. `after` leaves out the spikes up to
        that time, at no cost however many they are.
        """
        if self.root.group.op.recorded is None:
            raise errors.NothingToWriteError(f"{self.root.title} does not record spikes: call record('spikes').")
        cells, times = self.root.recorder.spikes(after=after)
        if clear:
            self.root.recorder.clear()
        if self is self.root:
            return cells, times
        local = np.full(self.root.size, -1)
        local[self.indices] = np.arange(self.size)
        return local[cells][local[cells] >= 0], times[local[cells] >= 0]


class PopulationView(Members, common.PopulationView):
    def __init__(self, parent: Any, selector: Any, label: str | None = None) -> None:
        self._simulator = parent._simulator
        if not isinstance(selector, slice) and not np.size(selector):
            raise ValueError(f"{parent.root.title}: a view needs at least one cell.")
        super().__init__(parent, selector.copy() if isinstance(selector, np.ndarray) else selector, label)
        self.root, self.indices = parent.root, parent.indices[self.mask]

    def __hash__(self) -> int:
        return hash((self.root, self.indices.tobytes()))

    def _get_cell_initial_value(self, cell: Any, variable: str) -> float:
        return self.root._get_cell_initial_value(cell, variable)


class Population(Members, common.Population):
    _recorder_class = Recorder
    _given_spikes: tuple[np.ndarray, np.ndarray] | None

    def __init__(
        self,
        size: Any,
        cellclass: Any,
        cellparams: dict | None = None,
        structure: Any = None,
        initial_values: dict | None = None,
        label: str | None = None,
    ) -> None:
        state = simulator.state
        self._simulator, self.root = state.session, self
        cellparams = {} if cellparams is None and isinstance(cellclass, type) else cellparams
        try:
            super().__init__(size, cellclass, cellparams, structure, initial_values or {}, label)
        except BaseException:
            state.recorders.discard(vars(self).get("recorder"))
            raise
        state.populations.append(self)
        state.id_counter, state.stale = state.id_counter + self.size, True

    @functools.cached_property
    def title(self) -> str:
        return f"population {self.label!r}"

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        if self._given_spikes is not None:
            cells, times = self._given_spikes
            ends = np.cumsum(np.bincount(cells, minlength=self.size))[:-1]
            trains = np.split(times[np.lexsort((times, cells))], ends)
            self.parameters = {"spike_times": per_cell("spike_times", trains, Train, self.size, self.title)}
        return self._parameters

    @parameters.setter
    def parameters(self, values: dict[str, np.ndarray]) -> None:
        self._parameters, self._given_spikes = values, None

    def set_spikes(self, indices: Any, times: Any) -> None:
        """As `set(spike_times=...)`, from each spike's cell and time in any order, at no cost for silent cells."""
        if not isinstance(self.group, spike_sources.ArrayGroup):
            raise self._unknown("spike_times", self.parameters)
        indices, times = np.asarray(indices), np.array(times, float)
        require(indices.ndim == 1 and indices.shape == times.shape, self.title, "each spike needs an index and a time")
        in_range = not len(indices) or (indices.dtype.kind in "iu" and 0 <= indices.min() <= indices.max() < self.size)
        require(in_range, self.title, f"indices must be whole numbers from 0 to {self.size - 1}")
        check_ranges({"spike_times": times}, self.title)
        indices = indices.astype(np.int64)
        self.group.play(self.group.timetable(indices, times))
        # Each cell's own train is made only if someone asks for it.
        self._given_spikes = indices, times

    def _create_cells(self) -> None:
        require(0 < self.size <= CELL_MASK, self.title, f"its size must be from 1 to {CELL_MASK:,}")
        require_memory(self.size * BYTES_PER_CELL, self.title.capitalize())
        make_group, first = self._group_class(), self._simulator.state.id_counter
        self.indices, self._mask_local = np.arange(self.size), np.ones(self.size, bool)
        self.parameters = self._given_parameters(self.celltype.parameter_space)
        check_ranges(self.parameters, self.title, not isinstance(self.celltype, OwnCellType))
        self.group: Group = make_group(self, self.parameters)
        self.group.op.cuts = divide(self.size, self._simulator.state.loads[int(self.celltype.injectable)])
        # The parameters with which the network first ran, by which a checkpoint knows its model.
        self.original: dict[str, np.ndarray] | None = None
        # With the parent on a class of their own, cells need no dictionary each.
        kind = type("ID", (simulator.ID,), {"parent": self})
        self.all_cells: Any = np.fromiter(map(kind, range(first, first + self.size)), object, self.size)

    def _group_class(self) -> Any:
        kind = self.celltype
        if isinstance(kind, OwnCellType) or hasattr(type(kind), "pieces"):
            return OwnCells if isinstance(kind, OwnCellType) else Neurons
        for base, group in SOURCE_GROUPS.items():
            if isinstance(kind, base):
                return group
        if isinstance(kind, cells.MultiCompartmentNeuron):
            raise errors.NoModelAvailableError(f"{self.title}: {NO_COMPARTMENTS}")
        raise errors.NoModelAvailableError(f"{self.title}: {type(kind).__name__} is not a cell type of isocortex.pynn.")

    def _given_parameters(self, space: ParameterSpace, prefix: str = "") -> dict[str, np.ndarray]:
        values: dict[str, np.ndarray] = {}
        for name, value in space.items():
            if isinstance(value, ParameterSpace):
                values |= self._given_parameters(value, f"{name}.")
            elif name not in space.schema:
                raise self._unknown(name, space.schema)
            elif name != "locations":
                kind = space.schema[name] if issubclass(space.schema[name], ArrayParameter) else float
                values[prefix + name] = per_cell(name, value, kind, self.size, self.title)
        return values

    @property
    def local_cells(self) -> np.ndarray:
        return self.all_cells

    def add_to(self, plan: Plan) -> None:
        self.original = self.original or self.parameters
        self.group.add_to(plan)
        self.recorder.add_to(plan)

    def restart(self) -> None:
        self.group.restart()
        self.recorder.restart()


def pieces_of(cells: Any) -> list[Any]:
    """The populations and views that make up a population, view or assembly."""
    return cells.populations if isinstance(cells, common.Assembly) else [cells]
