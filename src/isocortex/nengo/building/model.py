"""A Nengo `Model` whose ensembles, plain nodes and connections go straight into a plan.

Nengo's builder handles every other object. It, and users, find the signals of the first kind in `sig` as usual;
they are made when first asked for.
"""

import contextlib
import gc
from collections import Counter
from collections.abc import Iterator
from typing import Any

import nengo
from nengo.builder import Model, Operator

from isocortex.engine.plan import Plan, View
from isocortex.nengo.building.connections import build_connection
from isocortex.nengo.building.decoders import DecoderSolver
from isocortex.nengo.building.ensembles import build_ensemble, build_node
from isocortex.nengo.building.parts import Built, Context, SignalTable
from isocortex.nengo.stock import has_stock_builder

DIRECT_BUILDERS = {"ensemble": build_ensemble, "node": build_node, "connection": build_connection}
KINDS = {"ensemble": nengo.Ensemble, "node": nengo.Node, "connection": nengo.Connection, "probe": nengo.Probe}


class LazySignals(dict):
    """`model.sig`."""

    def __init__(self, built: dict[Any, Built], table: SignalTable) -> None:
        self.built, self.table = built, table

    def __missing__(self, obj: Any) -> dict:
        return self.setdefault(obj, self.built[obj].signals(obj, self.table) if obj in self.built else {})

    def __contains__(self, obj: Any) -> bool:
        return obj in self.built or super().__contains__(obj)

    def get(self, obj: Any, default: Any = None) -> Any:
        return self[obj] if obj in self else default


class PlanModel(Model):
    def __init__(self, dt: float, label: str) -> None:
        self.plan, self.table = Plan(dt), SignalTable()
        self.built: dict[Any, Built] = {}
        # Names such as "ensemble 3", counted in order of building, for each object and each operator it adds.
        self.names: dict[Any, str] = {}
        self.rule_names: dict[Operator, str] = {}
        # The ensembles that other ranks build. Here they have only their shapes.
        self.elsewhere: set[nengo.Ensemble] = set()
        self._building, self._counts = "model", Counter[str]()
        self._context: Context | None = None
        super().__init__(dt, label)
        common = vars(self)["sig"]["common"]
        self.sig = LazySignals(self.built, self.table)
        self.sig["common"] = common

    def add_op(self, op: Operator) -> None:
        self.names[op] = self._building
        super().add_op(op)

    def view(self, obj: Any, side: str) -> View | None:
        """What a connection to ("in") or from ("out") the object meets."""
        if obj in self.built:
            return self.built[obj].view(obj, side)
        signal = self.sig.get(obj, {}).get(side)
        return None if signal is None else self.table.view(signal)

    def build_network(self, network: nengo.Network, progress: Any, threads: int, direct: bool) -> None:
        """With `direct` false, Nengo's builder makes every object."""
        with collection_paused(), DecoderSolver(threads) as solver:
            self._context = Context(self, solver, network) if direct and builds_directly(network) else None
            try:
                self.build(network, progress=progress)
                if self._context:
                    self._context.finish()
            finally:
                self._context = None

    def build(self, obj: Any, *args: Any, **kwargs: Any) -> Any:
        context = self._context
        kind = next((name for name, base in KINDS.items() if isinstance(obj, base)), None)
        if kind is None:
            if context and (decoded := context.solve_for(obj, *args)):
                return decoded
            first = len(self.operators)
            built = super().build(obj, *args, **kwargs)
            if isinstance(obj, nengo.learning_rules.LearningRuleType):
                self.rule_names |= dict.fromkeys(self.operators[first:], type(obj).__name__)
            if context and isinstance(obj, nengo.Network):
                context.finish_network()
            return built

        outer = self._building
        if outer == "model":
            self._building = f"{kind} {self._counts[kind]}"
            self._counts[kind] += 1
        self.names.setdefault(obj, self._building)
        try:
            builder = DIRECT_BUILDERS.get(kind)
            if not (context and builder and obj not in self.params and builder(context, obj, self._building)):
                return super().build(obj, *args, **kwargs)
            if self.build_callback is not None:
                self.build_callback(obj)
            return None
        finally:
            self._building = outer


def builds_directly(network: nengo.Network) -> bool:
    kinds = {type(obj) for obj in (network, *network.all_objects)}
    return nengo.rc.float_dtype == "float64" and all(map(has_stock_builder, kinds))


@contextlib.contextmanager
def collection_paused() -> Iterator[None]:
    """Building makes millions of objects that all stay alive; scanning them again and again is wasted time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
