"""More handwriting than MNIST has: distorted copies of its digits, and drawn digits in styles that it lacks."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import interpolate, ndimage

from isocortex.models.digits.framing import SIDE, frame

Stroke = list[tuple[float, float]]

# MNIST's writers were American. Each stroke is a smooth curve through (x, y) points, with y down from 0 to 10.
STYLES: list[tuple[int, list[Stroke]]] = [
    (1, [[(0, 5), (4, 0)], [(4, 0), (4, 10)]]),
    (1, [[(1.5, 2.2), (4, 0)], [(4, 0), (4, 10)]]),
    (1, [[(0, 4.2), (3, 2.4), (5.5, 0)], [(5.5, 0), (3.2, 10)]]),
    (1, [[(1.5, 2), (4, 0)], [(4, 0), (4, 10)], [(1.3, 10), (6.7, 10)]]),
    (3, [[(0, 0), (6, 0)], [(6, 0), (2.5, 4)], [(2.5, 4), (5.8, 5.5), (5.5, 8.8), (2.5, 10), (0, 9)]]),
    (4, [[(5, 0), (0, 7)], [(0, 7), (7, 7)], [(5, 0), (5, 10)]]),
    (4, [[(3, 0), (0, 7)], [(0, 7), (7, 7)], [(4.5, 4), (4.5, 10)]]),
    (4, [[(2.5, 0), (0.5, 3.8), (0.8, 6.3), (4.6, 6.2)], [(4.8, 3.8), (4.3, 10)]]),
    (6, [[(5.5, 0.5), (2.5, 0.5), (0, 5), (1, 9.3), (4.5, 9.7), (6, 6.8), (3.5, 4.2), (0.2, 5.8)]]),
    (7, [[(0, 0), (6.5, 0)], [(6.5, 0), (2.5, 10)], [(1.8, 5.2), (7, 5.2)]]),
    (7, [[(0, 0), (6.5, 0)], [(6.5, 0), (2.5, 10)]]),
    (9, [[(5.8, 4.2), (2.5, 5.8), (0, 3.2), (1.5, 0.3), (5, 0.7), (6, 5), (3.5, 9.5), (0.5, 9.5)]]),
    (9, [[(5, 1), (3, 0), (0.8, 1.8), (2, 3.8), (5, 2.8)], [(5, 1), (5.8, 5), (5.5, 8.7), (3, 10), (-0.5, 9)]]),
    (9, [[(4.5, 0.3), (1.5, 0.3), (0.3, 2.5), (2.3, 3.8), (4.5, 2.5)], [(4.5, 0.3), (6.3, 6), (5, 9.5), (0, 9.5)]]),
]
ROTATION, SHEAR, STRETCH = 0.14, 0.12, 0.10  # standard deviations, in radians and shares
SHIFT, WARP = 0.8, 0.8  # standard deviations, in pixels
WARP_KNOTS = 5


def drawn_digits(per_style: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Framed images and labels of every style, each drawn `per_style` times by an unsteady pen."""
    images = [_draw(strokes, rng) for _, strokes in STYLES for _ in range(per_style)]
    return np.array(images), np.repeat([digit for digit, _ in STYLES], per_style)


def distorted(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random variation of each image in place, shape, stroke width, sharpness and contrast."""
    images = _blurred(_reweighted(_warped(images, rng), rng), rng)
    peaks = images.max(axis=(1, 2), keepdims=True).clip(1e-3)
    return (images * (_per_image(rng.uniform(0.85, 1.4, len(images))) / peaks)).clip(0, 1)


def _draw(strokes: list[Stroke], rng: np.random.Generator) -> np.ndarray:
    # Strokes that share a point move together, so that corners stay joined.
    moved = {point: point + rng.normal(0, 0.35, 2) for stroke in strokes for point in stroke}
    scale, width = 10 * np.array([rng.uniform(0.75, 1.2), 1]), int(rng.integers(8, 19))
    page = Image.new("F", (160, 160))
    for stroke in strokes:
        knots = np.linspace(0, 1, len(stroke))
        curve = interpolate.CubicSpline(knots, [moved[point] for point in stroke])(np.linspace(0, 1, 30))
        ImageDraw.Draw(page).line((30 + scale * curve).ravel().tolist(), fill=1, width=width, joint="curve")
    return frame(np.asarray(page))


def _per_image(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32).reshape(-1, 1, 1)


def _warped(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count, middle = len(images), (SIDE - 1) / 2
    y, x = np.indices((SIDE, SIDE), np.float32) - middle
    spread = ndimage.zoom(np.eye(WARP_KNOTS, dtype=np.float32), (SIDE / WARP_KNOTS, 1))

    def normal(deviation: float) -> np.ndarray:
        return _per_image(rng.normal(0, deviation, count))

    def displaced(coordinate: np.ndarray) -> np.ndarray:
        knots = WARP * rng.standard_normal((count, WARP_KNOTS, WARP_KNOTS), np.float32)
        return (coordinate + middle + normal(SHIFT) + spread @ knots @ spread.T).clip(0, SIDE - 1)

    angle = normal(ROTATION)
    rows = displaced(np.exp(normal(0.7 * STRETCH)) * (y * np.cos(angle) + x * np.sin(angle)))
    columns = displaced(np.exp(normal(1.5 * STRETCH)) * (x * np.cos(angle) - y * (np.sin(angle) + normal(SHEAR))))
    # Sampling one tall image takes half the time of sampling a stack.
    rows += _per_image(SIDE * np.arange(count))
    return ndimage.map_coordinates(images.reshape(-1, SIDE), [rows, columns], order=1)


def _reweighted(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    padded = np.pad(images, ((0, 0), (1, 1), (1, 1)))
    neighbours = [images, padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]]
    amount = _per_image(rng.normal(0, 0.4, len(images)).clip(-0.7, 1))
    extreme = np.where(amount > 0, np.max(neighbours, axis=0), np.min(neighbours, axis=0))
    return images + np.abs(amount) * (extreme - images)


def _blurred(images: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sigma = _per_image(np.where(rng.random(len(images)) < 0.25, rng.uniform(0.5, 1.5, len(images)), 0.2))
    distance = np.subtract.outer(*[np.arange(SIDE, dtype=np.float32)] * 2)
    # The floor keeps the tails clear of denormal numbers, which are slow.
    blur = np.exp(np.maximum(-0.5 * (distance / sigma) ** 2, -15))
    return blur @ images @ blur
