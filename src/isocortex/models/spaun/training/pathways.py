"""Train the two visual pathways: one names symbols, and the other sorts photographs into classes."""

import sys
from collections.abc import Callable

import numpy as np

from isocortex.files.cifar import load_cifar
from isocortex.files.datasets import load_mnist
from isocortex.models.convnet.fitting import rate_accuracy, train
from isocortex.models.convnet.layers import Layer, random_layers
from isocortex.models.digits.augmentation import distorted, drawn_digits
from isocortex.models.digits.framing import SIDE
from isocortex.models.spaun import sights
from isocortex.models.spaun.trained import SATURATION, THRESHOLD

SYMBOL_SHAPES = (5, 5, 1, 32), (4, 4, 32, 64), (1600, 200), (200, len(sights.SYMBOLS))
OBJECT_SHAPES = (4, 4, 3, 48), (3, 3, 48, 48), (3, 3, 48, 96), (3, 3, 96, 128), (1152, 10)
OBJECT_STRIDES = 2, 1, 2, 1, 1
HELD_OUT_DIGITS, HELD_OUT_EVERY = 5000, 10
COPIES_PER_SYMBOL = 250
ZOOMS, PADDED = (28, 32), 34
# Share of a batch shown as it is, and the side of the square that is hidden in each photograph.
UNDISTORTED, HIDDEN = 0.15, 9


def train_symbols(epochs: int, rng: np.random.Generator) -> list[Layer]:
    pixels, labels = load_mnist("train")
    digits = pixels / np.float32(255)
    glyphs = np.repeat([sights.typed(symbol)[..., 0] for symbol in sights.TYPED], COPIES_PER_SYMBOL, axis=0)
    photographs = np.array([sights.photograph(image).mean(axis=-1) for image in load_cifar("train")[0][::4]])
    sets = [
        (digits[:-HELD_OUT_DIGITS], labels[:-HELD_OUT_DIGITS]),
        drawn_digits(200, rng),
        (glyphs, np.repeat(np.arange(len(sights.TYPED)), COPIES_PER_SYMBOL)),
        (photographs, np.full(len(photographs), sights.SYMBOLS.index(sights.PHOTOGRAPH))),
    ]
    images, classes = (np.concatenate(part) for part in zip(*sets, strict=True))

    def vary(numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # Only digits are ever handwritten. Distorted letters would claim some of their territory.
        changed = (classes[numbers] < 10) & (rng.random(len(numbers)) > UNDISTORTED)
        return np.where(changed[:, None, None], distorted(images[numbers], rng), images[numbers])

    layers = _like_lif(random_layers(SYMBOL_SHAPES, rng))
    held_out = digits[-HELD_OUT_DIGITS:], labels[-HELD_OUT_DIGITS:]
    _fit(layers, np.arange(len(images)), classes, vary, held_out, epochs, rng)
    return layers


def train_objects(epochs: int, rng: np.random.Generator) -> list[Layer]:
    pictures, labels = load_cifar("train")
    held = np.arange(len(labels)) % HELD_OUT_EVERY == 0

    def centred(images: np.ndarray, side: int) -> np.ndarray:
        return (np.array([sights.photograph(image, side) for image in images]) - sights.GREY) / sights.CONTRAST

    margins = [(PADDED - side) // 2 for side in ZOOMS]
    zoomed = [
        np.pad(centred(pictures[~held], side), ((0, 0), (margin, margin), (margin, margin), (0, 0)), "reflect")
        for side, margin in zip(ZOOMS, margins, strict=True)
    ]
    layers = _like_lif(random_layers(OBJECT_SHAPES, rng))
    for layer, stride in zip(layers, OBJECT_STRIDES, strict=True):
        layer.stride = stride
    held_out = centred(pictures[held], SIDE), labels[held]
    _fit(layers, np.stack(zoomed, axis=1), labels[~held], _glanced_at, held_out, epochs, rng)
    # The network itself takes pixels as they are.
    layers[0].weights /= sights.CONTRAST
    layers[0].bias -= sights.GREY * layers[0].weights.sum(axis=(0, 1, 2))
    return layers


def _glanced_at(zoomed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random zoom, place, mirroring and tint of each photograph, with a patch hidden."""
    glances = np.empty((len(zoomed), *sights.SHAPE), np.float32)
    for glance, zooms in zip(glances, zoomed, strict=True):
        (top, left), (row, column) = rng.integers(PADDED - SIDE + 1, size=2), rng.integers(-HIDDEN, SIDE, 2).clip(0)
        glance[...] = zooms[rng.integers(len(zooms)), top : top + SIDE, left : left + SIDE][:, :: rng.choice((1, -1))]
        glance[row : row + HIDDEN, column : column + HIDDEN] = 0
    grey = glances.mean(axis=-1, keepdims=True)
    colour, contrast = rng.uniform(0.7, 1.3, (2, len(glances), 1, 1, 1)).astype(np.float32)
    return contrast * (grey + colour * (glances - grey))


def _like_lif(layers: list[Layer]) -> list[Layer]:
    for layer in layers[:-1]:
        layer.threshold, layer.saturation = THRESHOLD, SATURATION
    return layers


def _fit(
    layers: list[Layer],
    images: np.ndarray,
    labels: np.ndarray,
    vary: Callable,
    held_out: tuple[np.ndarray, np.ndarray],
    epochs: int,
    rng: np.random.Generator,
) -> None:
    for epoch in train(layers, images, labels, vary, epochs, rng):
        print(f"Epoch {epoch} of {epochs}: {rate_accuracy(layers, *held_out):.2%} held out, in rates", file=sys.stderr)
