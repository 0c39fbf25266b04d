"""Virtual receptors: points among the data, each of which responds to the rows near it."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

EPOCHS, ROWS_PER_RECEPTOR, RANKS = 5, 20, 4
FIRST_REACH, LAST_REACH = 1.0, 0.1
BLOCK_ROWS = 512
# So many times the root of their number respond to a row, up to this share of them.
BREADTH, MOST_RESPONDING = 3.0, 0.3
# Distances are rounded, since their last bits depend on how many rows are taken at once.
DECIMALS = 9


def squared_distances(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    distances = (-2 * rows) @ points.T
    distances += np.einsum("ij,ij->i", points, points)
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    return distances


def _nearest(rows: np.ndarray, points: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each block of rows, the nearest points and their squared distances. The furthest of them comes last."""
    for first in range(0, len(rows), BLOCK_ROWS):
        distances = squared_distances(rows[first : first + BLOCK_ROWS], points)
        if distances.dtype == np.float64:
            distances.round(DECIMALS, out=distances)
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        yield nearest, np.take_along_axis(distances, nearest, axis=1)


def _table(values: np.ndarray, places: np.ndarray, width: int) -> sparse.csr_array:
    starts = np.arange(0, values.size + 1, values.shape[1])
    return sparse.csr_array((values.astype(np.float32).ravel(), places.ravel(), starts), (len(values), width))


def neural_gas(rows: np.ndarray, chances: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The batch form (Cottrell et al., 2006): each point moves to the mean of the rows, weighted by exp(-rank / reach).

    It gives fewer points than `count` if there are fewer different rows.
    """
    _, kept, kinds = np.unique(np.einsum("ij,j->i", rows, rng.normal(size=rows.shape[1])), True, True)
    chances, rows = np.bincount(kinds, chances), rows[kept]
    order = np.argsort(rng.exponential(size=len(rows)) / chances)
    points, drawn = rows[order[:count]], order[: max(ROWS_PER_RECEPTOR * count, 4 * BLOCK_ROWS)]
    # A row that stands for more than its share of the sample keeps the excess as a weight.
    rows, weights = rows[drawn], np.maximum(chances[drawn], (len(drawn) < len(rows)) / len(drawn))
    for reach in np.geomspace(FIRST_REACH, LAST_REACH, EPOCHS):
        nearest, distances = map(np.vstack, zip(*_nearest(rows, points, min(RANKS, len(points))), strict=True))
        ranks = distances.argsort(axis=1).argsort(axis=1)
        pulls = _table(np.exp(-ranks / reach) * (weights / weights.mean())[:, None], nearest, len(points))
        moved = (totals := pulls.sum(axis=0)) > 0
        points[moved] = (pulls.T @ rows)[moved] / totals[moved, None]
    return points


def responding(count: int) -> int:
    return max(1, min(round(BREADTH * count**0.5), round(MOST_RESPONDING * count)))


def responses(rows: np.ndarray, points: np.ndarray) -> sparse.csr_array:
    """They fall in a straight line with distance, to nothing at the first silent receptor. Each row's sum to 1."""
    parts, count = [], responding(len(points))
    for nearest, squares in _nearest(rows, points, min(count + 1, len(points))):
        distances = np.sqrt(np.maximum(squares, 0))
        closeness = distances[:, -1:] - distances[:, :count] + 1e-9
        parts.append(_table(closeness / closeness.sum(axis=1, keepdims=True), nearest[:, :count], len(points)))
    return sparse.vstack(parts, format="csr")
