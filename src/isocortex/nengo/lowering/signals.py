"""Nengo's signals, which any number of operators set, increment and update, as a plan's variables.

A signal that one operation writes whole is that operation's variable. Any other is a sum. If the sum must outlast
the step, because it is updated or is incremented without being set, a second variable carries it over.
"""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from nengo.builder import Model, Operator, Signal
from nengo.exceptions import BuildError

from isocortex.engine.plan import Feed, Filter, Plan, Term, Variable, View
from isocortex.nengo.building.parts import SignalTable
from isocortex.nengo.lowering.sources import Clock


class Lowering:
    """One model's plan while it is being made, and afterwards the way from its signals to their variables."""

    def __init__(self, model: Model, keep_all: bool) -> None:
        self.model, self.dt, self.keep_all = model, model.dt, keep_all
        self.plan: Plan = model.plan.copy() if hasattr(model, "plan") else Plan(model.dt)
        self.table: SignalTable = getattr(model, "table", None) or SignalTable()
        self.carried: dict[Signal, Variable] = {}
        self.in_python: dict[str, None] = {}
        self.done: set[Operator] = set()
        self.owner = "model"
        self.readers: defaultdict[Signal, list[Operator]] = defaultdict(list)
        self.writers: defaultdict[Signal, list[tuple[Operator, str, Signal]]] = defaultdict(list)
        for op in model.operators:
            for signal in op.reads:
                self.readers[signal.base].append(op)
            for action in ("sets", "incs", "updates"):
                for signal in getattr(op, action):
                    self.writers[signal.base].append((op, action, signal))
        self._roles = {
            s: key for signals in dict.values(model.sig) for key, s in signals.items() if isinstance(s, Signal)
        }
        self._names = Counter[str]()
        self._sums: dict[Signal, np.ndarray | None] = {}
        self._updates: defaultdict[Signal, list[tuple[Signal, View, float, float]]] = defaultdict(list)
        self._owners: dict[Signal, str] = {}
        self._clocks = {model.step: 1.0, model.time: model.dt}

    def name(self, role: str, owner: str | None = None) -> str:
        name = f"{owner or self.owner}/{role}"
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name} {self._names[name]}"

    def is_constant(self, signal: Signal) -> bool:
        if signal.base in self.writers:
            return False
        return signal.sparse or self.table.variables.get(signal.base) not in self.table.direct

    def weights(self, signal: Signal, values: np.ndarray | None = None) -> np.ndarray:
        """A constant for the plan: the signal's own array, or `values` made from it."""
        values = signal.initial_value if values is None else values
        shared = isinstance(values, np.ndarray) and np.may_share_memory(values, signal.initial_value)
        (self.table.weights if shared else self.table.frozen).add(signal.base)
        return values

    def read(self, signal: Signal) -> View:
        if (scale := self._clocks.pop(signal.base, None)) is not None:
            self.plan.ops.append(Feed(self.table.variable(signal.base), Clock(scale), self.name("clock")))
        return self.table.view(signal)

    def visible(self, signal: Signal) -> View:
        """The signal as it stands after a step."""
        return self.table.view(signal, self.carried.get(signal.base))

    def summed(self, signal: Signal) -> View:
        """The place to add terms to."""
        view = self.table.view(signal)
        if view.variable in self.table.direct and view.variable.summed:
            if any(action != "incs" for _, action, _ in self.writers[signal.base]):
                raise _unreachable(signal)
        else:
            self._claim(signal)
            self._sums.setdefault(signal.base, None)
        return view

    def add(self, signal: Signal, source: View, weights: Any = 1.0) -> None:
        self.plan.terms.append(Term(self.summed(signal), source, weights))

    def start_from(self, signal: Signal, values: np.ndarray) -> None:
        """Set the signal to constant values at each step."""
        view = self.summed(signal)
        if view.is_whole and values.shape == (view.size,):
            self._sums[signal.base] = values
        elif values.any():
            known = self._sums[signal.base]
            self._sums[signal.base] = start = np.zeros(view.variable.size) if known is None else known.copy()
            start[view.indices()] = values

    def is_sole_writer(self, signal: Signal) -> bool:
        return len(self.writers[signal.base]) == 1 and self.table.view(signal).is_whole

    def output(self, signal: Signal, is_state: bool = False) -> Variable:
        """A variable for an operation to write, from which the signal is set or incremented."""
        if self.is_sole_writer(signal) and self.writers[signal.base][0][1] == "sets":
            return self.own(signal, self._roles.get(signal, "state") if is_state else "")
        name = self.name(self._roles.get(signal, "state")) if is_state else ""
        variable = Variable(signal.size, signal.initial_value.reshape(-1), name=name)
        self.add(signal, variable.all)
        return variable

    def own(self, signal: Signal, role: str) -> Variable:
        """The signal's variable, for the one operation that writes it."""
        self._claim(signal)
        variable = self.table.variable(signal.base)
        variable.summed, variable.name = False, role and self.name(role)
        return variable

    def update(self, signal: Signal, source: View, keep: float = 0.0, gain: float = 1.0, role: str = "") -> None:
        """At the end of each step, make the signal keep * itself + gain * source."""
        if self.is_sole_writer(signal):
            self.plan.ops.append(Filter(self.own(signal, role or self._roles.get(signal, "state")), source, keep, gain))
        else:
            self.summed(signal)
            self._updates[signal.base].append((signal, source, keep, gain))

    def finish(self) -> None:
        for base, start in self._sums.items():
            variable = self.table.variable(base)
            variable.summed, variable.initial = True, start
            unset = self._untouched(base, "sets")
            if len(unset) or base in self._updates:
                self._carry_over(base, variable, unset)

    def _claim(self, signal: Signal) -> None:
        if self.table.variable(signal.base) in self.table.direct:
            raise _unreachable(signal)
        self._owners.setdefault(signal.base, self.owner)

    def _untouched(self, base: Signal, action: str) -> np.ndarray:
        untouched = np.ones(base.size, bool)
        for _, done, signal in self.writers[base]:
            if done == action:
                if action == "sets" and not untouched[self.table.view(signal).indices()].all():
                    raise BuildError(f"More than one operator sets {signal}.")
                untouched[self.table.view(signal).indices()] = False
        return np.flatnonzero(untouched)

    def _carry_over(self, base: Signal, variable: Variable, unset: np.ndarray) -> None:
        name = self.name(self._roles.get(base, "state"), self._owners[base])
        carried = self.carried[base] = Variable(base.size, base.initial_value.reshape(-1), name=name)
        self.plan.terms.append(Term(variable.all.part(unset), carried.all.part(unset)))
        following, kept = self.plan.sum(base.size), self._untouched(base, "updates")
        self.plan.terms.append(Term(following.part(kept), variable.all.part(kept)))
        for signal, source, keep, gain in self._updates.get(base, ()):
            target = self.table.view(signal, following.variable)
            self.plan.terms += [Term(target, source, gain), Term(target, self.table.view(signal), keep)]
        self.plan.ops.append(Filter(carried, following))


def _unreachable(signal: Signal) -> BuildError:
    return BuildError(f"An operator writes {signal}, which is compiled away. Pass optimize=False to the Simulator.")
