"""Max-product belief propagation on a tree of any shape, with sparse tables."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from isocortex.checks import whole
from isocortex.columns.beliefs.kernels import messages as kernel
from isocortex.columns.beliefs.layout import Table, lay_out
from isocortex.columns.threads import in_parts
from isocortex.engine.alignment import aligned_zeros
from isocortex.engine.cpu.calls import Call, Member, run_together, team_of
from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import OptionError
from isocortex.files.archive import opened, write_archive
from isocortex.memory import require_memory
from isocortex.ranges import starts_of
from isocortex.settings import thread_count

KIND, VERSION = "belief tree", 1
MOST_STATES, MOST_PASSES = 65_520, 1000
# Walking this many entries takes about as long as waking a thread.
ENTRIES_PER_THREAD = 1_500_000
ALONE = Member._make((0, 1, np.zeros(1, np.int64), np.zeros(1, np.int64)))


class Beliefs(NamedTuple):
    """`beliefs.of(node)` is the log probability of the best explanation in which that node has each of its states.

    `states` (..., nodes) is the best explanation of all, and `score` its log probability.
    """

    states: np.ndarray
    score: np.ndarray
    values: np.ndarray
    nodes: np.ndarray

    def of(self, node: int) -> np.ndarray:
        first, count = self.nodes[whole("node", node, 0, len(self.nodes) - 1), [kernel.OWN, kernel.STATES]]
        return self.values[..., first : first + count]


class Tree:
    """`parents` has each node's parent, and -1 for the root.

    A node's table, dense or from scipy.sparse, has a row for each state of its parent: the probabilities of its own
    states. The root's is one row, its prior. Entries below `floors`, one number or one for each node, are raised to it
    and take no room.
    """

    def __init__(self, parents: Any, tables: Sequence[Any], floors: Any = 0.0, threads: int | None = None) -> None:
        self.parents, self._threads = np.array(parents), thread_count(threads)
        self._order = _children_first(self.parents)
        self.root, count = int(self._order[-1]), len(self.parents)
        self.floors = np.array(floors, float) * np.ones(count if np.ndim(floors) == 0 else 1)
        if len(tables) != count or self.floors.shape != (count,):
            raise OptionError(f"There must be a table and a floor for each of the {count:,} nodes.")
        if not (np.isfinite(self.floors) & (self.floors >= 0)).all():
            raise OptionError("Floors must be finite, and 0 or more.")
        given, made = list(tables), dict[tuple[int, float], Table]()
        keys = list(zip(map(id, given), self.floors.tolist(), strict=True))
        for node, key in enumerate(keys):
            made[key] = made.get(key) or _table(node, given[node], key[1])
        self._tables = [made[key] for key in keys]
        self.sizes = np.array([table.shape[1] for table in self._tables])
        for node, (table, parent) in enumerate(zip(self._tables, self.parents, strict=True)):
            if table.shape[0] != (rows := 1 if parent < 0 else self.sizes[parent]):
                raise OptionError(f"The table of node {node} has {table.shape[0]:,} rows, and needs {rows:,}.")
        self.leaves = np.setdiff1d(np.arange(count), self.parents)
        self._lengths = np.array([len(table.logs) for table in self._tables])
        self.entries = int(self._lengths.sum())
        with np.errstate(divide="ignore"):
            self._layout = lay_out(self.parents, self._tables, np.log(self.floors))
        # Work areas, kept between calls. Each is taken from here while it is in use.
        self._spare: dict[int, list[tuple[np.ndarray, ...]]] = {1: [], WIDTH: []}

    def infer(self, evidence: Any, passes: int = 1, listed: bool = False) -> Beliefs:
        """`evidence` maps nodes to log likelihoods (..., states), or is one array (..., leaves, states).

        One pass up and down is exact. With `listed`, `states` keep to entries above the floors wherever they can, which
        restores what the evidence lacks.
        """
        passes, (observed, rows, shape) = whole("passes", passes, 1, MOST_PASSES), self._evidence(evidence)
        nodes = self._layout.nodes
        require_memory(4 * len(rows) * (nodes[-1, kernel.OWN] + WIDTH), "Holding these beliefs", "Give fewer cases.")
        values = np.empty((len(rows), nodes[-1, kernel.OWN] + WIDTH), np.float32)
        states = np.zeros((len(rows), len(nodes)), np.int32)
        threads = max(1, min(self._threads, 2 * passes * len(rows) * self.entries // ENTRIES_PER_THREAD))

        def work(first: int, end: int, orders: list[np.ndarray]) -> None:
            areas, members = [self._area(1) for _ in orders], team_of(len(orders)) if len(orders) > 1 else [ALONE]
            given = observed, rows[first:end], values[first:end], states[first:end]
            # The team shares the first one's products and messages.
            jobs = zip(members, orders, (areas[0][:2] + area[2:] for area in areas), strict=True)
            run_together([Call(kernel.propagate, self._job(*job, *given)) for job in jobs], passes, int(listed))
            self._spare[1] += areas

        if len(rows) >= threads:
            in_parts(lambda first, end: work(first, end, [self._order[:-1]]), len(rows), threads, 1)
        else:
            work(0, len(rows), self._branches(threads))
        score = values[:, -WIDTH]
        if not np.isfinite(score).all():
            raise OptionError(
                f"No states explain the evidence of case {np.isfinite(score).argmin()}. Give the tree floors."
            )
        found = states[:, :-1].reshape(*shape, len(nodes) - 1)
        return Beliefs(found, score.reshape(shape), values.reshape(*shape, values.shape[1]), nodes[:-1])

    def at_root(self, evidence: Any) -> np.ndarray:
        """The root's beliefs alone, (..., states). For many cases this is far quicker than `infer`."""
        observed, rows, shape = self._evidence(evidence)
        require_memory(4 * len(rows) * self.sizes[self.root], "Holding these beliefs", "Give fewer cases.")
        products, prior = np.empty((len(rows), self.sizes[self.root]), np.float32), self._tables[self.root]

        def work(first: int, end: int) -> None:
            area, given = self._area(WIDTH), (observed, rows, products, np.zeros(1, np.int32))
            Call(kernel.rise, self._job(ALONE, self._order[:-1], area, *given))(
                first * WIDTH, min(end * WIDTH, len(rows))
            )
            self._spare[WIDTH].append(area)

        in_parts(work, -(-len(rows) // WIDTH), self._threads, 1 + ENTRIES_PER_THREAD // (self.entries + 1))
        logs = np.full(prior.shape[1], self._layout.floors[self.root], np.float32)
        logs[prior.columns] = prior.logs
        products += logs
        return products.reshape(*shape, len(logs))

    def save(self, path: str | os.PathLike[str]) -> None:
        distinct = {id(table): table for table in self._tables}
        numbers = dict(zip(distinct, range(len(distinct)), strict=True))
        arrays = {"parents": self.parents, "floors": self.floors}
        arrays["tables"] = np.array([numbers[id(table)] for table in self._tables])
        arrays["shapes"] = np.array([(*table.shape, len(table.logs)) for table in distinct.values()])
        for name, dtype in (("rows", np.uint16), ("columns", np.uint16), ("logs", np.float32)):
            arrays[name] = np.concatenate([getattr(table, name) for table in distinct.values()]).astype(dtype)
        write_archive(path, KIND, VERSION, {}, arrays)

    @classmethod
    def open(cls, path: str | os.PathLike[str], threads: int | None = None) -> Self:
        threads = thread_count(threads)
        with opened(path, KIND, VERSION) as (_, arrays):
            cuts = np.cumsum(arrays["shapes"][:-1, 2])
            parts = (np.split(arrays[name], cuts) for name in ("rows", "columns", "logs"))
            tables = list(map(Table, map(tuple, arrays["shapes"][:, :2].tolist()), *parts))
            return cls(arrays["parents"], [tables[each] for each in arrays["tables"]], arrays["floors"], threads)

    def _evidence(self, evidence: Any) -> tuple[np.ndarray, np.ndarray, tuple[int, ...]]:
        """Where each node's values start in a row, the rows, and the shape of the cases."""
        observed = np.full(len(self.parents), -1)
        if isinstance(evidence, Mapping):
            nodes = np.array([whole("A node", node, 0, len(observed) - 1) for node in evidence], int)
            parts = [np.asarray(each, np.float32) for each in evidence.values()]
            for node, part in zip(nodes, parts, strict=True):
                if part.shape[-1:] != (self.sizes[node],):
                    raise OptionError(
                        f"Node {node} has {self.sizes[node]:,} states, but evidence of shape {part.shape}."
                    )
            try:
                shape = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
            except ValueError:
                raise OptionError("The nodes have evidence for different numbers of cases.") from None
            rows = np.concatenate(
                [np.broadcast_to(part, (*shape, part.shape[-1])) for part in [*parts, np.zeros(0, "f")]], -1
            )
        else:
            nodes, rows = self.leaves, np.asarray(evidence, np.float32)
            if rows.ndim < 2 or rows.shape[-2] != len(nodes) or (self.sizes[nodes] != rows.shape[-1]).any():
                raise OptionError(
                    f"Evidence of shape {rows.shape} does not end with the {len(nodes):,} leaves and their states. "
                    "If those differ, give a dictionary by node."
                )
            shape = rows.shape[:-2]
        if not rows.max(initial=0) < 1e30:
            raise OptionError("Evidence must be log likelihoods below 1e30, and not NaN. Zeros stand for no evidence.")
        observed[nodes] = starts_of(self.sizes[nodes])[:-1]
        return observed, np.ascontiguousarray(rows.reshape(int(np.prod(shape)), self.sizes[nodes].sum())), shape

    def _area(self, width: int) -> tuple[np.ndarray, ...]:
        try:
            return self._spare[width].pop()
        except IndexError:
            nodes = self._layout.nodes
            sizes = width * np.array([*nodes[-1, [kernel.OWN, kernel.MESSAGE]], *[nodes[:, kernel.PADDED].max()] * 2])
            require_memory(4 * sizes.sum(), "Inference on this tree")
            return tuple(aligned_zeros(size, np.float32) for size in sizes)

    def _job(self, member: Member, order: np.ndarray, area: tuple, *given: np.ndarray) -> kernel.Job:
        observed, rows, values, states = given
        nodes, cases = (order, len(order), self.root), (observed, rows, rows.shape[1], len(rows))
        return kernel.Job._make((self._layout, member, *nodes, *cases, *area[:2], values, states, *area[2:]))

    def _branches(self, threads: int) -> list[np.ndarray]:
        """All nodes but the root, cut between its branches into parts of about equal work."""
        order = self._order[:-1]
        work, ends = np.cumsum(self._lengths[order]), np.flatnonzero(self.parents[order] == self.root)
        cuts = {
            ends[np.abs(work[ends] - work[-1] * part / threads).argmin()] + 1
            for part in range(1, threads if len(ends) else 0)
        }
        return np.split(order, sorted(cuts - {len(order)}))


def _children_first(parents: np.ndarray) -> np.ndarray:
    """Each branch is one run of this order, which ends with its top."""
    if parents.ndim != 1 or parents.dtype.kind != "i" or not ((parents >= -1) & (parents < len(parents))).all():
        raise OptionError("parents must list the number of each node's parent, and -1 for the root.")
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    for node, parent in enumerate(parents.tolist()):
        children[parent].append(node)
    order, waiting = [], children[-1][:1]
    while waiting:
        order.append(waiting.pop())
        waiting += children[order[-1]]
    if len(order) < len(parents) or not order:
        raise OptionError("parents must make one tree, with one root and no loop.")
    return np.array(order[::-1], np.int32)


def _table(node: int, given: Any, floor: float) -> Table:
    name = f"The table of node {node}"
    if not isinstance(given, Table):
        if hasattr(given, "tocsr"):
            matrix = given.reshape(-1, given.shape[-1]).tocsr().tocoo(copy=True)
            matrix.sum_duplicates()
            shape, (rows, columns), values = matrix.shape, matrix.coords, matrix.data
        elif (dense := np.atleast_2d(np.asarray(given, float))).ndim == 2:
            shape, (rows, columns), values = dense.shape, np.nonzero(dense), dense[dense != 0]
        else:
            raise OptionError(f"{name} must have two dimensions, not {dense.ndim}.")
        if not (np.isfinite(values) & (values >= 0)).all():
            raise OptionError(f"{name} must hold probabilities, and none that is negative or missing.")
        kept = values > floor
        given = Table(shape, rows[kept], columns[kept], np.log(values[kept], dtype=float).astype(np.float32))
    if not all(1 <= side <= MOST_STATES for side in given.shape):
        raise OptionError(f"{name} has the shape {given.shape}, but a node has from 1 to {MOST_STATES:,} states.")
    is_inside = all(((at >= 0) & (at < side)).all() for at, side in zip(given[1:3], given.shape, strict=True))
    is_whole = len(given.rows) == len(given.columns) == len(given.logs) and np.isfinite(given.logs).all()
    if not (is_inside and is_whole and (given.rows[1:] >= given.rows[:-1]).all()):
        raise OptionError(f"{name} has entries that are out of place.")
    return given
