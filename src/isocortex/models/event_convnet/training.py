"""Fit kernels to frames, with rates in place of events, and then map the network to events."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.events.arrays import Gate
from isocortex.events.convnet import ConvNet
from isocortex.models.convnet.fitting import LABEL_SMOOTHING, Adam
from isocortex.models.event_convnet.design import Design
from isocortex.models.event_convnet.frame_network import FrameNetwork
from isocortex.models.event_convnet.frames import Frames
from isocortex.progress import Bar

LEARNING_RATE, WARMING_STEPS = 4e-3, 200
# Making a frame costs as much as learning from it, so each is drawn from a pool several times.
POOL, REUSES, BATCH = 1024, 2, 32


def train(recordings: Sequence[np.ndarray], labels: Sequence[Any], design: Design, seed: Any = 0) -> ConvNet:
    """Each recording is an array of events, with one label. Labels are drawn equally often."""
    names, classes = np.unique(list(map(str, labels)), return_inverse=True)
    recordings = [Gate(design.size, 1).admit(events) for events in recordings]
    if len(recordings) != len(classes) or len(names) < 2 or not all(map(len, recordings)):
        raise OptionError("Training needs one label for each recording, at least two labels, and no empty recording.")
    rng, steps = np.random.default_rng(seed), whole("steps", design.steps, 1)
    network, chances = FrameNetwork(design, len(names), rng), np.cumsum(1 / np.bincount(classes)[classes])
    optimisers = [Adam(layer.weights) for layer in network.layers]
    targets = np.eye(len(names), dtype=np.float32) * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / len(names)
    source = Frames(recordings, design)
    unit = float(np.sqrt(np.mean(source.draw(rng.integers(len(recordings), size=POOL), rng).sum(axis=0) ** 2)))
    with Bar("Training", steps) as bar:
        for step in range(steps):
            if step % (REUSES * POOL // BATCH) == 0:
                chosen = np.searchsorted(chances, rng.random(POOL) * chances[-1])
                frames = source.draw(chosen, rng) / unit
            batch = rng.integers(POOL, size=BATCH)
            rate = LEARNING_RATE * min((step + 1) / WARMING_STEPS, 1) * (1 + math.cos(math.pi * step / steps)) / 2
            gradients = network.gradients(frames[:, batch], targets[classes[chosen[batch]]], rng)
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient, rate)
            bar.reach(step)
    return ConvNet(design.size, network.mapped(unit), names.tolist(), design.signed, design.reset)
