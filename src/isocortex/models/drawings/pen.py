"""Draw the catalogue's drawings, exactly or as an unsteady hand would."""

import functools
import re

import numpy as np

from isocortex.checks import number, whole
from isocortex.errors import OptionError
from isocortex.models.drawings.catalogue import DRAWINGS

NAMES = tuple(DRAWINGS)
# In pixels of the usual image: its side, a drawing's longer side, and the width of the pen.
SIDE, EXTENT, PEN = 32, 16, 1.25
SHIFT, SCALING, JITTER = 6.0, 0.15, 1.5
ARC = np.linspace(0, np.pi / 2, 6)[:, None]


def draw(name: str, side: int = SIDE, pen: float = PEN) -> np.ndarray:
    """Ink from 0 to 1, (side, side). The `pen` is in 32nds of the side."""
    return _inked(_strokes(name), whole("side", side, 8, 1024), number("pen", pen, 0, SIDE, above=True))


def redraw(
    name: str, rng: np.random.Generator, shift: float = SHIFT, scaling: float = SCALING, jitter: float = JITTER
) -> np.ndarray:
    """Shifted and scaled by up to so much. Each end of each stroke is also moved by itself, across and down."""
    offset, zoom, strokes = rng.uniform(-shift, shift, 2), 1 + rng.uniform(-scaling, scaling), []
    for stroke in _strokes(name):
        first, last = rng.uniform(-jitter, jitter, (2, 2))
        strokes.append(zoom * stroke + offset + np.linspace(first, last, len(stroke)))
    return _inked(strokes, SIDE, PEN)


@functools.cache
def _strokes(name: str) -> list[np.ndarray]:
    """Points of each, in pixels from the drawing's middle."""
    if name not in DRAWINGS:
        raise OptionError(f"There is no drawing {name!r}. NAMES lists them.")
    strokes = []
    for start, turn, end in re.findall(r"(\d\d)([-()])(?=(\d\d))", DRAWINGS[name]):
        first, last = (np.array(list(point), float) for point in (start, end))
        if turn == "-":
            strokes.append(np.array([first, last]))
        else:
            sets_off_across = (np.prod(last - first) > 0) == (turn == ")")
            shares = np.hstack([np.sin(ARC), 1 - np.cos(ARC)])
            strokes.append(first + (last - first) * (shares if sets_off_across else shares[:, ::-1]))
    points = np.concatenate(strokes)
    middle, extent = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).max()
    return [(stroke - middle) * EXTENT / extent for stroke in strokes]


def _inked(strokes: list[np.ndarray], side: int, pen: float) -> np.ndarray:
    points = [(stroke @ [1, 1j] * side / SIDE).astype(np.complex64) for stroke in strokes]
    starts, ends = np.concatenate([each[:-1] for each in points]), np.concatenate([each[1:] for each in points])
    axis = np.arange(side, dtype=np.float32) - (side - 1) / 2
    offsets, steps = (axis + 1j * axis[:, None]) - starts[:, None, None], (ends - starts)[:, None, None]
    along = ((offsets * steps.conj()).real / (np.abs(steps) ** 2 + 1e-12)).clip(0, 1)
    return (0.5 + pen * side / SIDE / 2 - np.abs(offsets - along * steps).min(axis=0)).clip(0, 1)
