"""Compile a plan into a program: a workspace image, and stages of kernel calls over it."""

import abc
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from isocortex.engine.alignment import aligned_zeros
from isocortex.engine.cluster.cut import cut
from isocortex.engine.kernels import exchange
from isocortex.engine.passes.fuse import Population, fuse
from isocortex.engine.passes.levels import find_levels
from isocortex.engine.passes.linear import ONE, LinearSystem
from isocortex.engine.passes.matrices import Deliver, factor_matrices, spiking_outputs
from isocortex.engine.passes.prune import prune
from isocortex.engine.plan import Call, Feed, Filter, Op, Plan, Record, Variable, Windowed
from isocortex.engine.programs.layout import CONTROL, WORD_BYTES, At, Layout, Place, at
from isocortex.engine.programs.network import Network
from isocortex.engine.programs.populations import Group, Member, as_member
from isocortex.engine.programs.tasks import PYTHON_NANOSECONDS, add_tasks, python_api
from isocortex.engine.spiking import Emitter, Pathway, Sample, Scheduled
from isocortex.memory import require_memory
from isocortex.ranges import spread
from isocortex.ranks import world

if TYPE_CHECKING:
    from isocortex.engine.machine import Machine

SHARED_WORDS = 4
FEW_PRODUCTS = 50_000


class Link(NamedTuple):
    """For an operation that Python takes part in: the positions of the words they share, and of its inputs."""

    shared: int
    inputs: list[int]


class Kernels(NamedTuple):
    """How a device takes the work for which it wants a layout of its own."""

    on_card: bool
    group_populations: Callable[[Layout, list[Member]], list[Group]]
    add_sums: Callable[[Layout, int, str, sparse.csr_array, np.ndarray], None]
    add_windowed: Callable[[Windowed, Layout, int, list[int]], None]
    add_deliver: Callable[[Deliver, Layout, int, list[int]], None]


class Program(abc.ABC):
    """This rank's share of a plan. Every rank makes its program at the same time."""

    kernels: Kernels

    def __init__(self, plan: Plan, dtype: np.dtype, threads: int = 1, owners: Mapping | None = None) -> None:
        """`threads` only says how many ways to split a spiking network, which changes no result."""
        self.dt, self.dtype, plan = plan.dt, dtype, prune(plan)
        # Whether several machines can run it at once, each in a thread.
        self.is_reentrant = world().size == 1 and not self.kernels.on_card
        self.has_python = any(isinstance(op, Call) for op in plan.ops)
        self.owners: Mapping = {}
        self.partial_records: dict[Record, np.ndarray] = {}
        self.originals: dict[Op, Op] = {}
        # A spiking network comes already divided.
        if world().size > 1 and not any(isinstance(op, Emitter) for op in plan.ops):
            plan, self.owners, self.partial_records, self.originals = cut(plan, owners or {})
        plan = factor_matrices(fuse(plan), spiking_outputs(plan))
        system = LinearSystem(plan)
        op_levels, sum_levels = find_levels(plan, system)
        layout = self._layout = Layout(system, dtype, _transform_precision(plan, dtype), self.kernels.on_card)
        self._late_stage = 2 * max(op_levels.max(initial=0), sum_levels.max(initial=0)) + 2
        self.links: dict[Op, Link] = {}
        # The operations that a positive fault can name, counted from 1.
        self.blamed: list[Op] = []
        self._network = Network(layout, plan.ops, 1 if layout.on_card else threads, self.blamed)
        self.wiring = self._network.wiring
        self._emitters: list[tuple[Emitter, list[int], int]] = []
        placed = list(zip(plan.ops, system.inputs, op_levels.tolist(), strict=True))

        members = [as_member(op, inputs, level, system) for op, inputs, level in placed if type(op) is Population]
        groups = self.kernels.group_populations(layout, members)
        self._place_the_rest(plan, sum_levels)
        for group in groups:
            group.add_tasks()
        for op, inputs, level in placed:
            if not isinstance(op, Population | Filter | Pathway):
                self._add(op, [layout.input(elements, level, op.late) for elements in inputs], level)
        self._network.add_tasks(self._late_stage + 1, self._emitters)
        self._add_filters([(op, inputs[0], level) for op, inputs, level in placed if isinstance(op, Filter)])
        self._add_gathers()

        self.stages = [layout.stages[stage] for stage in sorted(layout.stages)]
        self.scratch_words, self.copies = layout.scratch_words, layout.copies
        self.splits = [layout.splits[offset] for offset in sorted(layout.splits)]
        self._first, self._position, self._places = system.first, layout.position, layout.places
        self._is_sum = system.is_sum
        require_memory(2 * layout.size * WORD_BYTES, "This model's state")
        self.image = aligned_zeros(layout.size, np.float64)
        self.image[layout.position[ONE]] = 1.0
        for variable in self.variables():
            if variable.initial is not None and not variable.summed:
                self.view(self.image, variable)[...] = variable.initial
        del self._layout, self._network, self._emitters

    @abc.abstractmethod
    def machine(self, threads: int) -> "Machine": ...

    def successor(self, plan: Plan, threads: int = 1) -> Self:
        """For a changed plan, on the same device, with operations on the ranks that they had."""
        return type(self)(plan, self.dtype, threads, self.owners)

    def variables(self) -> list[Variable]:
        return [*self._first, *self._places]

    def holds(self, variable: Variable) -> bool:
        """Whether the variable's value is in the workspace, rather than folded or fused away."""
        return self._place(variable) is not None

    def view(self, workspace: np.ndarray, variable: Variable) -> np.ndarray:
        place = self._place(variable)
        if place is None:
            raise KeyError(variable)
        return np.ndarray(variable.size, place.dtype, workspace, place.offset, (place.stride,))

    def _place(self, variable: Variable) -> Place | None:
        if variable in self._places or variable not in self._first:
            return self._places.get(variable)
        if not variable.size:
            return Place(0)
        first = self._first[variable]
        if variable.summed and not (self._is_sum[first : first + variable.size]).all():
            return None
        return Place(int(self._position[first]) * WORD_BYTES) if self._position[first] >= 0 else None

    def _place_the_rest(self, plan: Plan, sum_levels: np.ndarray) -> None:
        """Like values go side by side in the order of the plan, which makes long runs."""
        layout, system = self._layout, self._layout.system
        large = [
            v for op in plan.ops for v in op.writes if v.size >= 64 and layout.of(v) < 0 and type(op) is not Filter
        ]
        for variable in large:
            layout.place(system.elements([variable]))
        held = system.mask([variable for variable in system.first if not variable.summed]) & (layout.position < 0)
        layout.place(np.flatnonzero(held & system.is_late))
        layout.place(np.flatnonzero(held & ~system.is_late))
        sums = np.flatnonzero(system.is_sum)
        layout.place(sums)
        order = np.argsort(sum_levels, kind="stable")
        levels, firsts = np.unique(sum_levels[order], return_index=True)
        for level, elements in zip(levels.tolist(), np.split(sums[order], firsts[1:]), strict=False):
            layout.gathers[2 * level].append((elements, layout.position[elements]))

    def _add(self, op: Op, inputs: list[int], level: int) -> None:
        layout, stage = self._layout, self._late_stage if op.late else 2 * level + 1
        if isinstance(op, Feed | Call | Record | Scheduled):
            self.links[op] = Link(layout.reserve(SHARED_WORDS), inputs)
        if isinstance(op, Emitter):
            self._emitters.append((op, inputs, self.links[op].shared if op in self.links else 0))
        elif isinstance(op, Sample):
            self._network.add_sample(op, stage)
        elif isinstance(op, Feed | Call | Record):
            self._add_linked(op, stage, inputs)
        elif isinstance(op, Windowed):
            self.kernels.add_windowed(op, layout, stage, inputs)
        elif isinstance(op, Deliver):
            self.kernels.add_deliver(op, layout, stage, inputs)
        else:
            add_tasks(op, layout, stage, inputs)

    def _add_linked(self, op: Feed | Call | Record, stage: int, inputs: list[int]) -> None:
        layout = self._layout
        out, count = (at(layout.of(op.writes[0])), op.writes[0].size) if op.writes and op.writes[0].size else (At(0), 0)
        words: dict[str, Any] = {"control": CONTROL, "shared": at(self.links[op].shared), "out": out, "count": count}
        if isinstance(op, Feed):
            layout.add(stage, exchange.feed, "Inputs", 10 + 0.1 * count, **words)
        elif isinstance(op, Call):
            self.blamed.append(op)
            if count and not op.strict and not layout.system.is_read[layout.system.elements([op.outputs[0]])].any():
                words["count"] = 0
            words |= {"api": python_api(), "function": words["shared"], "dt": self.dt, "blame": len(self.blamed)}
            layout.add(stage, exchange.python, "Python", PYTHON_NANOSECONDS, lane=0, **words)
        else:
            words |= {"period": float(op.period), "phase": op.phase, "values": at(inputs[0]), "count": op.source.size}
            layout.add(stage + 1, exchange.record, "Recording", 10 + 0.5 * op.source.size / op.period, **words)

    def _add_filters(self, filters: list[tuple[Filter, range, int]]) -> None:
        if not filters:
            return
        layout, system = self._layout, self._layout.system
        sizes = np.array([op.output.size for op, _, _ in filters])
        states = system.elements([op.output for op, _, _ in filters])
        ports = spread(np.array([elements.start for _, elements, _ in filters]), sizes)
        keep, gain, levels = np.repeat([(op.keep, op.gain, level) for op, _, level in filters], sizes, axis=0).T
        # A filter fed by another's state must take that value before any filter changes.
        rows = system.matrix[ports]
        early = np.zeros(len(ports), bool)
        early[np.repeat(np.arange(len(ports)), np.diff(rows.indptr))[system.is_late[rows.indices]]] = True
        layout.place(ports[early])
        for level in np.unique(levels[early]):
            elements = ports[early & (levels == level)]
            layout.gathers[2 * int(level)].append((elements, layout.position[elements]))
        update = _scaled_rows(rows, np.where(early, 0.0, gain)) + _picks(ports, gain * early, system.size)
        update += _picks(states, keep, system.size)
        self.kernels.add_sums(layout, self._late_stage, "Synapses", update, layout.position[states])

    def _add_gathers(self) -> None:
        layout, system = self._layout, self._layout.system
        for stage, wanted in layout.gathers.items():
            elements, targets = (np.concatenate(part) for part in zip(*wanted, strict=True))
            # An element that already has its own place elsewhere is only copied.
            copied = ~system.is_port[elements] & (layout.position[elements] != targets)
            rows = _scaled_rows(system.matrix[elements], 1.0 * ~copied) + _picks(elements, 1.0 * copied, system.size)
            if len(targets):
                self.kernels.add_sums(layout, stage, "Routing", rows, targets)


def _transform_precision(plan: Plan, dtype: np.dtype) -> np.dtype:
    """Transforms give up float64 only in a neural model, and only where they are much of its work."""
    products = sum(op.weights.size * len(op.spans) for op in plan.ops if isinstance(op, Windowed))
    products += sum(op.weights.nnz for op in plan.ops if isinstance(op, Deliver))
    neural = any(isinstance(op, Population) for op in plan.ops)
    return dtype if neural and products > FEW_PRODUCTS else np.dtype(np.float64)


def _scaled_rows(rows: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    data = rows.data * np.repeat(factors, np.diff(rows.indptr))
    return sparse.csr_array((data, rows.indices, rows.indptr), shape=rows.shape)


def _picks(columns: np.ndarray, weights: np.ndarray, size: int) -> sparse.csr_array:
    """One entry in each row. Adding sparse matrices drops those that are zero."""
    return sparse.csr_array((weights, columns, np.arange(len(columns) + 1)), shape=(len(columns), size))
