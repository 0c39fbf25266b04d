"""Graphs whose points lie in a row."""

from typing import Any

import numpy as np

from isocortex.models.reader.kernels.paths import Edges
from isocortex.ranges import starts_of


def edges_of(points: int, starts: np.ndarray, ends: np.ndarray, costs: np.ndarray) -> tuple[Edges, np.ndarray]:
    """`costs` are (edge, choice). Also gives the given number of each edge, since they are sorted."""
    order = np.argsort(starts, kind="stable")
    offsets = starts_of(np.bincount(starts, minlength=points + 1))
    arrays: Any = offsets, ends[order].astype(np.int32), np.ascontiguousarray(costs[order].T, np.float32)
    return Edges(len(order), *arrays), order
