"""Which functional columns hear each other's messages."""

import functools
import itertools
from typing import Any

import numpy as np

from isocortex.engine.alignment import aligned_zeros
from isocortex.models.v1.kernels.layout import ANGLES, BOTH_EYES, EYES, FIRST_MATCH, MESSAGE, PEAK, SIDE, UNTUNED
from isocortex.models.v1.kernels.minicolumns import Laterals
from isocortex.models.v1.receptive_fields import ACROSS, ALONG, IS_STEEP

# In functional columns. The disc holds 749 of each eye.
RADIUS, REACH = 15.4, 15
PLACES = np.moveaxis(np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1], 0, -1)
FAINTEST = 0.02


@functools.cache
def pools() -> list[tuple[int, np.ndarray]]:
    """For each pool, which value of the messages it hears, and its weights over PLACES."""
    distance = np.linalg.norm(PLACES, axis=-1)
    found = [(BOTH_EYES, _bell(distance, 8)), (PEAK, 1.0 * (distance < 1.5)), (FIRST_MATCH, _bell(distance, 0.6))]
    for angle, end in itertools.product(range(ANGLES), (-0.5, 0.5)):
        places = PLACES - ((0, end) if IS_STEEP[angle] else (end, 0))
        u, v = places @ ALONG[angle], places @ ACROSS[angle]
        found += [(angle, _bell(u - way * 1.5, 0.8) * _bell(v, 0.45) * (way * u > 0.5)) for way in (1, -1)]
        found += [(UNTUNED, _bell(u, 1.2) * _bell(v - way * 2.2, 0.8)) for way in (1, -1)]
        found += [(angle, _bell(np.hypot(u, v), 0.3)), (angle, _bell(u, 4) * _bell(v, 0.5))]
        found.append((UNTUNED, _bell(np.hypot(u, v), 1.5)))
    kept = [(value, weights * (weights > FAINTEST) * (distance <= RADIUS)) for value, weights in found]
    return [(value, weights / weights.sum()) for value, weights in kept]


def _bell(distance: np.ndarray, sigma: float) -> np.ndarray:
    return np.exp(-0.5 * (distance / sigma) ** 2)


class Board:
    """Every functional column's message, in its place. At the edge of the field they are mirrored."""

    def __init__(self, columns: tuple[int, int], grid: tuple[int, int]) -> None:
        self._columns, self._grid = columns, grid
        sides = zip(columns, grid, strict=True)
        self._sources = [
            np.pad(np.arange(used), (REACH, REACH + SIDE * all - used), "symmetric") for used, all in sides
        ]
        rows, line = len(self._sources[0]), len(self._sources[1]) * EYES
        self._board = aligned_zeros((rows, MESSAGE, line), np.float32)
        offsets, weights = [], []
        for value, pool in pools():
            row, column = np.nonzero(pool)
            offsets.append((row * MESSAGE + value) * line + column * EYES)
            weights.append(pool[row, column])
        ends = np.cumsum([0, *map(len, weights)], dtype=np.int32)
        tables: Any = ends, np.concatenate(offsets).astype(np.int32), np.concatenate(weights).astype(np.float32)
        self.laterals = Laterals(self._board, line, MESSAGE * line, grid[1], *tables)  # type: ignore[arg-type]

    def post(self, messages: np.ndarray) -> None:
        # Both eyes of a column move as one 64-bit word.
        board, (down, across) = self._board.view(np.int64), self._grid
        inside = board[REACH:-REACH, :, REACH:-REACH].reshape(down, SIDE, MESSAGE, across, SIDE, copy=False)
        inside[...] = messages.view(np.int64).reshape(down, across, SIDE, MESSAGE, SIDE).transpose(0, 2, 3, 1, 4)
        for lines, sources, used in zip((board, board.T), self._sources, self._columns, strict=True):
            for margin in (slice(REACH), slice(REACH + used, None)):
                lines[margin] = lines[sources[margin] + REACH]
