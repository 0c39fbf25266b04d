"""The engine's side of a population of neurons: its operation, coefficients and state."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pyNN import errors
from pyNN.parameters import simplify

from isocortex.engine.kernels.membranes import MEMBRANES
from isocortex.engine.kernels.receptors import PARTS
from isocortex.engine.plan import Plan, Variable, View
from isocortex.engine.spiking import CellModel, Cells, Emitter, pack_rows, unpack_rows
from isocortex.pynn.dynamics import Piece
from isocortex.pynn.parameters import require

Values = Mapping[str, np.ndarray]


class Group:
    """`variables` gives, for each of PyNN's state variables, the engine's variables that sum to it."""

    op: Emitter

    def __init__(self, population: Any) -> None:
        self.state, self.size, self.celltype = population._simulator.state, population.size, population.celltype
        self.name, self.title = f"population {len(self.state.populations)}", population.title
        self.variables: dict[str, list[Variable]] = {}
        self.receptors: dict[str, int] = {}

    def settings(self, parameters: Values) -> list[tuple[Variable, np.ndarray]]:
        """The values that the engine's variables take for these parameters, which are checked but not applied."""
        return []

    def start(self, parameters: Values) -> Any:
        """What starts a scheduled source with these parameters."""
        return None

    def apply(self, parameters: Values) -> None:
        for variable, values in self.settings(parameters):
            self.state.write(variable, values)

    def _table(self, name: str, rows: list[Any]) -> tuple[Variable, np.ndarray]:
        """The operation's table of this name, grown if it must be, and the values that it takes for these rows."""
        old = unpack_rows(getattr(self.op, name).initial)
        packed = pack_rows([*rows, *[0.0] * (len(old) - len(rows))], self.size, wide=old.shape[1] >= self.size)
        if (shape := unpack_rows(packed).shape) != old.shape:
            kept = old[:, : self.size] if old.shape[1] >= self.size else old[:, 0]
            grown = pack_rows([*kept, *[0.0] * (shape[0] - len(old))], self.size, wide=shape[1] >= self.size)
            setattr(self.op, name, Variable(len(grown), grown))
            self.state.stale = True
        return getattr(self.op, name), packed

    def add_to(self, plan: Plan) -> None:
        plan.ops.append(self.op)

    def restart(self) -> None:
        pass


class Injectable(Group):
    op: Cells

    def add_to(self, plan: Plan) -> None:
        self.op.current = None
        super().add_to(plan)

    def current(self) -> View:
        """The sum of injected currents, which exists only once something adds to it."""
        self.op.current = self.op.current or Variable(self.size, summed=True).all
        return self.op.current

    def _variable(self, name: str) -> Variable:
        variable = Variable(self.size, np.zeros(self.size), name=f"{self.name}/{name}")
        self.variables.setdefault(name.partition("#")[0], []).append(variable)
        return variable


class Neurons(Injectable):
    def __init__(self, population: Any, parameters: Values) -> None:
        super().__init__(population)
        *parts, membrane = pieces = self._pieces(parameters)
        names = [name for part in parts for name in part.state] + list(MEMBRANES[membrane.kind].state)
        self.receptors = {name: index for index, part in enumerate(parts) for name in part.receptors}
        coefficients, state = pack_rows(self._rows(pieces), self.size), tuple(map(self._variable, names))
        self.op = Cells(
            self.size, self.name, self.title, None, _model(pieces), state, Variable(len(coefficients), coefficients)
        )

    def settings(self, parameters: Values) -> list[tuple[Variable, np.ndarray]]:
        return [self._table("coefficients", self.check(parameters))]

    def check(self, parameters: Values) -> list[Any]:
        """Gives the coefficients of these cells, which may be only some."""
        pieces = self._pieces(parameters)
        require(_model(pieces) == self.op.model, self.title, "the number of its spike-triggered terms cannot change")
        return self._rows(pieces)

    def _pieces(self, parameters: Values) -> list[Piece]:
        p = {name: values if values.dtype == object else simplify(values) for name, values in parameters.items()}
        if "v_spike" in p:
            peak = np.where(p["delta_T"] > 0, p["v_spike"], p["v_thresh"])
            require(p["v_reset"] < peak, self.title, "v_reset must be below v_spike, or below v_thresh if delta_T is 0")
        elif "v_thresh" in p:
            require(p["v_reset"] < p["v_thresh"], self.title, "v_reset must be below v_thresh")
        try:
            with np.errstate(all="ignore"):
                *parts, membrane = self.celltype.pieces(p, self.state.dt)
        except errors.InvalidParameterValueError as error:
            raise errors.InvalidParameterValueError(f"{self.title}: {error}.") from None
        return [*parts, membrane._replace(kind=self.state.membranes.get(membrane.kind, membrane.kind))]

    def _rows(self, pieces: list[Piece]) -> list[Any]:
        kinds = [PARTS[part.kind] for part in pieces[:-1]] + [MEMBRANES[pieces[-1].kind]]
        rows = [
            piece.coefficients[name] for piece, kind in zip(pieces, kinds, strict=True) for name in kind.coefficients
        ]
        require(not np.isnan(np.hstack(rows)).any(), self.title, "its time constants are too short for the time step")
        return rows


def _model(pieces: list[Piece]) -> CellModel:
    return CellModel(pieces[-1].kind, tuple(part.kind for part in pieces[:-1]))
