"""Which rank runs each operation of a plan of vectors.

Only filters can be cut, since only their output is not needed within the step. Operations that are joined in any other
way stay together. Sums are linear, so they join nothing unless they lie on such a path.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from isocortex.engine.kernels.neurons import MODELS
from isocortex.engine.plan import Call, Filter, MatrixVector, Neurons, Op, Outer, Plan, Record, Variable, Windowed
from isocortex.engine.programs.tasks import PRODUCT_NANOSECONDS, PYTHON_NANOSECONDS

# These have state or effects, so exactly one rank runs them. Any other operation that depends on none of them within
# the step gives the same result everywhere, and runs wherever it is needed.
SINGULAR = Neurons, Call, Outer


class Placement(NamedTuple):
    """A variable is a rank's own, or a sum of which each rank has a part, or else the same on every rank."""

    owners: dict[Op | Variable, int]
    # For each sum in parts, the rank that adds the terms which all ranks have.
    completers: dict[Variable, int]


def _unbroken_filters(plan: Plan) -> set[Op]:
    """Those that carry a value for each neuron, rather than a decoded vector."""
    neurons = [op for op in plan.ops if isinstance(op, Neurons)]
    outputs, currents = {op.output for op in neurons}, {op.current.variable for op in neurons}
    each_to_each = [(t.source.variable, t.target.variable) for t in plan.terms if getattr(t.weights, "ndim", 0) < 2]
    spikes = outputs | {target for source, target in each_to_each if source in outputs}
    drives = currents | {source for source, target in each_to_each if target in currents}
    return {op for op in plan.ops if isinstance(op, Filter) and (op.source.variable in spikes or op.output in drives)}


def _reached(edges: sparse.csr_array, starts: np.ndarray) -> np.ndarray:
    distances = csgraph.dijkstra(edges, indices=np.flatnonzero(starts), unweighted=True, min_only=True)
    return np.isfinite(distances)


def _nanoseconds(plan: Plan) -> dict[Op, float]:
    """From shapes alone, which are known before any weight is."""
    costs = dict.fromkeys(plan.ops, 1.0)
    sides: dict[Variable, Op] = {}
    for op in plan.ops:
        if isinstance(op, Neurons):
            costs[op] = op.output.size * MODELS[op.model].nanoseconds / (3 if op.model == "lif" else 1)
            sides[op.output] = sides[op.current.variable] = op
        elif isinstance(op, Windowed):
            costs[op] = PRODUCT_NANOSECONDS * op.weights.size * len(op.spans)
        elif isinstance(op, MatrixVector | Outer):
            costs[op] = 3 * PRODUCT_NANOSECONDS * max(op.reads[0].size, op.output.size)
        elif isinstance(op, Call):
            costs[op] = PYTHON_NANOSECONDS
    for term in plan.terms:
        if neurons := sides.get(term.source.variable) or sides.get(term.target.variable):
            costs[neurons] += PRODUCT_NANOSECONDS * max(getattr(term.weights, "size", 1), term.target.size)
    return costs


def _balance(costs: np.ndarray, fixed: np.ndarray, ranks: int) -> np.ndarray:
    """Large items go to the least loaded rank. The rest fill up in order, since neighbours are built together."""
    owners, loads = fixed.copy(), np.bincount(fixed[fixed >= 0], costs[fixed >= 0], ranks).astype(float)
    large = np.flatnonzero((fixed < 0) & (costs > costs.sum() / (8 * ranks)))
    for item in large[np.argsort(-costs[large], kind="stable")]:
        owners[item] = loads.argmin()
        loads[owners[item]] += costs[item]
    rest = np.flatnonzero(owners < 0)
    level = ((costs[rest].sum() + np.cumsum(np.sort(loads))) / np.arange(1, ranks + 1)).min()
    middles = np.cumsum(costs[rest]) - costs[rest] / 2
    owners[rest] = np.searchsorted(np.cumsum((level - loads).clip(0))[:-1], middles)
    return owners


def place(plan: Plan, ranks: int, earlier: Mapping[Op | Variable, int]) -> Placement:
    """Operations that had a rank keep it. Python code goes to rank 0."""
    unbroken = _unbroken_filters(plan)
    ops = [op for op in plan.ops if op in unbroken or not isinstance(op, Filter | Record)]
    links: list[tuple] = [(op, variable) for op in ops for variable in op.writes]
    written = len(links)
    links += [(view.variable, op) for op in ops for view in op.reads]
    links += [(term.source.variable, term.target.variable) for term in plan.terms]
    numbers: dict[Op | Variable, int] = {op: number for number, op in enumerate(ops)}
    ends = np.array([numbers.setdefault(node, len(numbers)) for link in links for node in link], int).reshape(-1, 2)
    nodes = list(numbers)

    def graph(chosen: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(chosen)), tuple(chosen.T.astype(np.int32))), (len(nodes), len(nodes)))

    # Only the neurons' own rank has the encoders from which their currents come.
    currents = {op.current.variable for op in ops if isinstance(op, Neurons) and op.current.variable.summed}
    singular = np.array([isinstance(node, SINGULAR) or node in currents for node in nodes], bool)
    if not singular.any():
        return Placement({}, {})
    forward = graph(ends)
    dependent = _reached(forward, singular)
    running = dependent & (np.arange(len(nodes)) < len(ops))
    inner = dependent & _reached(graph(ends[:, ::-1]), running)
    tied = inner[ends[:, 0]] & (inner[ends[:, 1]] | (np.arange(len(ends)) < written))
    owned = running.copy()
    owned[ends[tied]] = True
    labels = csgraph.connected_components(graph(ends[tied]), directed=False)[1]
    # Groups are numbered in the order of their first operations.
    _, firsts, groups = np.unique(labels[owned], return_index=True, return_inverse=True)
    groups = np.argsort(np.argsort(firsts))[groups]

    members, by_op = [nodes[number] for number in np.flatnonzero(owned)], _nanoseconds(plan)
    costs, fixed = np.zeros(len(firsts)), np.full(len(firsts), -1)
    for node, group in zip(members, groups.tolist(), strict=True):
        if isinstance(node, Op):
            costs[group] += by_op[node]
            fixed[group] = max(fixed[group], earlier.get(node, 0 if isinstance(node, Call) else -1))
    rank_of = np.full(len(nodes), ranks)
    rank_of[owned] = _balance(costs, fixed, ranks)[groups]

    completers = np.full(len(nodes), ranks)
    for rank in reversed(range(ranks)):
        if (rank_of == rank).any():
            completers[_reached(forward, rank_of == rank)] = rank
    in_parts = np.flatnonzero(dependent & ~owned).tolist()
    return Placement(
        dict(zip(members, rank_of[owned].tolist(), strict=True)),
        {nodes[number]: int(completers[number]) for number in in_parts},  # type: ignore[misc]
    )
