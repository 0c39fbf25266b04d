"""Train the digit network on MNIST's training set: `python -m isocortex.models.digits.training`."""

import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from threadpoolctl import threadpool_limits

from isocortex.errors import IsocortexError
from isocortex.files.datasets import load_mnist
from isocortex.models.convnet.backprop import forward
from isocortex.models.convnet.fitting import rate_accuracy, train
from isocortex.models.convnet.layers import Layer, random_layers, save_layers
from isocortex.models.digits.augmentation import distorted, drawn_digits
from isocortex.models.digits.weights import SHIPPED_WEIGHTS, WEIGHT_SHAPES

HELD_OUT = 5000
DRAWN_PER_STYLE = 300
EPOCHS = 30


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
    layers = random_layers(WEIGHT_SHAPES, rng)
    # One thread keeps the order of sums, and so the weights, the same on any number of cores.
    with threadpool_limits(1):
        for epoch in train(layers, *taught, distorted, epochs, rng):
            accuracy = rate_accuracy(layers, images[-HELD_OUT:], labels[-HELD_OUT:])
            print(f"Epoch {epoch} of {epochs}: {accuracy:.2%} of held-out digits, in rates", file=sys.stderr)
        save_layers(output, normalised(layers, images[:2000]))
    print(output)


if __name__ == "__main__":
    try:
        typer.run(main)
    except IsocortexError as error:
        sys.exit(f"isocortex: {error}")
