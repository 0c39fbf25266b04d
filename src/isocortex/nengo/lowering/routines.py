"""Python code that runs at each step: node functions, and operators with no compiled form."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import nengo
import numpy as np
from nengo.builder import Operator, Signal
from nengo.builder.neurons import SimNeurons
from nengo.builder.operator import SimPyFunc
from nengo.builder.processes import SimProcess
from nengo.builder.signal import SignalDict
from nengo.exceptions import BuildError, SimulationError
from nengo.utils.functions import function_name

from isocortex.engine.plan import Call, Saved, Variable, View
from isocortex.nengo import user_state
from isocortex.nengo.lowering.signals import Lowering
from isocortex.nengo.lowering.sources import generator, generator_state, set_generator_state


@dataclass(eq=False)
class NodeFunction:
    function: Callable
    takes_time: bool

    def __call__(self, seed: int) -> Self:
        return self

    @property
    def code(self) -> list:
        """The user's objects, which may keep state of their own."""
        return [self.function]

    managed = ()

    def bind(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> Callable[[float], Any]:
        function = self.function
        if inputs:
            user, current = function, inputs[0].copy
            function = (lambda t: user(t, current())) if self.takes_time else (lambda t: user(current()))
        elif not self.takes_time:
            function = lambda t: self.function()  # noqa: E731
        if not outputs:
            return function
        output = outputs[0]

        def step(time: float) -> None:
            value = function(time)
            try:
                output[...] = value
            except (TypeError, ValueError) as error:
                name = function_name(self.function)
                raise SimulationError(
                    f"Function '{name}' returned a value {value!r} of invalid type {type(value)!r}"
                ) from error

        return step

    def not_finite(self) -> Exception:
        return SimulationError(f"Function '{function_name(self.function)}' returned non-finite value")

    def get_state(self) -> Saved:
        return user_state.get_hooked(self)

    def set_state(self, state: Saved) -> None:
        user_state.set_hooked(self, state)


@dataclass(eq=False)
class OperatorRecipe:
    """Starts an operator's own `make_step`. Each signal comes with the action that the operator takes on it."""

    op: Operator
    inputs: list[Signal]
    outputs: list[tuple[Signal, str]]
    dt: float
    name: str

    def __call__(self, seed: int) -> "OperatorRoutine":
        return OperatorRoutine(self, seed)


class OperatorRoutine:
    """The operator works on arrays of its own, of the types and shapes that Nengo would give it."""

    def __init__(self, recipe: OperatorRecipe, seed: int) -> None:
        self._recipe, op = recipe, recipe.op
        self._signals = SignalDict()
        op.init_signals(self._signals)
        for signal in recipe.inputs:
            if not self._signals[signal].flags.writeable:
                dict.__setitem__(self._signals, signal, self._signals[signal].copy())
        rng = generator(seed, recipe.name)
        self._generators = [rng]
        self.code = [op]
        if isinstance(op, SimProcess):
            op = copy.copy(op)
            op.process = watched = _WatchedProcess(op.process)
            self._step = op.make_step(self._signals, recipe.dt, rng)
            self._generators.append(watched.rng)
            self.code = [watched.step]
        elif isinstance(op, SimNeurons):
            op = copy.copy(op)
            op.state_extra = copy.deepcopy(op.state_extra)
            self._step = op.make_step(self._signals, recipe.dt, rng)
            self._generators += op.state_extra.values()
            self.code = [op.neurons]
        else:
            self._step = op.make_step(self._signals, recipe.dt, rng)
            self.code = [op.fn if isinstance(op, SimPyFunc) else self._step]
        self.managed = [self._signals, *self._signals.values(), *self._generators]

    def bind(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> Callable[[float], None]:
        own, recipe, step = self._signals, self._recipe, self._step
        before = [(own[s], values.reshape(s.shape)) for s, values in zip(recipe.inputs, inputs, strict=True)]
        after = [(values.reshape(s.shape), own[s]) for (s, _), values in zip(recipe.outputs, outputs, strict=True)]
        for (values, private), (_, action) in zip(after, recipe.outputs, strict=True):
            if action != "updates":
                before.insert(0, (private, values if action == "sets" else np.zeros(())))

        def run(time: float) -> None:
            for target, source in before:
                target[...] = source
            step()
            for target, source in after:
                target[...] = source

        return run

    def not_finite(self) -> Exception:
        return SimulationError(f"{_title(self._recipe.op)} gave a non-finite value")

    def get_state(self) -> Saved:
        generators = {f"generator {index}": generator_state(rng) for index, rng in enumerate(self._generators)}
        return {**generators, **user_state.get_hooked(self)}

    def set_state(self, state: Saved) -> None:
        for index, rng in enumerate(self._generators):
            set_generator_state(rng, state[f"generator {index}"])
        user_state.set_hooked(self, state)


class _WatchedProcess:
    """Notes the generator and the step function that a process makes for one simulation."""

    def __init__(self, process: Any) -> None:
        self._process = process

    def get_rng(self, rng: np.random.RandomState) -> np.random.RandomState:
        self.rng = self._process.get_rng(rng)
        return self.rng

    def make_step(self, *arguments: Any) -> Callable:
        self.step = self._process.make_step(*arguments)
        return self.step


def _title(op: Operator) -> str:
    return type(op.neurons if isinstance(op, SimNeurons) else op.process if isinstance(op, SimProcess) else op).__name__


def run_in_python(lowering: Lowering, op: Operator) -> None:
    if any(
        signal.dtype.kind not in "fiub" or (signal.sparse and signal in lowering.writers) for signal in op.all_signals
    ):
        raise BuildError(f"{op} changes a sparse signal or uses a complex one, which this simulator does not support.")
    inputs = [signal for signal in op.reads + op.updates if not (signal.readonly and lowering.is_constant(signal))]
    outputs = [(signal, action) for action in ("sets", "incs", "updates") for signal in getattr(op, action)]
    variables: list[Variable] = []
    for signal, action in outputs:
        if action == "updates":
            variables.append(Variable(signal.size))
            lowering.update(signal, variables[-1].all)
        else:
            variables.append(lowering.output(signal, is_state=action == "sets"))
    views: tuple[View, ...] = tuple(lowering.read(signal) for signal in inputs)
    name = lowering.name("code")
    lowering.plan.ops.append(
        Call(views, tuple(variables), OperatorRecipe(op, inputs, outputs, lowering.dt, name), name)
    )
    rule = getattr(lowering.model, "rule_names", {}).get(op)
    # These two only ever call a user's function, as a node does.
    if rule or not (type(op) is SimPyFunc or type(getattr(op, "process", None)) is nengo.processes.Piecewise):
        lowering.in_python[f"{rule} ({_title(op)})" if rule else _title(op)] = None
