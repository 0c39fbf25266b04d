"""Built models on disk, which run by their labels without the network that made them."""

import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import nengo
import numpy as np
from nengo import dists, processes

from isocortex.engine.devices import program_class
from isocortex.engine.plan import Call, Feed, Op, Plan, Record, Variable
from isocortex.engine.plan_file import read_plan, write_plan
from isocortex.engine.simulation import Simulation, precision
from isocortex.engine.sources import Given, Missing, with_feeds
from isocortex.errors import OptionError, StateError
from isocortex.nengo.building.model import collection_paused
from isocortex.nengo.identity import object_names
from isocortex.nengo.lowering import sources
from isocortex.nengo.lowering.routines import NodeFunction
from isocortex.nengo.lowering.signals import Lowering
from isocortex.nengo.running import Running
from isocortex.settings import thread_count

# The objects that a saved model may hold, each with the arguments that make it again.
ARGUMENTS: dict[type, tuple[str, ...]] = {
    processes.WhiteNoise: ("dist", "scale", "seed"),
    processes.WhiteSignal: ("period", "high", "rms", "y0", "seed"),
    processes.PresentInput: ("inputs", "presentation_time"),
    processes.Piecewise: ("data", "interpolation"),
    dists.Gaussian: ("mean", "std"),
    dists.Uniform: ("low", "high", "integer"),
    dists.Exponential: ("scale", "shift", "high"),
    dists.Choice: ("options", "weights"),
    dists.UniformHypersphere: ("surface", "min_magnitude"),
}
SOURCES = {kind.__name__: kind for kind in (sources.WhiteSignal, sources.Presentation, sources.Pieces, sources.Samples)}
LEARNED_ROLES = ("/weights", "/encoders", "/scaled_encoders")


def input_variable(lowering: Lowering, node: Any) -> Variable:
    if not isinstance(node, nengo.Node) or node not in lowering.model.params or node.size_in or not node.size_out:
        raise OptionError(f"{node} is not an input: a Node of this model that has an output and takes no input.")
    return lowering.table.view(lowering.model.sig[node]["out"]).variable


def _parts_of(value: Any) -> tuple[str, list] | None:
    if type(value) is sources.Recipe:
        return "Recipe", [value.kind.__name__, value.process, value.size, value.dt, value.name]
    if type(value) is sources.Clock:
        return "Clock", [value.scale]
    if type(value) in ARGUMENTS:
        return type(value).__name__, [{name: getattr(value, name) for name in ARGUMENTS[type(value)]}]
    raise StateError(f"A saved model cannot hold a {type(value).__name__}.")


def _makers() -> dict[str, Any]:
    makers = {kind.__name__: lambda arguments, kind=kind: kind(**arguments) for kind in ARGUMENTS}
    return makers | {"Recipe": lambda kind, *rest: sources.Recipe(SOURCES[kind], *rest), "Clock": sources.Clock}


def _unique(labelled: Iterable[Any]) -> dict[Any, str]:
    labels = {obj: obj.label for obj in labelled if obj.label}
    counts = Counter(labels.values())
    return {obj: label for obj, label in labels.items() if counts[label] == 1}


def save_model(
    path: str | os.PathLike[str], lowering: Lowering, simulation: Simulation, records: Mapping[Any, Record]
) -> None:
    names, plan = object_names(lowering.model), simulation.plan
    nodes = _unique(obj for obj in names if isinstance(obj, nengo.Node) and obj.size_out and not obj.size_in)
    inputs = {label: input_variable(lowering, node) for node, label in nodes.items()}
    # The code of a labelled input is left behind, and its values must be given when the model runs.
    in_python = {op.name.partition("/")[0] for op in plan.ops if isinstance(op, Call)}
    replaced = {names[node]: label for node, label in nodes.items() if names[node] in in_python}
    # So is the function of a labelled node that takes input.
    others = _unique(obj for obj in names if isinstance(obj, nengo.Node) and obj.size_in)
    labels = {names[node]: label for node, label in others.items()}
    slots: dict[Op, Op] = {}
    for op in plan.ops:
        if (
            isinstance(op, Call)
            and isinstance(op.start, NodeFunction)
            and (name := op.name.partition("/")[0]) in labels
        ):
            slots[op] = dataclasses.replace(op, start=Missing(labels[name]))
            in_python.discard(name)
    if unsaved := in_python - replaced.keys():
        culprits = [str(obj) for obj, name in names.items() if name in unsaved] or sorted(unsaved)
        raise StateError(
            f"A saved model cannot hold Python code, which runs in {', '.join(culprits)}. "
            "A node may have a function if it has a label of its own; its values or function are then given anew."
        )
    plan, _ = with_feeds(plan, [(inputs[label], Missing(repr(label)), label) for label in replaced.values()])
    plan.ops = [slots.get(op, op) for op in plan.ops if op in slots or not isinstance(op, Call)]
    probes = _unique(records)
    positions = {op: position for position, op in enumerate(plan.ops)}
    contents = {
        "plan": plan,
        "inputs": inputs,
        "probes": {probes.get(probe, names[probe]): positions[record] for probe, record in records.items()},
        "seed": simulation.seed,
    }
    learned = {v: simulation.machine.view(v) for v in plan.state() if v.name.endswith(LEARNED_ROLES)}
    write_plan(path, contents, learned, _parts_of)


def load_model(path: str | os.PathLike[str], **options: Any) -> "SavedModel":
    """Open a file from `Simulator.save_model`. The options are those of `SavedModel`."""
    with collection_paused():
        return SavedModel(**read_plan(path, _makers()) | options)


def _fill_in(plan: Plan, functions: Mapping[str, Callable]) -> None:
    """A saved call has its node's label in the place of its code."""
    calls = {op.start.name: op for op in plan.ops if isinstance(op, Call) and isinstance(op.start, Missing)}
    if calls.keys() != functions.keys() or not all(map(callable, functions.values())):
        raise OptionError(f"`functions` must give a function for each of {list(calls)}, and for nothing else.")
    for label, call in calls.items():
        call.start = NodeFunction(functions[label], takes_time=True)


class SavedModel(Running):
    """Runs as a `Simulator` does, with labels in place of nodes and probes.

    An input is a constant, an array with one row per step, or a function of time. It holds until replaced or reset.
    `functions` gives, by label, the function of each Python node that takes input.
    """

    def __init__(
        self,
        plan: Plan,
        inputs: dict[str, Variable],
        probes: dict[str, int],
        seed: int,
        *,
        functions: Mapping[str, Callable] | None = None,
        device: str = "cpu",
        threads: int | None = None,
        dtype: Any = np.float32,
        record_to: str | os.PathLike[str] | None = None,
        progress_bar: Any = True,
    ) -> None:
        self.progress_bar, self.seed, self._inputs = progress_bar, seed, inputs
        _fill_in(plan, functions or {})
        records: dict[str, Any] = {label: plan.ops[position] for label, position in probes.items()}
        fed = {op.output for op in plan.ops if isinstance(op, Feed)}
        constants = {label: v for label, v in inputs.items() if not v.summed and v not in fed}
        plan, _ = with_feeds(plan, [(v, Given(v.initial, v.size, plan.dt, k), k) for k, v in constants.items()])
        self._open(plan, records, program_class(device), precision(dtype), thread_count(threads), record_to, records)
        self._original = plan
        self.reset()

    @property
    def inputs(self) -> dict[str, int]:
        """The size of each input."""
        return {label: variable.size for label, variable in self._inputs.items()}

    @property
    def data(self) -> dict[str, np.ndarray]:
        return {label: recording.array() for label, recording in self._recordings.items()}

    def reset(self, seed: int | None = None) -> None:
        self._require_open("reset")
        self.seed = self.seed if seed is None else seed
        if self._engine.plan is not self._original:
            self._engine.recompile(self._original)
        self._engine.reset(self.seed)

    def run(self, time_in_seconds: float, inputs: Mapping[str, Any] | None = None, progress_bar: Any = None) -> None:
        self.run_steps(self._steps_in(time_in_seconds), inputs, progress_bar)

    def run_steps(self, steps: int, inputs: Mapping[str, Any] | None = None, progress_bar: Any = None) -> None:
        self._give(inputs or {})
        self._run(steps, progress_bar)

    def step(self, inputs: Mapping[str, Any] | None = None) -> None:
        self._give(inputs or {})
        self._engine.step()

    def sweep(
        self,
        time_in_seconds: float,
        seeds: Iterable[int] | None = None,
        inputs: Mapping[str, Iterable] | None = None,
        progress_bar: Any = None,
    ) -> list[dict[str, np.ndarray]]:
        self._require_open("sweep")
        given = {self._variable(label): (repr(label), values) for label, values in (inputs or {}).items()}
        return self._sweep(time_in_seconds, seeds, given, progress_bar)

    def _variable(self, label: str) -> Variable:
        if label not in self._inputs:
            raise OptionError(f"The model has no input {label!r}. Its inputs are {list(self._inputs)}.")
        return self._inputs[label]

    def _give(self, inputs: Mapping[str, Any]) -> None:
        self._require_open("run")
        engine = self._engine
        for label, values in inputs.items():
            variable = self._variable(label)
            given = Given(values, variable.size, self.dt, repr(label), self.n_steps)
            feed = next((op for op in engine.plan.ops if isinstance(op, Feed) and op.name == label), None)
            if feed is None:
                plan, feeds = with_feeds(engine.plan, [(variable, Missing(repr(label)), label)])
                engine.recompile(plan)
                feed = feeds[variable]
            # Only the ranks that read an input run it.
            if feed in engine.helpers:
                engine.feed(feed, given)
