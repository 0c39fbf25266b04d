"""Show images to the spiking network and take its answers."""

from collections.abc import Iterator

import numpy as np

from isocortex.models.convnet.layers import load_layers
from isocortex.models.digits.network import PRESENTATION, DigitNetwork
from isocortex.models.digits.weights import SHIPPED_WEIGHTS
from isocortex.nengo import Simulator

BATCH = 256


def recognize(images: np.ndarray, threads: int | None = None) -> Iterator[int]:
    """Yield the digit in each prepared image. Every trial starts from rest, so no answer depends on another."""
    network = DigitNetwork(load_layers(SHIPPED_WEIGHTS))
    with Simulator(network, progress_bar=False, threads=threads) as simulator:
        for start in range(0, len(images), BATCH):
            pixels = [image.ravel() / 255 for image in images[start : start + BATCH]]
            for trial in simulator.sweep(PRESENTATION, inputs={network.pixels: pixels}, progress_bar=False):
                yield int(trial[network.scores][-1].argmax())
