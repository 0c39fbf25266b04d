"""All of a plan's terms as one sparse matrix over single elements, with pass-through sums folded away."""

import functools
import itertools
from collections import Counter
from typing import Any

import numpy as np
from scipy import sparse

from isocortex.engine.plan import Filter, Op, Plan, Record, Variable, View
from isocortex.errors import TooLargeError
from isocortex.ranges import spread

ONE = 0
MOST_ELEMENTS = 2**31 - 1
# Each round removes one layer of sums. Deeper ones are simply computed.
MOST_ROUNDS = 24


class LinearSystem:
    """Row `e` of `matrix` is the sum that gives element `e`. Element `ONE` is the constant 1.

    Each input of an operation is a range of elements, given in `inputs`. It is part of a variable where that can be
    read as it lies, and otherwise a *port*: elements that only this operation reads, whose rows gather the input.
    """

    def __init__(self, plan: Plan) -> None:
        self.first: dict[Variable, int] = {}
        self.size = 1
        self._diagonals: list[tuple[int, int, int, float]] = []
        self._entries: tuple[list[np.ndarray], ...] = [], [], []
        late = {variable for op in plan.ops if op.late for variable in op.writes}
        for variable in [variable for op in plan.ops for variable in op.writes] + plan.watched:
            self._number(variable)
        for term in plan.terms:
            self._add(term.target, term.source, term.weights)
        ports: list[Variable] = []
        readers = Counter([term.source.variable for term in plan.terms] + plan.watched)
        readers.update([view.variable for op in plan.ops for view in op.reads])
        self.inputs = [[self._input(op, view, late, readers, ports) for view in op.reads] for op in plan.ops]

        self.is_port, self.is_late = self.mask(ports), self.mask(list(late))
        sums = [variable for variable in self.first if variable.summed]
        for variable in sums:
            if variable.initial is not None:
                self._append(
                    self.first[variable] + np.arange(variable.size), np.full(variable.size, ONE), variable.initial
                )
        self.is_sum = self.mask(sums) & ~self.is_port
        self.matrix = self._assemble()
        self._fold(self.is_sum & ~self.mask(plan.watched))

    @functools.cached_property
    def is_read(self) -> np.ndarray:
        read = np.zeros(self.size, bool)
        read[self.matrix.indices] = True
        for elements in itertools.chain.from_iterable(self.inputs):
            read[elements.start : elements.stop] = True
        return read

    def mask(self, variables: list[Variable]) -> np.ndarray:
        chosen = np.zeros(self.size, bool)
        chosen[self.elements(variables)] = True
        return chosen

    def elements(self, variables: list[Variable]) -> np.ndarray:
        starts = np.array([self.first[variable] for variable in variables], np.int64)
        return spread(starts, np.array([variable.size for variable in variables], np.int64))

    def _number(self, variable: Variable) -> int:
        first = self.first.get(variable)
        if first is None:
            first = self.first[variable] = self.size
            self.size += variable.size
            if self.size > MOST_ELEMENTS:
                raise TooLargeError(f"The model passes on more than {MOST_ELEMENTS:,} values at each step.")
        return first

    def _input(self, op: Op, view: View, late: set[Variable], readers: Counter, ports: list[Variable]) -> range:
        overwritten = op.late and view.variable in late and type(op) is not Record
        if view.variable.summed and view.is_whole and readers[view.variable] == 1:
            ports.append(view.variable)
        elif view.variable.summed or not view.is_contiguous or overwritten or type(op) is Filter:
            ports.append(Variable(view.size, summed=True))
            self._add(ports[-1].all, view, 1.0)
            view = ports[-1].all
        first = self._number(view.variable) + (view.picks[0] if view.size else 0)
        return range(first, first + view.size)

    def _add(self, target: View, source: View, weights: Any) -> None:
        row, column = self._number(target.variable), self._number(source.variable)
        dimensions = getattr(weights, "ndim", 0)
        if target.is_contiguous and source.is_contiguous and (dimensions == 0 or weights.shape in ((1,), (1, 1))):
            if target.size:
                weight = weights.sum() if dimensions else float(weights)
                self._diagonals.append((row + target.picks[0], column + source.picks[0], target.size, weight))
            return
        rows, columns = target.indices() + row, source.indices() + column
        if dimensions < 2:
            self._append(rows, columns, weights if np.size(weights) > 1 else np.full(len(rows), weights))
        elif sparse.issparse(weights):
            listed = weights.tocoo()
            self._append(rows[listed.row], columns[listed.col], listed.data)
        else:
            down, across = weights.nonzero()
            self._append(rows[down], columns[across], weights[down, across])

    def _append(self, rows: np.ndarray, columns: np.ndarray, weights: np.ndarray) -> None:
        self._entries[0].append(rows.astype(np.int32, copy=False))
        self._entries[1].append(columns.astype(np.int32, copy=False))
        self._entries[2].append(weights)

    def _assemble(self) -> sparse.csr_array:
        table = np.array(self._diagonals).reshape(-1, 4)
        rows, columns, lengths = table[:, :3].astype(np.int64).T
        self._append(spread(rows, lengths), spread(columns, lengths), np.repeat(table[:, 3], lengths))
        joined = []
        for parts in self._entries:
            joined.append(np.concatenate(parts))
            parts.clear()
        del self._diagonals, self._entries
        matrix = sparse.csr_array((joined[2], (joined[0], joined[1])), shape=(self.size, self.size))
        matrix.eliminate_zeros()
        return matrix

    def _fold(self, foldable: np.ndarray) -> None:
        """Put a sum's terms in place of the sum wherever that adds no work, sources first."""
        for _ in range(MOST_ROUNDS):
            chosen = self._cheap_to_fold(foldable)
            if not chosen.any():
                break
            replaced = chosen[self.matrix.indices]
            kept = _entries(self.matrix, ~(replaced | np.repeat(chosen, np.diff(self.matrix.indptr))))
            self.matrix = _entries(self.matrix, replaced) @ self.matrix
            self.matrix = self.matrix + kept
            foldable = foldable & ~chosen
            self.is_sum &= ~chosen
        self.matrix.sort_indices()

    def _cheap_to_fold(self, foldable: np.ndarray) -> np.ndarray:
        """Those whose terms times readers is little more than their sum, and which read no other such."""
        terms, readers = np.diff(self.matrix.indptr), np.bincount(self.matrix.indices, minlength=self.size)
        readers -= 1
        readers *= terms - 1
        cheap = foldable & (readers <= 3)
        del readers
        cheap[np.repeat(np.arange(self.size, dtype=np.int32), terms)[cheap[self.matrix.indices]]] = False
        return cheap


def _entries(matrix: sparse.csr_array, keep: np.ndarray) -> sparse.csr_array:
    before = np.zeros(len(keep) + 1, matrix.indptr.dtype)
    np.cumsum(keep, out=before[1:])
    return sparse.csr_array((matrix.data[keep], matrix.indices[keep], before[matrix.indptr]), shape=matrix.shape)
