"""The engine's side of a projection: one bundle for each pair of populations that it joins."""

from typing import Any

import numpy as np
from pyNN import errors
from pyNN.parameters import simplify
from scipy import sparse

from isocortex.engine.kernels.plasticity import RULES
from isocortex.engine.plan import Plan, Term, Variable
from isocortex.engine.programs.pathways import history_needed, is_banded
from isocortex.engine.spiking import FOREVER, Cells, Emitter, Pathway, Plastic, Sample, Synapses, padded
from isocortex.pynn.parameters import require
from isocortex.pynn.rows import Rows
from isocortex.pynn.synapse_types import Learning
from isocortex.ranks import world

SAMPLED = 10_000
ALL = slice(None)


class Bundle:
    """`pre` and `post` are populations or views, which begin at `offsets` within the projection's two sides."""

    def __init__(self, projection: Any, pre: Any, post: Any, offsets: tuple[int, int], rows: Any, name: str) -> None:
        self.projection, self.pre, self.post = projection, pre, post
        self.offsets, self.rows, self.name = offsets, rows, name
        self.state = projection._simulator.state
        self.op: Any = None
        # Spikes from before a change of delays still travel the old way, through these.
        self._retired: list[Pathway] = []
        self._since = self._next_step()

    def _next_step(self) -> int:
        return self.state.steps + 1 if self.state.steps else 0

    def __len__(self) -> int:
        return self.rows.size

    @property
    def total(self) -> int:
        """Over all ranks."""
        return self.rows.total

    def whole(self, values: Any) -> Any:
        return self.rows.whole(values)

    def part(self, values: Any) -> Any:
        return self.rows.part(values)

    def delay_steps(self) -> tuple[int, ...]:
        return self.rows.shortest, self.rows.longest

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """As indices into the projection's two sides."""
        found = []
        for side, cells, offset in zip(
            (self.pre, self.post), (self.rows.sources(), self.rows.targets()), self.offsets, strict=True
        ):
            within = np.empty(side.root.size, np.int64)
            within[side.indices] = offset + np.arange(side.size)
            found.append(within[cells])
        return found[0], found[1]

    def names(self) -> list[str]:
        return ["delay", *self.rows.columns]

    def read(self, name: str, where: Any = ALL) -> Any:
        """One number, or one for each synapse. `where` is a synapse's index, or ALL."""
        return self.state.time_of(self.rows.delays(where)) if name == "delay" else _at(self.rows.columns[name], where)

    def settings(self) -> dict[str, Any]:
        return {name: self.whole(values) for name, values in {"delay": self.rows.delays(), **self.rows.columns}.items()}

    def restore(self, settings: dict[str, Any]) -> None:
        for name, values in settings.items():
            self.assign(name, self.part(values).copy() if np.ndim(values) else values)

    def sample(self) -> list[Any]:
        """Enough of the delays and parameters to tell one network from another, at little cost however large."""
        every, rows = self.total // SAMPLED + 1, self.rows
        delays = rows.whole(rows.entries, every) // padded(self.post.root.size) + rows.shortest
        columns = [
            np.atleast_1d(v).astype(float) for v in (delays, *(rows.whole(c, every) for c in rows.columns.values()))
        ]
        return [column / (np.abs(column).max() or 1) + np.log1p(1e6 * np.abs(column).max()) for column in columns]

    def check(self, changes: dict[str, Any], where: Any) -> None:
        """Refuse values that do not go with the synapses' other parameters."""

    def assign(self, name: str, values: Any, where: Any = ALL) -> None:
        """Delays are in steps."""
        if name == "delay":
            self._set_delays(self._with(self.rows.delays(), values, where))
        else:
            self.rows.columns[name] = self._with(self.rows.columns[name], values, where)
            if self.op is None or not self._change_in_place(name, values, where):
                self.op, self.state.stale = None, True

    def _with(self, column: Any, values: Any, where: Any) -> Any:
        if where is ALL:
            return values
        column = column if np.ndim(column) else np.full(len(self), column)
        column[where] = values
        return column

    def _set_delays(self, delays: Any) -> None:
        if all(world().gather("setting delays", np.all(delays == self.rows.delays()) or not len(self))):
            return
        if self.state.steps and self._since <= self.state.steps:
            if (old := self.op or self._make()) is not None:
                old.until = self.state.steps
                self._retired.append(old)
            self._since = self._next_step()
        self.rows.set_delays(delays)
        self.op, self.state.stale = None, True

    def _change_in_place(self, name: str, values: Any, where: Any) -> bool:
        return False

    def _ends(self, receptor: str | None = None) -> tuple[Emitter, Cells, int, int, int]:
        source, target = self.pre.root.group, self.post.root.group
        return source.op, target.op, target.receptors[receptor or self.projection.receptor_type], self._since, FOREVER

    def is_settled(self) -> bool:
        """Whether every spike that is on its way would take the same way in a network made anew."""
        ops = [*self._retired, *([] if self.op is None else [self.op])]
        return not self._since or all(self.state.steps >= self._since + _reach(op) for op in ops)

    def add_to(self, plan: Plan) -> None:
        self._retired = [op for op in self._retired if self.state.steps <= op.until + _reach(op)]
        self.op = self.op or self._make()
        plan.ops += [op for op in (*self._retired, self.op) if op is not None]

    def _make(self) -> Any:
        raise TypeError

    def restart(self) -> None:
        if self._since:
            self.op, self._retired, self._since, self.state.stale = None, [], 0, True


def _at(column: Any, where: Any) -> Any:
    return column[where] if np.ndim(column) else column


def _reach(op: Pathway) -> int:
    return history_needed(op) * (2 if isinstance(op, Plastic) else 1) + 1


class StaticBundle(Bundle):
    rows: Rows

    def _make(self) -> Synapses:
        rows = self.rows
        weights = np.atleast_1d(rows.columns["weight"]).astype(self.state.dtype, copy=False)
        return Synapses(
            *self._ends(), rows.first_source, rows.starts, rows.entries, weights, rows.shortest, rows.longest
        )

    def _change_in_place(self, name: str, values: Any, where: Any) -> bool:
        if is_banded(self.op) or np.size(self.rows.columns[name]) > len(self.op.weights):
            return False
        self.op.weights[where] = values
        if self.state.engine is not None:
            self.state.engine.machine.reload(self.op.weights)
        return True


class GapBundle(Bundle):
    """Current flows both ways, from the potentials at the start of each step."""

    def delay_steps(self) -> tuple[int, ...]:
        return ()

    def names(self) -> list[str]:
        return ["weight"]

    def add_to(self, plan: Plan) -> None:
        groups, cells = (self.pre.root.group, self.post.root.group), (self.rows.sources(), self.rows.targets())
        potentials = [
            plan.output(Sample(g.variables["v"][0], np.arange(g.size), Variable(g.size), cuts=g.op.cuts))
            for g in groups
        ]
        weights = np.broadcast_to(self.rows.columns["weight"], len(self))
        for near, far in ((0, 1), (1, 0)):
            for side, sign in ((far, 1), (near, -1)):
                matrix = sparse.coo_array(
                    (sign * weights, (cells[near], cells[side])), (groups[near].size, groups[side].size)
                )
                plan.terms.append(Term(groups[near].current(), potentials[side], matrix))


class PlasticBundle(Bundle):
    """`rows` holds the initial weights, to which a reset returns."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        learning = self._learning({})
        self.fields = [*RULES[learning.rule].state, *learning.extra_state]
        initial = np.zeros((len(self), len(self.fields)))
        for name, values in {"weight": self.rows.columns["weight"], **learning.initial, **learning.extra_state}.items():
            initial[:, self.fields.index(name)] = values
        self.values = Variable(initial.size, initial.ravel(), name=f"{self.name}/synapses")
        self.totals: Variable | None = None
        self._traces: tuple = ()
        # Users know the number of full release sites, `a`; the engine counts the empty ones.
        self._has_sites = learning.rule == "quantal" and "n" in self.rows.columns
        self.by_source = learning.totals == "pre"

    def _learning(self, changes: dict[str, Any], where: Any = ALL) -> Learning:
        def synaptic_time() -> Any:
            receptor, parameters = self.projection.receptor_type, self.post.root.parameters
            names = f"tau_syn_{receptor[:1].upper()}", f"{receptor}.tau_syn", f"{receptor}.tau_decay"
            times = simplify(next((parameters[name] for name in names if name in parameters), 0.0))
            return times[self.rows.targets()[where]] if np.ndim(times) else times

        columns = {name: _at(column, where) for name, column in self.rows.columns.items()}
        try:
            return self.projection.synapse_type.learning(columns | changes, self.state.dt, synaptic_time)
        except errors.InvalidParameterValueError as error:
            raise errors.InvalidParameterValueError(f"{self.projection.title}: {error}.") from None

    def check(self, changes: dict[str, Any], where: Any) -> None:
        self._learning(changes, where)
        if "a" in changes and self._has_sites:
            full, sites = changes["a"], changes.get("n", self.read("n", where))
            require((full >= 0) & (full <= sites) & (full % 1 == 0), self.projection.title, "a must be from 0 to n")

    def names(self) -> list[str]:
        shown = getattr(self.projection.synapse_type, "default_initial_values", {})
        own = [name for name in self.fields if name in shown or name in ("u", "added")]
        return [*super().names(), *own, *(["a"] if self._has_sites else [])]

    def _field(self, name: str) -> slice:
        return slice(self.fields.index(name), None, len(self.fields))

    def read(self, name: str, where: Any = ALL) -> Any:
        if name == "a" and self._has_sites:
            return self.read("n", where) - self.read("empty", where)
        if name not in self.fields:
            return super().read(name, where)
        values = self.state.current(self.values)[self._field(name)][where].astype(float)
        if name == "added" and "tau" in self.rows.columns:
            age = (self.state.steps - self.read("last", where)) * self.state.dt
            values *= np.exp(-age / self.read("tau", where))
        return values

    def assign(self, name: str, values: Any, where: Any = ALL) -> None:
        if name == "a" and self._has_sites:
            name, values = "empty", self.read("n", where) - values
        if name in self.fields:
            field = self._field(name)
            self.state.write(self.values, values, field if where is ALL else field.start + where * field.step)
        if name == "delay" or name in self.rows.columns:
            super().assign(name, values, where)

    def _change_in_place(self, name: str, values: Any, where: Any) -> bool:
        return name in self.fields

    def totalled_cells(self) -> np.ndarray:
        return self.rows.sources() if self.by_source else self.rows.targets()

    def _make(self) -> Plastic | None:
        if not len(self):
            return None
        learning = self._learning({})
        columns = np.broadcast_arrays(
            *(np.atleast_1d(learning.parameters[name]) for name in RULES[learning.rule].parameters)
        )
        delay = np.full(len(self), self.rows.delays(), np.int32)
        pre_age = echo = post_age = delay
        if learning.dendritic_share is not None:
            # A rule at the synapse meets a postsynaptic spike one dendritic delay late, and is itself run that late.
            pre_age = np.rint(delay * learning.dendritic_share).astype(np.int32)
            echo, post_age = np.maximum(2 * pre_age, 1), np.maximum(pre_age, 1)
        after = (echo, post_age) if learning.follows_targets else (None, None)
        op = Plastic(
            *self._ends(),
            title=self.projection.title,
            rule=learning.rule,
            sources=self.rows.sources(),
            targets=self.rows.targets(),
            delay=delay,
            pre_age=pre_age,
            echo=after[0],
            post_age=after[1],
            state=self.values,
            parameters=np.column_stack(columns).astype(float),
            totals=self.totals,
            by_source=self.by_source,
        )
        if RULES[learning.rule].paired:
            op.keep_traces(self._traces)
            self._traces = op.traces
        return op
