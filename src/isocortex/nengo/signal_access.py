"""`Simulator.signals`: Nengo's signals as arrays that can be read and changed between steps."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from nengo.builder import Signal

from isocortex.engine.kernels.control import WATCHED
from isocortex.engine.plan import Variable
from isocortex.engine.simulation import Simulation
from isocortex.errors import StateError
from isocortex.nengo.lowering.signals import Lowering
from isocortex.nengo.sharing import require_one_rank


class Signals(Mapping):
    """A changing signal is the engine's own memory. A fixed weight is watched, and a change to it recompiles."""

    def __init__(self, lowering: Lowering, simulation: Simulation) -> None:
        self._lowering, self._simulation = lowering, simulation
        self._clocks = {s: s.initial_value.copy() for s in (lowering.model.step, lowering.model.time)}
        self._weights: dict[Signal, np.ndarray] = {}
        self._live: dict[Variable, np.ndarray] = {}
        self._converted: dict[Signal, np.ndarray] = {}
        # Arrays of another type or from before a recompile, each with the values that it was last given.
        self._mirrors: list[tuple[Variable, np.ndarray, np.ndarray]] = []
        self.in_use = False

    def __getitem__(self, signal: Signal) -> Any:
        if not isinstance(signal, Signal):
            raise KeyError(signal)
        require_one_rank("sim.signals")
        self.in_use, base, table = True, signal.base, self._lowering.table
        if base in self._clocks:
            self._set_clocks()
            return self._clocks[base]
        if signal.sparse:
            return signal.initial_value
        if base in table.weights or base in table.frozen or self._is_idle(base):
            self._weights.setdefault(base, base.initial_value.copy())
            values = signal.initial_value.view()
            values.setflags(write=not signal.readonly)
            return values
        view = self._lowering.visible(signal)
        values = self._variable(view.variable, base)
        if not signal.is_view:
            return values.reshape(signal.shape)
        first = values[view.picks[0] if view.size else 0 :]
        return np.lib.stride_tricks.as_strided(first, signal.shape, [s * values.strides[0] for s in signal.elemstrides])

    def __setitem__(self, signal: Signal, values: Any) -> None:
        self[signal][...] = values

    def __iter__(self) -> Iterator[Signal]:
        """Those of the operators' signals that are kept."""
        lowering, program = self._lowering, self._simulation.machine.program
        for signal in {signal: None for op in lowering.model.operators for signal in op.all_signals}:
            if (
                signal in self._clocks
                or lowering.is_constant(signal)
                or program.holds(lowering.visible(signal).variable)
            ):
                yield signal

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, signal: object) -> bool:
        return signal in self._lowering.table.variables or any(signal is known for known in self)

    def push(self) -> None:
        """Take up changes made through arrays that are not the engine's memory."""
        if self._live or self._mirrors:
            self._simulation.machine.control[WATCHED] = 1
        for variable, values, given in self._mirrors:
            if not np.array_equal(values, given):
                self._simulation.machine.view(variable)[...] = given[...] = values
        changed = [base for base, seen in self._weights.items() if not np.array_equal(base.initial_value, seen)]
        for base in changed:
            if base in self._lowering.table.frozen:
                raise StateError(f"{base.name} was changed, but it is compiled into another form. Rebuild the model.")
        if changed:
            self._recompile()
            self._weights |= {base: base.initial_value.copy() for base in changed}

    def pull(self) -> None:
        self._set_clocks()
        for variable in self._live:
            # On a GPU this brings the array up to date, and has it sent back before the next step.
            self._simulation.machine.view(variable)
        for variable, values, given in self._mirrors:
            values[...] = given[...] = self._simulation.machine.view(variable)

    def _is_idle(self, base: Signal) -> bool:
        """Whether the signal is a constant that only Python operators, or none, make use of."""
        held = self._simulation.machine.program.holds(self._lowering.table.variable(base))
        return self._lowering.is_constant(base) and not held

    def _set_clocks(self) -> None:
        model = self._lowering.model
        self._clocks[model.step][...] = self._simulation.steps
        self._clocks[model.time][...] = self._simulation.steps * model.dt

    def _variable(self, variable: Variable, base: Signal) -> np.ndarray:
        simulation = self._simulation
        if not simulation.machine.program.holds(variable):
            if simulation.steps:
                raise StateError(
                    f"{base.name} is not kept from step to step. Probe it, look it up once before the first step, "
                    "or pass optimize=False to the Simulator."
                )
            simulation.plan.watched.append(variable)
            self._recompile()
        values = self._live.setdefault(variable, simulation.machine.view(variable))
        if variable.summed and not simulation.steps:
            values[...] = base.initial_value.reshape(-1)
        if base.dtype == np.float64:
            return values
        if base not in self._converted:
            self._converted[base] = values.astype(base.dtype)
            self._mirrors.append((variable, self._converted[base], values.astype(base.dtype)))
        return self._converted[base]

    def _recompile(self) -> None:
        self._simulation.plan.watched += [variable for variable in self._live if variable.summed]
        self._simulation.recompile(self._simulation.plan)
        self._mirrors += [(variable, values, values.copy()) for variable, values in self._live.items()]
        self._live = {}
