"""Learned tables: from counts to weights, and to the few bytes that are saved."""

import zlib
from typing import Any

import numpy as np

from isocortex.columns.beliefs.layout import Table
from isocortex.memory import require_memory

# A weight is its count's share of the row's largest, to this power. Max-product would otherwise favour states that vary
# little, and distrust any child that is slightly out of place. Its logarithm is a whole number of steps.
TEMPER, STEP = 0.25, 0.125


def from_counts(counts: Any, least_share: float) -> Table:
    """`counts` is a CSR array. Those under this share of their row's largest are left to the floor."""
    entries = counts.tocoo()
    shares = entries.data / counts.max(axis=1).toarray()[entries.row]
    kept = shares >= least_share
    logs = STEP * np.rint(TEMPER * np.log(shares[kept]) / STEP)
    return Table(counts.shape, entries.row[kept], entries.col[kept], logs.astype(np.float32))


def shares_in(table: Table, row: int) -> tuple[list[int], list[float]]:
    """A row's columns, and their shares of its counts."""
    entries = slice(*np.searchsorted(table.rows, np.array([row, row + 1], table.rows.dtype)))
    counts = np.exp(table.logs[entries] / TEMPER)
    return table.columns[entries].tolist(), (counts / counts.sum()).tolist()


def packed(table: Table) -> np.ndarray:
    """The gaps between entries and their steps, byte by byte, which is how they compress best."""
    gaps = np.diff(table.rows.astype(np.int64) * table.shape[1] + table.columns, prepend=0).astype("<u4")
    planes = np.vstack([gaps.view(np.uint8).reshape(-1, 4).T, np.rint(-table.logs / STEP).astype(np.uint8)])
    return np.frombuffer(zlib.compress(planes.tobytes(), 9), np.uint8)


def unpacked(shape: tuple[int, int], count: int, data: np.ndarray) -> Table:
    require_memory(40 * count, "Reading this hierarchy")
    planes = np.frombuffer(zlib.decompressobj().decompress(data.tobytes(), 5 * count + 1), np.uint8).reshape(5, count)
    places = np.cumsum(planes[:4].T.copy().view("<u4"), dtype=np.uint32)
    rows, columns = np.divmod(places, shape[1])
    return Table(shape, rows, columns, np.float32(-STEP) * planes[4])
