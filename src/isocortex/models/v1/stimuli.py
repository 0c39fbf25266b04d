"""Gratings, silhouettes and stereograms, as sRGB frames."""

from typing import Any, NamedTuple

import numpy as np

from isocortex.files.srgb import from_linear

Shape = tuple[int, int]


def wave(shape: Shape, degrees: float, period: float, phase: float = 0.0) -> np.ndarray:
    """A sine from -1 to 1, whose stripes run at this angle, anticlockwise from horizontal."""
    y, x = np.indices(shape)
    angle = np.radians(degrees)
    return np.sin(2 * np.pi * (y * np.cos(angle) + x * np.sin(angle)) / period + phase)


def grating(shape: Shape, degrees: float, period: float = 10, contrast: float = 1, phase: float = 0.0) -> np.ndarray:
    """The contrast is Michelson's, in linear light."""
    return from_linear(0.5 + 0.5 * contrast * wave(shape, degrees, period, phase))


class Silhouette(NamedTuple):
    """`outline` is (row, column) for closely spaced points, and `degrees` is its angle at each."""

    frame: np.ndarray
    outline: np.ndarray
    degrees: np.ndarray


def silhouette(side: int, rng: np.random.Generator, contrast: float = 1) -> Silhouette:
    """A dark shape with random lobes, on a lighter ground."""
    orders = np.arange(2, 8)
    sizes, phases = rng.uniform(0, 0.3, len(orders)) / orders, rng.uniform(0, 2 * np.pi, len(orders))

    def radius(bearing: np.ndarray) -> np.ndarray:
        return 0.3 * side * (1 + np.cos(bearing[..., None] * orders + phases) @ sizes)

    y, x = np.indices((side, side)) - (side - 1) / 2
    outside = np.clip(np.hypot(y, x) - radius(np.arctan2(y, x)) + 0.5, 0, 1)
    bearings = np.linspace(0, 2 * np.pi, 16 * side, endpoint=False)
    outline = radius(bearings)[:, None] * np.stack([np.sin(bearings), np.cos(bearings)], axis=1) + (side - 1) / 2
    down, right = (np.roll(outline, -1, axis=0) - np.roll(outline, 1, axis=0)).T
    return Silhouette(
        from_linear(0.5 + contrast * (outside - 0.5)), outline, np.degrees(np.arctan2(-down, right)) % 180
    )


def stereogram(disparity: Any, rng: np.random.Generator, dot: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Random dots for the left and right eyes. `disparity` is in whole pixels, for each pixel of the left frame."""
    disparity = np.asarray(disparity, int)
    height, width = disparity.shape
    dots = rng.integers(0, 2, (2, -(-height // dot), -(-width // dot))).astype(np.float32)
    left, right = dots.repeat(dot, axis=1).repeat(dot, axis=2)[:, :height, :width]
    # What is nearer is drawn later, and hides what is behind it.
    for shift in np.unique(disparity):
        y, x = np.nonzero(disparity == shift)
        seen = (x - shift >= 0) & (x - shift < width)
        right[y[seen], x[seen] - shift] = left[y[seen], x[seen]]
    return left, right
