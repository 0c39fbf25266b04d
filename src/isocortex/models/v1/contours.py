"""Read the minicolumns out as lines in the image."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from isocortex.models.v1.kernels.layout import SIDE
from isocortex.models.v1.receptive_fields import ACROSS, ALONG, DEGREES, IS_STEEP

# In pixels. Where the tip of a minicolumn's line crosses an edge it leaves a speck, which this removes.
SMOOTHING = 1.0


class Contours(NamedTuple):
    """For each pixel. Off the contours, `strength` is zero and `orientation` is NaN."""

    strength: np.ndarray
    orientation: np.ndarray


def painted(values: np.ndarray, angle: int) -> np.ndarray:
    """From (row, column, slot) to pixels. A minicolumn's value fades along its line into those of the next columns."""
    is_steep = IS_STEEP[angle]
    down, right = ALONG[angle] if is_steep else ALONG[angle, ::-1]
    lines = values if is_steep else values.swapaxes(0, 1)
    lines = np.pad(lines.reshape(len(lines), -1), [(1, 1), (SIDE + 1, SIDE + 1)], "edge")
    rows, width = len(lines) - 2, lines.shape[1] - 2 * (SIDE + 1)
    pixels = np.zeros((SIDE, rows, width), np.float32)
    for y, plane in enumerate(pixels):
        for row in (0, -1 if 2 * y < SIDE else 1):
            distance = y - (SIDE - 1) / 2 - row * SIDE
            start = SIDE + 1 - distance * float(right / down)
            for slot in (math.floor(start), math.floor(start) + 1):
                if (weight := (1 - abs(distance) / SIDE) * (1 - abs(start - slot))) > 1e-6:
                    plane += weight * lines[1 + row : 1 + row + rows, slot : slot + width]
    image = pixels.swapaxes(0, 1).reshape(-1, width)
    return image if is_steep else image.T


def traced(presence: np.ndarray, shape: tuple[int, int]) -> Contours:
    """Each pixel takes its strongest angle, and is kept if it is the crest across that angle."""
    best, angles = np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
    for angle in range(len(DEGREES)):
        image = np.ascontiguousarray(painted(presence[:, :, angle], angle)[: shape[0], : shape[1]])
        angles = np.maximum(angles, (image > best) * np.uint8(angle))
        np.maximum(best, image, out=best)
    best = ndimage.gaussian_filter(best, SMOOTHING, mode="nearest")
    padded, crest = np.pad(best, 1, "edge"), np.zeros(shape, bool)

    def beside(down: int, right: int) -> np.ndarray:
        return padded[1 + down : 1 + down + shape[0], 1 + right : 1 + right + shape[1]]

    for angle, (down, right) in enumerate(np.rint(ACROSS).astype(int)):
        crest |= (angles == angle) & (best > beside(down, right)) & (best >= beside(-down, -right))
    crest &= best > 0
    return Contours(best * crest, np.where(crest, DEGREES.astype(np.float32)[angles], np.nan))
