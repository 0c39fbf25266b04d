"""Train the digit network on MNIST's training set: `python -m isocortex.models.digits.training`."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from threadpoolctl import threadpool_limits

from isocortex.errors import IsocortexError
from isocortex.files.datasets import load_mnist
from isocortex.models.digits.augmentation import distorted, drawn_digits
from isocortex.models.digits.backprop import forward, gradients
from isocortex.models.digits.layers import SHIPPED_WEIGHTS, WEIGHT_SHAPES, Layer, save_layers

HELD_OUT = 5000
DRAWN_PER_STYLE = 300
EPOCHS = 30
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


def initial_layers(rng: np.random.Generator) -> list[Layer]:
    return [
        Layer(
            rng.standard_normal(shape, np.float32) * math.sqrt(2 / math.prod(shape[:-1])),
            np.zeros(shape[-1], np.float32),
        )
        for shape in WEIGHT_SHAPES
    ]


def train(
    layers: list[Layer], images: np.ndarray, labels: np.ndarray, epochs: int, rng: np.random.Generator
) -> Iterator[int]:
    """Improve `layers` in place on framed images, yielding the number of each finished epoch."""
    optimisers = [(Adam(layer.weights), Adam(layer.bias)) for layer in layers]
    targets = np.eye(10, dtype=np.float32)[labels] * (1 - LABEL_SMOOTHING) + LABEL_SMOOTHING / 10
    for epoch in range(epochs):
        batches = np.array_split(rng.permutation(len(images)), math.ceil(len(images) / BATCH))
        for number, batch in enumerate(batches):
            rate = LEARNING_RATE * (1 + math.cos(math.pi * (epoch + number / len(batches)) / epochs)) / 2
            inputs, outputs = forward(layers, distorted(images[batch], rng), noise=rng)
            slopes = gradients(layers, inputs, outputs, targets[batch], ACTIVITY_COST)
            for (weights, bias), slope in zip(optimisers, slopes, strict=True):
                weights.step(slope.weights, rate)
                bias.step(slope.bias, rate)
        yield epoch + 1


def rate_accuracy(layers: list[Layer], images: np.ndarray, labels: np.ndarray) -> float:
    _, outputs = forward(layers, images)
    return float(np.mean(outputs[-1].argmax(axis=1) == labels))


def normalised(layers: list[Layer], images: np.ndarray) -> list[Layer]:
    """The same function, rescaled so that in each hidden layer one active neuron in a hundred exceeds 1."""
    _, outputs = forward(layers, images)
    scales = [1.0, *(float(np.percentile(output[output > 0], 99)) for output in outputs[:-1]), 1.0]
    return [
        Layer(layer.weights * below / above, layer.bias / above)
        for layer, below, above in zip(layers, scales[:-1], scales[1:], strict=True)
    ]


def main(
    output: Annotated[Path, typer.Option(help="Where to write the weights.")] = SHIPPED_WEIGHTS,
    epochs: Annotated[int, typer.Option(min=1)] = EPOCHS,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Remake the weights that `isocortex recognize` uses."""
    rng = np.random.default_rng(seed)
    pixels, labels = load_mnist("train")
    images = pixels / np.float32(255)
    drawn, drawn_labels = drawn_digits(DRAWN_PER_STYLE, rng)
    taught = np.concatenate([images[:-HELD_OUT], drawn]), np.concatenate([labels[:-HELD_OUT], drawn_labels])
    layers = initial_layers(rng)
    # One thread keeps the order of sums, and so the weights, the same on any number of cores.
    with threadpool_limits(1):
        for epoch in train(layers, *taught, epochs, rng):
            accuracy = rate_accuracy(layers, images[-HELD_OUT:], labels[-HELD_OUT:])
            print(f"Epoch {epoch} of {epochs}: {accuracy:.2%} of held-out digits, in rates", file=sys.stderr)
        save_layers(output, normalised(layers, images[:2000]))
    print(output)


if __name__ == "__main__":
    try:
        typer.run(main)
    except IsocortexError as error:
        sys.exit(f"isocortex: {error}")
