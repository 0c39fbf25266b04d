"""The afferent signal: the edges of a segment, and its place and size on the line."""

from typing import Any

import numpy as np

from isocortex.engine.cpu.calls import Call
from isocortex.models.reader.kernels import shapes
from isocortex.models.reader.kernels.shapes import BOTTOM, END, FIRST, LEFT, RIGHT, TOP
from isocortex.models.reader.pieces import Pieces

SMALLEST_WINDOW = 0.6
# Width, top and bottom, in x-heights, are each coded by units that prefer one of these values.
PREFERRED = np.linspace(0.1, 2.5, 12), np.linspace(-0.1, 1.9, 12), np.linspace(-0.8, 1.3, 12)
SIZE = shapes.FEATURES + sum(map(len, PREFERRED)) + 4


def _pooling(parts: int, size: int) -> np.ndarray:
    distances = (np.arange(size) + 0.5) * parts / size - np.arange(parts)[:, None] - 0.5
    weights = np.exp(-2.5 * distances**2) * (np.abs(distances) < 1.1)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_WEIGHTS = _pooling(shapes.BANDS, shapes.ROWS), _pooling(shapes.STRIPES, shapes.COLUMNS)


def geometry(pieces: Pieces, segments: np.ndarray) -> np.ndarray:
    """Rows of width, top and bottom, in x-heights above the baseline."""
    baseline = pieces.line.baseline[(segments[:, LEFT] + segments[:, RIGHT]) // 2]
    sizes = segments[:, RIGHT] - segments[:, LEFT], baseline - segments[:, TOP], baseline - segments[:, BOTTOM]
    return np.column_stack(sizes) / pieces.line.x_height


def features(pieces: Pieces, segments: np.ndarray) -> np.ndarray:
    found, unit = np.empty((len(segments), SIZE), np.float32), pieces.line.x_height
    height, width = pieces.image.shape
    grid = (shapes.ROWS + 5) * shapes.STRIDE
    sizes = (height + 1) * (width + 1), grid, grid, shapes.PLANES * shapes.BANDS * shapes.COLUMNS
    given: Any = pieces.image, width, np.ascontiguousarray(segments), SMALLEST_WINDOW * unit, *_WEIGHTS, found
    scratch: Any = (np.zeros(size, np.float32) for size in sizes)
    Call(shapes.look, shapes.Looking(*given, *scratch))(len(segments), SIZE)
    edges = found[:, : shapes.FEATURES]
    np.sqrt(edges, out=edges)
    codes = [
        np.exp(-np.minimum(30, ((size.clip(values[0], values[-1])[:, None] - values) / np.diff(values)[0]) ** 2))
        for size, values in zip(geometry(pieces, segments).T, PREFERRED, strict=True)
    ]
    contacts = pieces.contacts[segments[:, [FIRST, END]]] / unit
    found[:, shapes.FEATURES :] = np.hstack([*codes, 0.5 * (contacts > 0), contacts.clip(0, 1)])
    return found
