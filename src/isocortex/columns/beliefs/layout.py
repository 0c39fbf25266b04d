"""A tree's tables, laid out for the kernels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from isocortex.columns.beliefs.kernels import messages as kernel
from isocortex.engine.alignment import aligned
from isocortex.engine.native.lanes import WIDTH
from isocortex.memory import require_memory
from isocortex.ranges import starts_of


class Table(NamedTuple):
    """Logarithms of a node's table, listed by row. Rows are the parent's states, and columns its own."""

    shape: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray
    logs: np.ndarray


def padded(count: Any) -> Any:
    return -(-count // WIDTH) * WIDTH


def lay_out(parents: np.ndarray, tables: Sequence[Table], floors: np.ndarray) -> kernel.Layout:
    """The root's parent is -1. Nodes that share a Table share its memory."""
    count, distinct = len(parents), {id(table): table for table in tables}
    require_memory(60 * sum(len(table.logs) + sum(table.shape) for table in distinct.values()), "This tree")
    halves = [half for table in distinct.values() for half in _both_ways(table)]
    lengths, places, columns, weights = zip(*halves, strict=True)
    firsts = dict(zip(distinct, starts_of([len(each) for each in lengths])[:-1].reshape(-1, 2), strict=True))
    nodes = np.zeros((count + 1, kernel.FIELDS), np.int64)
    above = nodes[:count, kernel.PARENT] = np.where(parents < 0, count, parents)
    nodes[:, kernel.STATES] = [*(table.shape[1] for table in tables), 1]
    sizes = nodes[:, kernel.PADDED] = padded(nodes[:, kernel.STATES])
    nodes[:, kernel.OWN], nodes[:, kernel.MESSAGE] = starts_of(sizes)[:-1], starts_of(sizes[above])
    nodes[:count, [kernel.UP, kernel.DOWN]] = [firsts[id(table)] for table in tables]
    cuts = starts_of(np.bincount(above))
    nodes[:, kernel.FIRST_CHILD], nodes[:, kernel.END_CHILD] = cuts[:-1], cuts[1:]
    indices = (np.concatenate(each).view(np.int16) for each in (places, columns))
    links = nodes, np.argsort(above, kind="stable").astype(np.int32), floors, starts_of(np.concatenate(lengths))
    return kernel.Layout._make((count, *links, *indices, aligned(np.concatenate(weights), np.float32)))


def _both_ways(table: Table) -> list[tuple[np.ndarray, ...]]:
    rows, columns = table.rows.astype(np.uint16), table.columns.astype(np.uint16)
    turned = np.argsort(columns, kind="stable")
    return [
        _sliced(table.shape[0], rows, columns, table.logs),
        _sliced(table.shape[1], columns[turned], rows[turned], table.logs[turned]),
    ]


def _sliced(count: int, rows: np.ndarray, columns: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, ...]:
    """The entries in each slice, the place of each row, and the entries' columns and weights."""
    lengths = np.bincount(rows, minlength=padded(count))
    order = np.argsort(-lengths, kind="stable")
    places, sizes = np.argsort(order), WIDTH * lengths[order[::WIDTH]]
    firsts = starts_of(sizes)[places // WIDTH] + places % WIDTH - WIDTH * starts_of(lengths)[:-1]
    seats = np.repeat(firsts, lengths) + WIDTH * np.arange(len(rows))
    seated, weights = np.zeros(sizes.sum(), np.uint16), np.full(sizes.sum(), -np.inf, np.float32)
    seated[seats], weights[seats] = columns, logs
    return sizes, places.astype(np.uint16), seated, weights
