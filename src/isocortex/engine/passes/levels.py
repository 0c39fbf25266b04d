"""Order a step: everything on one level needs only what lower levels wrote, so it can all run at once."""

import numpy as np
from scipy import sparse

from isocortex.engine.passes.linear import LinearSystem
from isocortex.engine.plan import Plan
from isocortex.errors import LoopError
from isocortex.ranges import spread


def find_levels(plan: Plan, system: LinearSystem) -> tuple[np.ndarray, np.ndarray]:
    """The level of each operation, and of each sum that folding left."""
    sums = np.flatnonzero(system.is_sum)
    count = len(plan.ops) + len(sums)
    # The node that computes each element; a port belongs to the operation that reads it.
    node = np.full(system.size, -1, np.int32)
    node[sums] = np.arange(len(plan.ops), count)
    written = [(system.first[v], v.size, at) for at, op in enumerate(plan.ops) if not op.late for v in op.writes]
    starts, sizes, writers = np.array(written, np.int64).reshape(-1, 3).T
    node[spread(starts, sizes)] = np.repeat(writers, sizes)
    read = [(span.start, len(span), at) for at, spans in enumerate(system.inputs) for span in spans if span]
    starts, sizes, readers = np.array(read, np.int64).reshape(-1, 3).T
    ported = system.is_port[starts]
    node[spread(starts[ported], sizes[ported])] = np.repeat(readers[ported], sizes[ported])

    before = np.concatenate([node[system.matrix.indices], node[starts[~ported]]])
    after = np.concatenate([np.repeat(node, np.diff(system.matrix.indptr)), readers[~ported]])
    real = before >= 0
    edges = sparse.csr_array((np.ones(real.sum(), bool), (before[real], after[real])), shape=(count, count))

    levels = np.full(count, -1)
    waiting = np.bincount(edges.indices, minlength=count)
    ready, level = np.flatnonzero(waiting == 0), 0
    while len(ready):
        levels[ready] = level
        firsts = edges.indptr[ready]
        freed, times = np.unique(edges.indices[spread(firsts, edges.indptr[ready + 1] - firsts)], return_counts=True)
        waiting[freed] -= times
        ready, level = freed[waiting[freed] == 0], level + 1
    if (levels < 0).any():
        raise LoopError("The model has a loop with no synapse or delay in it, so no part of that loop can go first.")
    return levels[: len(plan.ops)], levels[len(plan.ops) :]
