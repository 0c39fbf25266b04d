"""From a picture of a drawing to the middle lines of its strokes, whatever the ink, the pen and the margin."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from isocortex.models.digits.framing import border, bounds, resized
from isocortex.models.digits.paper import FAINTEST, ink_of

DETAIL = 112
# Ink this wide, as a share of the drawing, is a blot or a filled shape rather than a stroke.
WIDEST_STROKE = 0.3
# A shape with less area than this many of the largest disc inside it is filled, and is known by its outline.
FILLED = 3.3
SPECK = 0.04
TOUCHING = np.ones((3, 3), bool)


class Strokes(NamedTuple):
    """Masks of one size: the middle lines, and what a blot covers."""

    lines: np.ndarray
    covered: np.ndarray


def ink_in(colour: np.ndarray) -> np.ndarray:
    """From (height, width, 3) to ink from 0 to 1, which is all zeros if nothing is drawn."""
    # Even paper has the colour of the edge or, if strokes run along that, of most of the picture.
    for sample, least in ((border(colour), 0.4), (colour[::3, ::3].reshape(-1, 3), 0.5)):
        ink = np.abs(colour - np.median(sample, axis=0)) @ np.full(3, 1 / 3, np.float32)
        if ink.max() < FAINTEST or min(ink.shape) <= 2:
            return np.zeros_like(ink)
        if (
            np.mean(ink < 0.03 * ink.max()) > least
            and np.mean((ink > 0.03 * ink.max()) & ~_near(ink > 0.4 * ink.max())) < 0.02
        ):
            return ink / ink.max()
    return ink_of(np.dstack([colour, np.ones_like(ink)]))


def strokes_of(ink: np.ndarray) -> Strokes | None:
    """Nothing, if there are only specks."""
    if not (solid := _without_specks(ink > 0.2)).any():
        return None
    box = bounds(solid)
    ink = np.pad((ink * ndimage.binary_dilation(solid, TOUCHING))[box], 1)
    # Each stroke is judged by its own darkness, so that a faint one counts beside a dark one.
    if max(ink.shape) > DETAIL:
        solid = resized(ndimage.maximum_filter(_strong(ink, 5), math.ceil(max(ink.shape) / DETAIL)), DETAIL) > 0.35
    else:
        solid = _strong(resized(ink, DETAIL), 2 * round(DETAIL / max(ink.shape)) + 3)
    solid = np.pad(solid, 2)
    lines, depth = _thinned(solid), ndimage.distance_transform_edt(solid)
    if depth.max() > (radius := WIDEST_STROKE * DETAIL / 2):
        blot = solid & (ndimage.distance_transform_edt(depth < radius) <= 1.45 * radius)
        if (beside := lines & ~blot & (depth < radius / 3)).sum() > DETAIL:
            return Strokes(beside, blot)
        if solid.sum() < FILLED * np.pi * depth.max() ** 2:
            lines = solid & (depth <= 1)
    return Strokes(lines, np.zeros_like(solid)) if lines.any() else None


def _near(mask: np.ndarray) -> np.ndarray:
    return ndimage.maximum_filter(mask, 5 + max(mask.shape) // 50)


def _strong(ink: np.ndarray, reach: int) -> np.ndarray:
    return ink > np.maximum(0.2, 0.55 * ndimage.maximum_filter(ink, reach))


def _without_specks(solid: np.ndarray) -> np.ndarray:
    """A small mark is kept only within the bounds of the larger ones, where it may be an eye or a dot."""
    pieces, count = ndimage.label(solid, TOUCHING)
    sizes = np.array([max(pieces[box].shape) for box in ndimage.find_objects(pieces)])
    if not count or sizes.max() < 4:
        return np.zeros_like(solid)
    kept = np.append(False, sizes >= max(0.15 * sizes.max(), 3))[pieces]
    kept[bounds(kept)] = np.append(False, sizes >= SPECK * sizes.max())[pieces[bounds(kept)]]
    return kept


def _thinned(solid: np.ndarray) -> np.ndarray:
    """Guo and Hall's thinning."""
    lines, weights = solid.astype(np.uint8), np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.uint8)
    while True:
        before = np.count_nonzero(lines)
        for removable in _removable():
            lines[removable[ndimage.correlate(lines, weights, mode="constant")]] = 0
        if np.count_nonzero(lines) == before:
            return lines > 0


@functools.cache
def _removable() -> list[np.ndarray]:
    """For each of two sweeps, and each pattern of the eight neighbours, clockwise from above."""
    around = np.array(list(itertools.product((False, True), repeat=8)))[:, ::-1]
    sides, corners = around[:, ::2], around[:, 1::2]
    later = corners | np.roll(sides, -1, axis=1)
    neighbours = np.minimum((sides | corners).sum(axis=1), later.sum(axis=1))
    is_simple = ((~sides & later).sum(axis=1) == 1) & (neighbours >= 2) & (neighbours <= 3)
    turned = (np.roll(around, -turn, axis=1).T for turn in (0, 4))
    return [is_simple & ~((each[0] | each[1] | ~each[3]) & each[2]) for each in turned]
