"""Grids of nodes, and how they nest."""

from collections.abc import Sequence

import numpy as np

type Pair = tuple[int, int]


def tiles(grids: np.ndarray, fan: Pair) -> np.ndarray:
    """From (count, height, width) to (count, rows of tiles, columns of tiles, places in a tile)."""
    count, height, width = grids.shape
    rows, columns = height // fan[0], width // fan[1]
    return (
        grids.reshape(count, rows, fan[0], columns, fan[1])
        .swapaxes(2, 3)
        .reshape(count, rows, columns, fan[0] * fan[1])
    )


def joined(tiled: np.ndarray, fan: Pair) -> np.ndarray:
    """The inverse of `tiles`."""
    count, rows, columns, _ = tiled.shape
    return tiled.reshape(count, rows, columns, *fan).swapaxes(2, 3).reshape(count, rows * fan[0], columns * fan[1])


def node_grids(shape: Pair, fans: Sequence[Pair]) -> list[np.ndarray]:
    """The numbers of each level's nodes, from the leaves to the root."""
    grids, first = [], 0
    for fan in fans:
        shape = shape[0] // fan[0], shape[1] // fan[1]
        grids.append(first + np.arange(shape[0] * shape[1]).reshape(shape))
        first += grids[-1].size
    return [*grids, np.array([[first]])]
