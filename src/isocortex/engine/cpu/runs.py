"""Turn rows of a sparse matrix into tasks for the `sums` kernel, finding the runs that it can vectorise."""

import itertools

import numpy as np
from scipy import sparse

from isocortex.engine.kernels.sums import RUN_FIELDS, sums
from isocortex.engine.native.lanes import WIDTH
from isocortex.engine.programs.layout import CONTROL, At, Layout
from isocortex.ranges import spread

SHORTEST_RUN = 8
ENTRIES_PER_TASK = 1024
MOST_TASKS = 128
RUN_ENTRY_NANOSECONDS, SINGLE_ENTRY_NANOSECONDS = 0.12, 0.6


def add_sums(layout: Layout, stage: int, kind: str, rows: sparse.csr_array, targets: np.ndarray) -> None:
    """Row `r` goes to position `targets[r]`; its columns are elements."""
    order = np.argsort(targets, kind="stable")
    rows, targets = rows[order], targets[order]
    placed = sparse.csr_array((rows.data, layout.position[rows.indices], rows.indptr), (len(targets), layout.size))
    placed.sort_indices()
    work = placed.indptr + np.arange(len(targets) + 1)
    share = max(ENTRIES_PER_TASK, work[-1] // MOST_TASKS)
    cuts = np.unique(np.append(np.searchsorted(work, np.arange(0, work[-1], share)) // WIDTH * WIDTH, len(targets)))
    for first, end in itertools.pairwise(cuts):
        starts = placed.indptr[first : end + 1]
        entries = slice(starts[0], starts[-1])
        _add_task(
            layout, stage, kind, starts - starts[0], placed.indices[entries], placed.data[entries], targets[first:end]
        )


def _find_runs(starts: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> list[tuple[int, int]]:
    """Ranges of rows with adjacent targets, along which each term's source always stays or always advances."""
    counts = np.diff(starts)
    if len(counts) < SHORTEST_RUN:
        return []
    row = np.repeat(np.arange(len(counts)), counts)
    entry = np.arange(len(sources))
    moves = sources[np.minimum(entry + counts[row], len(sources) - 1)] - sources
    follows = (counts[1:] == counts[:-1]) & (np.diff(targets) == 1)
    follows &= np.bincount(row[(moves < 0) | (moves > 1)], minlength=len(counts))[:-1] == 0
    # A link joins a row to the next. It continues a run if its terms move as those of the link before did.
    changed = np.bincount(row[moves != moves[np.maximum(entry - counts[row], 0)]], minlength=len(counts))[:-1] > 0
    continues = follows & ~changed & np.append(False, follows[:-1])
    firsts = np.flatnonzero(follows & ~continues)
    ends = np.flatnonzero(follows & ~np.append(continues[1:], False)) + 2
    runs, free = [], 0
    for first, end in zip(*(edge[ends - firsts >= SHORTEST_RUN].tolist() for edge in (firsts, ends)), strict=True):
        runs.append((max(first, free), end))
        free = end
    return runs


def _add_task(
    layout: Layout,
    stage: int,
    kind: str,
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    targets: np.ndarray,
) -> None:
    runs, terms, run_weights = [], [np.empty((0, 2))], []
    term_count = weight_count = 0
    single = np.ones(len(targets), bool)
    for first, end in _find_runs(starts, sources, targets):
        single[first:end] = False
        length, entries = end - first, slice(starts[first], starts[end])
        origin, table = sources[entries].reshape(length, -1), weights[entries].reshape(length, -1)
        varies = (table != table[0]).any(axis=0)
        kinds = 2 * (origin[1] - origin[0]) + varies
        order = np.argsort(kinds, kind="stable")
        sizes = np.where(varies, length, 1)[order]
        bounds = term_count + np.searchsorted(kinds[order], np.arange(5))
        runs.append([targets[first], length, *bounds])
        terms.append(np.column_stack([origin[0, order], weight_count + np.cumsum(sizes) - sizes]))
        run_weights.append(table.T[order][np.arange(length) < sizes[:, None]])
        term_count, weight_count = bounds[-1], weight_count + sizes.sum()

    counts = np.diff(starts)[single]
    entries_left = spread(starts[:-1][single], counts)
    rows = np.column_stack([np.append(0, np.cumsum(counts)), np.append(targets[single], 0)])
    singles = len(entries_left) + len(counts)
    in_runs = len(sources) + len(targets) - singles
    layout.add(
        stage,
        sums,
        kind,
        10 + RUN_ENTRY_NANOSECONDS * in_runs + SINGLE_ENTRY_NANOSECONDS * singles,
        control=CONTROL,
        values=At(0),
        run_count=len(runs),
        runs=np.array(runs, np.int32).reshape(-1, RUN_FIELDS),
        terms=np.concatenate(terms).astype(np.int32),
        run_weights=np.concatenate([*run_weights, np.zeros(WIDTH)]),
        row_count=len(counts),
        rows=rows.astype(np.int32),
        sources=sources[entries_left].astype(np.int32),
        row_weights=weights[entries_left],
    )
