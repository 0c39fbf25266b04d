"""Blots of several kinds, to train on and to test with."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

KINDS = "ellipse", "box", "blot", "speckle", "smear", "scribble"
Box = tuple[float, float, float, float]


def smudge(darkness: np.ndarray, box: Box, kind: str, rng: np.random.Generator) -> tuple[tuple[slice, ...], np.ndarray]:
    """Smudge (left, right, top, bottom) of an image from 0 to 1, in place. Gives a window, and what it covers there."""
    left, right, top, bottom = (round(side) for side in box)
    window = slice(max(top, 0), max(bottom, top + 1, 1)), slice(max(left, 0), max(right, left + 1, 1))
    patch = darkness[window]
    ys, xs = (np.linspace(-1, 1, 2 * size + 1)[1::2] for size in patch.shape)
    radius, size = np.hypot(ys[:, None], xs), max(patch.shape)
    covered = np.ones(patch.shape, bool)
    if not patch.size:
        return window, covered
    if kind == "ellipse":
        covered = radius <= 1
    elif kind == "blot":
        grain = ndimage.gaussian_filter(rng.normal(size=patch.shape), 0.08 * size)
        covered = radius + 0.17 * grain / (grain.std() + 1e-9) <= 1.03
    if kind in ("ellipse", "box", "blot", "erased"):
        patch[covered] = kind != "erased"
    elif kind == "speckle":
        grain = ndimage.gaussian_filter(rng.normal(size=patch.shape), rng.uniform(0, 0.05) * size)
        patch[...] = grain > np.quantile(grain, rng.uniform(0.25, 0.55))
    elif kind == "smear":
        blurred = ndimage.gaussian_filter(patch, rng.uniform(0.12, 0.25) * size, mode="constant")
        patch[...] = (blurred * rng.uniform(0.75, 1.5) / (blurred.max() + 1e-9)).clip(0, 1)
    else:
        strokes, points = Image.new("1", patch.shape[::-1]), rng.random((rng.integers(6, 12), 2)) * patch.shape[::-1]
        ImageDraw.Draw(strokes).line(points.ravel().tolist(), 1, max(2, round(rng.uniform(0.08, 0.16) * size)))
        patch[np.asarray(strokes)] = 1
    return window, covered
