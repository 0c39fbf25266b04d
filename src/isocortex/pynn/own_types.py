"""Cell types and plasticity rules from a user's own short functions, which Numba compiles."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pyNN.standardmodels import StandardCellType, StandardSynapseType

from isocortex.engine.plan import Variable
from isocortex.engine.spiking import Cells, OwnCell
from isocortex.errors import OptionError
from isocortex.pynn import simulator
from isocortex.pynn.groups import Injectable, Values
from isocortex.pynn.parameters import Untranslated
from isocortex.pynn.synapse_types import DefaultDelay, Learning


def _numbers(values: Mapping[str, float] | None) -> dict[str, float]:
    return {name: float(value) for name, value in (values or {}).items()}


def _checked(fields: list[str]) -> list[str]:
    for name in fields:
        if not name.isidentifier() or fields.count(name) > 1:
            raise OptionError(f"{name!r} is not a Python name, or is used twice among {fields}.")
    return fields


class OwnCellType(Untranslated, StandardCellType):
    compiled: Callable[[float], Any]


def cell_type(
    step: Callable,
    parameters: Mapping[str, float] | None = None,
    state: Mapping[str, float] | None = None,
    receptors: Sequence[str] = ("excitatory", "inhibitory"),
    conductance_based: bool = False,
    units: Mapping[str, str] | None = None,
) -> type:
    """Make a cell type from `step(cell, dt)` or `step(cell, dt, t)`, which returns whether the cell spikes.

    `cell` has an attribute for each parameter and state variable, `current` for what is injected, and one for each
    receptor: the sum of the weights that arrive in this step. Global values that the function uses are frozen.
    """
    from isocortex.engine.native.user_code import compile_cell

    defaults, initial = _numbers(parameters), _numbers(state)
    if not initial:
        raise OptionError("A cell type needs at least one state variable.")
    fields = _checked([*receptors, "current", *initial, *defaults])
    compiled = functools.cache(functools.partial(compile_cell, step, fields))
    compiled(simulator.state.dt)
    members = {
        "__doc__": step.__doc__,
        "default_parameters": defaults,
        "default_initial_values": initial,
        "recordable": ["spikes", *initial],
        "receptor_types": tuple(receptors),
        "conductance_based": conductance_based,
        "units": dict.fromkeys([*initial, *defaults], "dimensionless") | dict(units or {}),
        "compiled": staticmethod(compiled),
    }
    return type(step.__name__, (OwnCellType,), members)


class OwnCells(Injectable):
    def __init__(self, population: Any, parameters: Values) -> None:
        super().__init__(population)
        kind = self.celltype
        self.receptors = {name: index for index, name in enumerate(kind.receptor_types)}
        self._parameters = {name: Variable(self.size, parameters[name].copy()) for name in kind.default_parameters}
        state = (*map(self._variable, kind.default_initial_values), *self._parameters.values())
        model = OwnCell(kind.compiled(self.state.dt), len(self.receptors))
        self.op = Cells(self.size, self.name, self.title, None, model, state, Variable(0))

    def settings(self, parameters: Values) -> list[tuple[Variable, np.ndarray]]:
        return [(variable, parameters[name]) for name, variable in self._parameters.items()]


class OwnSynapseType(Untranslated, DefaultDelay, StandardSynapseType):
    compiled: Callable[[float], list]
    follows_targets: bool

    def learning(self, p: Mapping[str, Any], dt: float, target: Any) -> Learning:
        functions = self.compiled(dt)
        own = {name: p[name] for name in self.default_parameters if name not in ("weight", "delay")}
        addresses = {"before": functions[0].address, "after": functions[-1].address}
        return Learning("own", addresses, self.follows_targets, extra_state=self.default_initial_values | own)


def synapse_type(
    on_pre: Callable,
    on_post: Callable | None = None,
    parameters: Mapping[str, float] | None = None,
    state: Mapping[str, float] | None = None,
) -> type:
    """Make a synapse type from `on_pre(synapse, t)` and `on_post(synapse, t)`, called with the times of spikes.

    `synapse` has `weight` and an attribute for each parameter and state variable. `on_pre` returns what the target
    receives; if it returns nothing, that is the weight. Global values that the functions use are frozen.
    """
    from isocortex.engine.native.user_code import compile_event

    defaults, initial = _numbers(parameters), _numbers(state)
    fields = _checked(["weight", "_passed", *initial, *defaults, "delay"])[:-1]

    @functools.cache
    def compiled(dt: float) -> list:
        return [compile_event(f, fields, dt, f is on_pre) for f in (on_pre, on_post) if f is not None]

    compiled(simulator.state.dt)
    members = {
        "default_parameters": {"weight": 0.0, "delay": None, **defaults},
        "default_initial_values": initial,
        "compiled": staticmethod(compiled),
        "follows_targets": on_post is not None,
    }
    return type(on_pre.__name__, (OwnSynapseType,), members)
