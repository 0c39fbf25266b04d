"""Spaun's own hand: one stroke for each digit and for the dash, and the ways in which a copy may depart from it."""

import functools

import numpy as np
from scipy import interpolate

from isocortex.files.archive import read_archive
from isocortex.models.digits.framing import BOX, SIDE
from isocortex.models.spaun.trained import STYLE_WEIGHTS

MARKS = "0123456789-"
POINTS = 25
STYLE_KIND, STYLE_VERSION = "set of writing styles", 1
# A stroke is smooth curves joined at corners. Points are (x, y) with y up, and a digit runs from -10 to 10.
STROKES: tuple[list[list[tuple[float, float]]], ...] = (
    [[(1, 10), (-4.5, 6), (-6, 0), (-4.5, -7), (0, -10), (4.8, -6), (6, 1), (4.5, 7.5), (0, 10), (-3, 8)]],
    [[(1, 10), (-1, -10)]],
    [[(-6, 6), (-1, 10), (5, 7), (3, 0), (-7, -10)], [(-7, -10), (8, -10)]],
    [[(-6, 8), (0, 10.5), (5, 7), (3, 2.5), (-3, 0.5)], [(-3, 0.5), (4, -1.5), (6, -6), (0, -10.5), (-7, -8)]],
    [[(-3, 10), (-8, -3)], [(-8, -3), (6, -2)], [(6, -2), (5.5, 9)], [(5.5, 9), (3, -11)]],
    [[(7, 10), (-4, 10)], [(-4, 10), (-6, 0.5)], [(-6, 0.5), (1, 2), (6, -3.5), (1, -10), (-7, -8)]],
    [[(4, 10.5), (-2.5, 5.5), (-6, -3), (-3, -9.5), (3.5, -9), (6, -3.5), (1.5, 0.5), (-5.5, -3.5)]],
    [[(-7, 9.5), (8, 10)], [(8, 10), (-2, -10)]],
    [[(5, 8), (0, 10.5), (-5.5, 6.5), (0, 0), (5.5, -6), (0, -10.5), (-5.5, -6), (0, 0.5), (5.5, 8)]],
    [[(5, 8), (0, 10.5), (-6, 6), (-3, 0), (3, 2.5), (6, 9)], [(6, 9), (2.5, -11)]],
    [[(-8, 0), (8, 0)]],
)


def evenly_spaced(path: np.ndarray, count: int) -> np.ndarray:
    along = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    return np.column_stack([np.interp(np.linspace(0, along[-1], count), along, values) for values in path.T])


@functools.cache
def own_paths() -> np.ndarray:
    """(mark, point, x or y), in half-heights of a digit."""
    paths = []
    for curves in STROKES:
        splines = [interpolate.CubicSpline(np.linspace(0, 1, len(curve)), curve) for curve in curves]
        paths.append(evenly_spaced(np.vstack([spline(np.linspace(0, 1, 50)) for spline in splines]) / 10, POINTS))
    return np.array(paths)


def pixel_places() -> np.ndarray:
    """Where each pixel of a framed digit lies on the page, row by row."""
    rows, columns = np.indices((SIDE, SIDE)).reshape(2, -1)
    return np.column_stack([columns - SIDE / 2, SIDE / 2 - rows]) / (BOX / 2)


def load_styles() -> dict[str, np.ndarray]:
    """For each digit: `readout` and `offset` give a few style values from V2's activity, and a copy's path is
    `mean` plus those values times `shapes`."""
    _, arrays = read_archive(STYLE_WEIGHTS, STYLE_KIND, STYLE_VERSION)
    return {name: array.astype(float) for name, array in arrays.items()}
