"""The shapes of receptive fields. Angles are those of the contour, anticlockwise from the horizontal, in degrees."""

import math
from collections.abc import Iterable
from itertools import product

from isocortex.models.grouping.sheets import Offset

GABOR_VARIANCE, GABOR_WAVELENGTH, WEAKEST_TAP = 0.75, 4.0, 0.1
# Boundary cells lie at the corners of pixels. These are a pixel's four.
CORNERS: tuple[Offset, ...] = ((0, 0), (0, 1), (1, 0), (1, 1))
# Each neighbour of a pixel, and the corners of the side that they share.
SIDES = {(0, -1): CORNERS[::2], (0, 1): CORNERS[1::2], (-1, 0): CORNERS[:2], (1, 0): CORNERS[2:]}


def gabor(angle: float) -> dict[Offset, float]:
    """An odd filter on the 4 by 4 pixels around a corner, whose largest tap is 1."""
    taps, sine, cosine = {}, math.sin(math.radians(angle)), math.cos(math.radians(angle))
    for row, column in product(range(4), repeat=2):
        y, x = row - 1.5, column - 1.5
        envelope = math.exp(-(x * x + y * y) / (2 * GABOR_VARIANCE))
        taps[row, column] = envelope * math.sin(2 * math.pi * (y * cosine + x * sine) / GABOR_WAVELENGTH)
    largest = max(taps.values())
    return {offset: round(tap / largest, 3) for offset, tap in taps.items() if abs(tap) > WEAKEST_TAP * largest}


def _points(angle: float, distances: Iterable[int]) -> list[tuple[float, float]]:
    down, right = -math.sin(math.radians(angle)), math.cos(math.radians(angle))
    longer = max(abs(down), abs(right))
    return [(distance * down / longer, distance * right / longer) for distance in distances]


def along(angle: float, *distances: int) -> list[Offset]:
    """Cells on a line. Distances count cells, so they are longer on a diagonal."""
    return [(round(row), round(column)) for row, column in _points(angle, distances)]


def strip(angle: float, reach: int) -> list[Offset]:
    """As `along`, to both sides. Where the line passes between two cells, it takes both."""
    places = _points(angle, range(-reach, reach + 1))
    return sorted({(round(row + nudge), round(column + nudge)) for row, column in places for nudge in (-0.3, 0.3)})


def square(reach: int) -> list[Offset]:
    return [(row, column) for row, column in product(range(-reach, reach + 1), repeat=2)]
