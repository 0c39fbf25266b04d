"""More N-MNIST, from MNIST. A regression learns from a few recordings what the camera makes of an image."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from isocortex.events.arrays import make_events

SIDE, PATCH, BINS, BIN = 34, 15, 20, 15_600
GROUP, PIXEL_GAIN, DIGIT_GAIN = 100, 0.2, 0.15


def _patches(images: np.ndarray) -> np.ndarray:
    """For each pixel of the camera: the part of the image that passes before it, and its own place."""
    margin = (SIDE + PATCH - 1 - images.shape[1]) // 2
    padded = np.pad(images, ((0, 0), (margin, margin), (margin, margin))) / np.float32(255)
    patches = sliding_window_view(padded, (PATCH, PATCH), (1, 2)).reshape(-1, PATCH**2)
    places = np.indices((SIDE, SIDE), np.float32).reshape(2, -1).T / SIDE - 0.5
    return np.hstack([patches, np.tile(places, (len(images), 1))])


class Imitator:
    """It predicts each pixel's events by polarity and bin of time. `recordings` are those of `images`."""

    def __init__(self, images: np.ndarray, recordings: Sequence[np.ndarray]) -> None:
        counts = np.zeros((len(images), SIDE, SIDE, 2, BINS), np.float32)
        for own, events in zip(counts, recordings, strict=True):
            np.add.at(own, (events["y"], events["x"], events["p"], np.minimum(events["t"] // BIN, BINS - 1)), 1)
        self._model = MLPRegressor(hidden_layer_sizes=(128,), batch_size=512, max_iter=8, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self._model.fit(_patches(images), counts.reshape(-1, 2 * BINS))

    def recordings(self, images: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """A pixel emits each time that its expected count passes a whole number, since real ones are that regular."""
        found = []
        for start in range(0, len(images), GROUP):
            rates = self._model.predict(_patches(images[start : start + GROUP])).clip(0).reshape(-1, SIDE**2 * 2, BINS)
            rates *= rng.lognormal(0, PIXEL_GAIN, (*rates.shape[:2], 1)) * rng.lognormal(
                0, DIGIT_GAIN, (len(rates), 1, 1)
            )
            totals = (rates.cumsum(axis=2) + rng.random((*rates.shape[:2], 1), np.float32)).astype(np.int16)
            for counts in np.diff(totals, prepend=np.int16(0)):
                cells, bins = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), BINS)
                order = np.argsort(times := bins * BIN + rng.integers(BIN, size=len(bins)))
                y, x, p = np.unravel_index(cells[order], (SIDE, SIDE, 2))
                found.append(make_events(times[order], x, y, p))
        return found
