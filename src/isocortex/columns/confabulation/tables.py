"""Tables of links, from NumPy's side."""

from typing import Any

import numpy as np

from isocortex.columns.confabulation.kernels.tables import TARGET_BITS, Merging, Part, Table, Tally, merge_tables, tally
from isocortex.engine.cpu.calls import Call


def keys_of(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    keys = sources.astype(np.int64)
    keys <<= TARGET_BITS
    keys |= targets
    return keys


def table_of(keys: Any, sources: int) -> Table:
    """Count equal keys. It sorts them in place."""
    keys.sort()
    table = _empty(sources, len(keys))
    Call(tally, Tally(keys, table))(len(keys))
    np.cumsum(table.starts, out=table.starts)
    return _trimmed(table)


def sources_of(table: Table) -> np.ndarray:
    """The source of each link."""
    return np.repeat(np.arange(len(table.starts) - 1, dtype=np.int32), np.diff(table.starts))


def row_sums(table: Table, values: np.ndarray) -> np.ndarray:
    """Sums of a value that each link has."""
    sums, filled = np.zeros(len(table.starts) - 1), np.flatnonzero(np.diff(table.starts))
    sums[filled] = np.add.reduceat(values, table.starts[filled], dtype=np.float64)
    return sums


def merged(tables: list[Table], sources: list[np.ndarray], targets: list[np.ndarray], rows: int) -> Table:
    """The sum of two tables. `sources` and `targets` give each one's symbols their new numbers, in rising order."""
    parts = []
    for table, new_sources, new_targets in zip(tables, sources, targets, strict=True):
        old_rows: Any = np.full(rows, -1, np.int32)
        old_rows[new_sources] = np.arange(len(new_sources))
        parts.append(Part(table, old_rows, new_targets.astype(np.int32, copy=False)))  # type: ignore[arg-type]
    whole = _empty(rows, sum(len(table.targets) for table in tables))
    Call(merge_tables, Merging(parts[0], parts[1], whole))(rows)
    return _trimmed(whole)


def _empty(sources: int, most: int) -> Table:
    """Pages that are never written take no memory."""
    arrays: Any = np.zeros(sources + 1, np.int64), np.zeros(most, np.int32), np.zeros(most, np.int32)
    return Table(*arrays)


def _trimmed(table: Any) -> Table:
    return Table(table.starts, table.targets[: table.starts[-1]], table.counts[: table.starts[-1]])
