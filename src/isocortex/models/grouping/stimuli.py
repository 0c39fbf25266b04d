"""Displays for experiments, as images of light, and the reading of a vernier. Points are (x, y) in pixels."""

from collections.abc import Callable

import numpy as np

from isocortex.checks import number, whole
from isocortex.errors import OptionError

BACKGROUND = 100.0
LINE, BAR_LENGTH = 2, 5
# Half the side of the templates, and the summed rate in Hz at which a lone vernier's evidence is half its most.
TEMPLATE_REACH, HALF_SATURATION = 14, 500.0
Point = tuple[float, float]


def _drawn(
    shape: tuple[int, int], centre: Point | None, ratio: float, inside: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """The background, times `ratio` where `inside` holds for a pixel's place about the centre."""
    (y, x), (left, top) = np.indices(shape) + 0.5, centre or (shape[1] // 2, shape[0] // 2)
    return BACKGROUND * np.where(inside(x - left, y - top), number("ratio", ratio, 0), 1.0)


def disc(
    shape: tuple[int, int], radius: float, ratio: float = 2.5, hole: float = 0.0, centre: Point | None = None
) -> np.ndarray:
    """A disc, or a ring, `ratio` times as bright as the background."""
    return _drawn(shape, centre, ratio, lambda x, y: (np.hypot(x, y) < radius) & (np.hypot(x, y) >= hole))


def kanizsa(
    shape: tuple[int, int],
    half_side: int = 11,
    radius: float = 7.5,
    ratio: float = 0.25,
    outward: bool = False,
    centre: Point | None = None,
) -> np.ndarray:
    """Four discs that seem to lie under the corners of a square. With their mouths `outward`, no square is seen."""

    def inside(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        across, down = (np.abs(x) - half_side), (np.abs(y) - half_side)
        mouth = (across > 0) & (down > 0) if outward else (across < 0) & (down < 0)
        return (np.hypot(across, down) < radius) & ~mouth

    return _drawn(shape, centre, ratio, inside)


def vernier(
    shape: tuple[int, int], offset: int = 1, squares: int = 0, side: int = 22, gap: int = 4, ratio: float = 3.0
) -> np.ndarray:
    """Two bars, the lower to the right for an `offset` of 1 and to the left for -1, amid a row of squares."""
    if offset not in (-1, 1) or (whole("squares", squares, 0) and squares % 2 == 0):
        raise OptionError("A vernier's offset is 1 or -1, and the number of its squares is odd or zero.")

    def inside(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        bars = (np.abs(x) < LINE) & (np.abs(y) < BAR_LENGTH) & (offset * x * y > 0)
        place = np.round(x / (side + gap))
        depth = side / 2 - np.maximum(np.abs(x - place * (side + gap)), np.abs(y))
        return bars | ((depth > 0) & (depth < LINE) & (np.abs(place) < squares / 2))

    return _drawn(shape, None, ratio, inside)


def vernier_evidence(brightness: np.ndarray) -> float:
    """From -1 for left to 1 for right, in whichever segmentation layer is clearest.

    Each template is two opposite quadrants about the middle, far larger than the vernier. Anything else in the same
    layer matches both, which dilutes their contrast.
    """
    height, width = brightness.shape[-2:]
    y, x = np.indices((height, width)) + 0.5 - np.reshape([height // 2, width // 2], (2, 1, 1))
    within, lit = np.maximum(np.abs(x), np.abs(y)) < TEMPLATE_REACH, brightness.reshape(-1, height, width).clip(0)
    right, left = (lit[:, within & (sign * x * y > 0)].sum(axis=1) for sign in (1, -1))
    return float(max((right - left) / (HALF_SATURATION + right + left), key=abs))
