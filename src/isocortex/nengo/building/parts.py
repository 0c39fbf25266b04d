"""What the direct builders share: their context, and the link between Nengo's signals and a plan's variables."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import nengo
import numpy as np
from nengo.builder import Signal

from isocortex.engine.plan import Variable, View
from isocortex.nengo import stock
from isocortex.nengo.building.decoders import DecoderSolver
from isocortex.nengo.building.lean import MOST_ENSEMBLES_WITH_POINTS, QuickShuffling

if TYPE_CHECKING:
    from isocortex.nengo.building.model import PlanModel

STOCK_RULES = nengo.PES, nengo.RLS, nengo.BCM, nengo.Oja


class SignalTable:
    def __init__(self) -> None:
        self.variables: dict[Signal, Variable] = {}
        # Signals made for what was built directly. Nengo's operators may read them, or add to the summed ones.
        self.direct: dict[Variable, Signal] = {}
        # Constants that the plan holds by reference, so that recompiling takes up a change; and those it cannot.
        self.weights: set[Signal] = set()
        self.frozen: set[Signal] = set()

    def variable(self, base: Signal) -> Variable:
        if base not in self.variables:
            self.variables[base] = Variable(base.size, base.initial_value.reshape(-1))
        return self.variables[base]

    def view(self, signal: Signal, variable: Variable | None = None) -> View:
        """The signal's elements in row order, within its base's variable or another of that size."""
        variable = variable or self.variable(signal.base)
        if not signal.is_view:
            return variable.all
        first = _offset(signal)
        if signal.initial_value.flags.c_contiguous:
            return View(variable, range(first, first + signal.size))
        return View(variable, first + np.dot(signal.elemstrides, np.indices(signal.shape).reshape(signal.ndim, -1)))

    def signal(self, variable: Variable, name: str) -> Signal:
        if variable not in self.direct:
            known = None if variable.summed else variable.initial
            self.direct[variable] = Signal(np.zeros(variable.size) if known is None else known, name=name)
            self.variables[self.direct[variable]] = variable
        return self.direct[variable]

    def constant(self, values: np.ndarray, name: str, by_reference: bool = True) -> Signal:
        signal = Signal(values, name=name, readonly=True)
        shared = by_reference and np.may_share_memory(signal.initial_value, values)
        (self.weights if shared else self.frozen).add(signal)
        return signal


def _offset(signal: Signal) -> int:
    """From addresses, because `Signal.offset` of a view of a view counts from the first view."""
    return (signal.initial_value.ctypes.data - signal.base.initial_value.ctypes.data) // signal.itemsize


class Built(Protocol):
    """What remains of an object that was built directly."""

    def view(self, obj: Any, side: str) -> View | None: ...

    def signals(self, obj: Any, table: SignalTable) -> dict[str, Signal | None]: ...


class Context:
    """The state of one build."""

    def __init__(self, model: "PlanModel", solver: DecoderSolver, network: nengo.Network) -> None:
        self.model, self.solver = model, solver
        self.after_solving: list[Callable[[], None]] = []
        self.is_lean = len(network.all_ensembles) > MOST_ENSEMBLES_WITH_POINTS
        # In a lean build, the evaluation points of the ensembles in the network being built.
        self.recent_points: dict[nengo.Ensemble, np.ndarray] = {}
        self._rng = QuickShuffling(0)
        self._known: dict[tuple[Callable, int], tuple[Any, Any]] = {}
        # Probes and learning rules need these objects' signals exactly as Nengo makes them.
        self.left_to_nengo = {probe.obj for probe in network.all_probes if isinstance(probe.obj, nengo.Connection)}
        for connection in network.all_connections:
            if (rules := connection.learning_rule_type) is not None:
                self.left_to_nengo.add(connection)
                listed = rules.values() if isinstance(rules, dict) else rules if np.iterable(rules) else [rules]
                if any(type(rule) not in STOCK_RULES for rule in listed):
                    ends = connection.pre_obj, connection.post_obj
                    self.left_to_nengo.update(getattr(end, "ensemble", end) for end in ends)

    def rng(self, seed: int) -> np.random.RandomState:
        """One generator serves the whole build, since making a new one takes ten times as long as seeding it."""
        self._rng.seed(seed)
        return self._rng

    def once(self, question: Callable, subject: Any, *arguments: Any) -> Any:
        """Ask about each type or shared parameter object only once."""
        key = question, id(subject)
        if key not in self._known:
            self._known[key] = subject, question(subject, *arguments)
        return self._known[key][1]

    def is_stock(self, instance: Any) -> bool:
        return self.once(stock.has_stock_builder, type(instance))

    def solve_for(self, solver: Any, connection: Any = None, rng: Any = None, *_: Any) -> tuple | None:
        """Answer Nengo's builder when it asks for a connection's decoders, so that they come from the same cache."""
        if not isinstance(solver, nengo.solvers.Solver) or not self.decodes(solver):
            return None
        decoding = self.solver.request(self, connection, lambda: rng, now=True)
        return decoding.points, decoding.decoders.copy(), decoding.info

    def decodes(self, solver: nengo.solvers.Solver) -> bool:
        composes = solver.compositional or not solver.weights
        return composes and self.is_stock(solver) and not isinstance(solver, nengo.solvers.NoSolver)

    def finish_network(self) -> None:
        self.recent_points.clear()
        self.solver.pause()

    def finish(self) -> None:
        self.solver.finish()
        for action in self.after_solving:
            action()
