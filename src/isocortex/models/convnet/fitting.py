"""Fit a network's weights to labelled images."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from isocortex.models.convnet.backprop import forward, gradients
from isocortex.models.convnet.layers import Layer

BATCH = 64
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.03
LABEL_SMOOTHING = 0.02
# Sparse activity means few spikes, and simulation costs by the spike.
ACTIVITY_COST = 0.1


class Adam:
    """Adam with decoupled weight decay, for one array (Kingma and Ba 2015; Loshchilov and Hutter 2019)."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.mean, self.square, self.steps = values, np.zeros_like(values), np.zeros_like(values), 0

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self.steps += 1
        # The averages of a silent neuron would otherwise decay into denormal numbers, which are slow.
        gradient = gradient + 1e-15
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.001 * (gradient * gradient - self.square)
        unbiased_rate = rate * math.sqrt(1 - 0.999**self.steps) / (1 - 0.9**self.steps)
        self.values *= 1 - rate * WEIGHT_DECAY
        self.values -= unbiased_rate * self.mean / (np.sqrt(self.square) + 1e-8)


def train(
    layers: list[Layer], images: np.ndarray, labels: np.ndarray, vary: Callable, epochs: int, rng: np.random.Generator
) -> Iterator[int]:
    """Improve `layers` in place on `vary(images, rng)`, yielding the number of each finished epoch."""
    optimisers = [(Adam(layer.weights), Adam(layer.bias)) for layer in layers]
    classes = len(layers[-1].bias)
    targets = np.eye(classes, dtype=np.float32)[labels] * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / classes
    for epoch in range(epochs):
        batches = np.array_split(rng.permutation(len(images)), math.ceil(len(images) / BATCH))
        for number, batch in enumerate(batches):
            rate = LEARNING_RATE * (1 + math.cos(math.pi * (epoch + number / len(batches)) / epochs)) / 2
            inputs, outputs = forward(layers, vary(images[batch], rng), noise=rng)
            slopes = gradients(layers, inputs, outputs, targets[batch], ACTIVITY_COST)
            for (weights, bias), slope in zip(optimisers, slopes, strict=True):
                weights.step(slope.weights, rate)
                bias.step(slope.bias, rate)
        yield epoch + 1


def rate_accuracy(layers: list[Layer], images: np.ndarray, labels: np.ndarray) -> float:
    _, outputs = forward(layers, images)
    return float(np.mean(outputs[-1].argmax(axis=1) == labels))
