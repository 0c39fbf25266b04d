"""Current sources. A step is driven by each source's value at its start."""

import zlib
from typing import Any

import numpy as np
from pyNN import errors
from pyNN.parameters import ParameterSpace, Sequence
from pyNN.standardmodels import electrodes

from isocortex.engine.plan import Feed, Noise, Plan, Product, Record, Term, Variable, View
from isocortex.engine.sources import Stateless
from isocortex.pynn import simulator
from isocortex.pynn.cell_types import NO_COMPARTMENTS
from isocortex.pynn.parameters import Untranslated, check_ranges, per_cell, require
from isocortex.pynn.populations import pieces_of

BLOCK_STEPS = 1024


class Waveforms(Stateless):
    """A block of every source's mean and spread. A change to one source recomputes only that one."""

    def __init__(self, sources: list["CurrentSource"]) -> None:
        self._sources, self._first = sources, -1
        self._table, self._seen = np.zeros((BLOCK_STEPS, len(sources), 2)), [None] * len(sources)

    def block(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        first = (step - 1) // BLOCK_STEPS * BLOCK_STEPS
        steps = np.arange(first, first + BLOCK_STEPS)
        for index, source in enumerate(self._sources):
            if first != self._first or self._seen[index] is not source.values:
                self._table[:, index, 0], self._table[:, index, 1] = source.mean_at(steps), source.spread_at(steps)
                self._seen[index] = source.values
        self._first = first
        return self._table, np.arange(step - 1 - first, BLOCK_STEPS)


class Electrodes:
    """All the current sources of a network."""

    def __init__(self, state: simulator.State) -> None:
        self._state, self.sources = state, list[CurrentSource]()
        self._feed: Feed | None = None

    def add_to(self, plan: Plan) -> None:
        used = [source for source in self.sources if source.targets or source.recorder is not None]
        self._feed = Feed(Variable(2 * len(used)), lambda seed: Waveforms(used), "currents") if used else None
        if self._feed is not None:
            waveforms = plan.output(self._feed)
            for index, source in enumerate(used):
                source.add_to(
                    plan,
                    waveforms.part(slice(2 * index, 2 * index + 1)),
                    waveforms.part(slice(2 * index + 1, 2 * index + 2)),
                )

    def changed(self) -> None:
        engine = self._state.engine
        if engine is not None and self._feed is not None and self._feed in engine.helpers:
            engine.feed(self._feed, engine.helpers[self._feed])

    def restart(self) -> None:
        for source in self.sources:
            source.recorded_from = 0


class CurrentSource:
    """`values` is replaced, never changed, when a parameter is set."""

    default_parameters: dict[str, Any]
    values: Any
    targets: list[tuple[Any, np.ndarray]]
    recorder: Record | None

    def __init__(self, **parameters: Any) -> None:
        state = simulator.state
        state.electrodes = state.electrodes or Electrodes(state)
        name = f"current source {len(state.electrodes.sources)}"
        self.__dict__.update(_state=state, name=name, values={}, targets=[], recorder=None, recorded_from=0)
        super().__init__(**parameters)
        self.set_parameters(**self.default_parameters | parameters)
        state.electrodes.sources.append(self)

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("values", ()):
            return self.values[name]
        raise AttributeError(
            f"{type(self).__name__} has no {name!r}. Its parameters are {list(self.default_parameters)}."
        )

    def set_parameters(self, copy: bool = True, **parameters: Any) -> None:
        title, values = f"{type(self).__name__} ({self.name})", {}
        for name, value in parameters.items():
            if name not in self.default_parameters:
                raise errors.NonExistentParameterError(name, title, list(self.default_parameters))
            kind = Sequence if isinstance(self.default_parameters[name], Sequence) else float
            given = per_cell(name, value, kind, 1, title)
            check_ranges({name: given}, title)
            values[name] = given[0].value if kind is Sequence else float(given[0])
        self.values = self._accepted(self.values | values, title)
        self._state.electrodes.changed()

    def _accepted(self, values: dict[str, Any], title: str) -> dict[str, Any]:
        return values

    def get_parameters(self) -> ParameterSpace:
        return ParameterSpace(dict(self.values), self.get_schema())

    def inject_into(self, cells: Any, location: Any = None) -> None:
        if location not in (None, "soma"):
            raise errors.NoModelAvailableError(NO_COMPARTMENTS)
        if hasattr(cells, "all_cells"):
            targets = [(piece.root, piece.indices) for piece in pieces_of(cells)]
        else:
            targets = [(cell.parent, np.array([cell.parent.id_to_index(cell)])) for cell in cells]
        for population, _ in targets:
            if not population.celltype.injectable or population._simulator.state is not self._state:
                raise TypeError(f"Can't inject current into {population.title}: a spike source, or of another setup().")
        self.targets += targets
        self._state.stale = True

    def _is_on(self, steps: np.ndarray) -> np.ndarray:
        return (steps >= np.rint(self.start / self._state.dt)) & (steps < np.rint(self.stop / self._state.dt))

    def spread_at(self, steps: np.ndarray) -> Any:
        return 0.0

    def currents(self, plan: Plan, mean: View, spread: View, count: int) -> View:
        return mean.part(np.zeros(count, int))

    def add_to(self, plan: Plan, mean: View, spread: View) -> None:
        currents, first = self.currents(plan, mean, spread, max(1, sum(len(cells) for _, cells in self.targets))), 0
        for population, cells in self.targets:
            plan.terms.append(
                Term(population.group.current().part(cells), currents.part(slice(first, first + len(cells))))
            )
            first += len(cells)
        if self.recorder is not None:
            self.recorder.source = currents.part(slice(1))
            plan.ops.append(self.recorder)

    def record(self) -> None:
        """Record the current into the first cell."""
        if self.recorder is None:
            self.recorder, self.recorded_from, self._state.stale = (
                Record(Variable(0).all, (1,)),
                self._state.steps,
                True,
            )

    def samples(self) -> np.ndarray:
        held = None if self._state.engine is None else self._state.engine.recordings.get(self.recorder)
        return np.empty((0, 1)) if held is None else held.array()

    def _get_data(self) -> tuple[np.ndarray, np.ndarray]:
        if self.recorder is None:
            raise errors.NothingToWriteError("Call record() on a current source before running.")
        steps, taken = np.arange(self.recorded_from, self._state.steps + 1), self.samples().ravel()
        # The last sample drives a step that is yet to come.
        last = taken[-1:] if len(taken) and np.all(self.spread_at(steps[-2:])) else self.mean_at(steps[-1:])
        return self._state.time_of(steps), np.concatenate([taken, last])


class DCSource(CurrentSource, Untranslated, electrodes.DCSource):
    def mean_at(self, steps: np.ndarray) -> np.ndarray:
        return self.amplitude * self._is_on(steps)


class ACSource(CurrentSource, Untranslated, electrodes.ACSource):
    def mean_at(self, steps: np.ndarray) -> np.ndarray:
        angle = 2e-3 * np.pi * self.frequency * (self._state.time_of(steps) - self.start) + np.radians(self.phase)
        return (self.offset + self.amplitude * np.sin(angle)) * self._is_on(steps)


class StepCurrentSource(CurrentSource, Untranslated, electrodes.StepCurrentSource):
    def _accepted(self, values: dict[str, Any], title: str) -> dict[str, Any]:
        """Times move to the nearest step; of several in one step, the last holds."""
        times, amplitudes = values["times"], values["amplitudes"]
        require((times >= 0).all() and (np.diff(times) > 0).all(), title, "times must be increasing and not negative")
        steps = np.rint(times / self._state.dt)
        if len(times) != len(amplitudes):
            # The two may be set one after the other; a run refuses them if they still differ.
            require(self.values, title, "times and amplitudes must have one length")
            return values
        last = np.diff(steps, append=np.inf) > 0
        return {"times": self._state.time_of(steps[last]), "amplitudes": amplitudes[last]}

    def mean_at(self, steps: np.ndarray) -> np.ndarray:
        require(len(self.times) == len(self.amplitudes), self.name, "times and amplitudes must have one length")
        return np.append(0.0, self.amplitudes)[np.searchsorted(np.rint(self.times / self._state.dt), steps, "right")]


class NoisyCurrentSource(CurrentSource, Untranslated, electrodes.NoisyCurrentSource):
    """Each cell gets noise of its own. By default it changes at every time step."""

    def __init__(self, **parameters: Any) -> None:
        super().__init__(**{"dt": max(simulator.state.dt, self.default_parameters["dt"])} | parameters)

    def _accepted(self, values: dict[str, Any], title: str) -> dict[str, Any]:
        hold = values["dt"] / self._state.dt
        require(round(hold) >= 1 and abs(hold - round(hold)) < 1e-6, title, "dt must be a multiple of the time step")
        self._state.stale |= values["dt"] != self.values.get("dt")
        return values

    def mean_at(self, steps: np.ndarray) -> np.ndarray:
        return self.mean * self._is_on(steps)

    def spread_at(self, steps: np.ndarray) -> Any:
        return self.stdev * self._is_on(steps)

    def currents(self, plan: Plan, mean: View, spread: View, count: int) -> View:
        hold, everywhere = round(self.dt / self._state.dt), np.zeros(count, int)
        noise = plan.output(Noise(Variable(count), True, 0.0, 1.0, zlib.crc32(self.name.encode()), hold))
        scaled = plan.output(Product(noise, spread.part(everywhere), Variable(count)))
        return plan.sum(count, (scaled, 1.0), (mean.part(everywhere), 1.0))
