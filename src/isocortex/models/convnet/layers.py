"""The layers of a network, shared by its training and its spiking form, and the file of their weights."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from isocortex.files.archive import read_archive, write_archive

KIND, VERSION = "digit network", 1
STRIDE = 2


@dataclass
class Layer:
    """Every layer but the last is rectified. The last gives a score for each class, and its bias stays zero.

    Convolutions are (height, width, channels, filters); dense layers are (inputs, outputs).
    A drive u above `threshold` gives the activity u / (1 + saturation * u).
    """

    weights: np.ndarray
    bias: np.ndarray
    stride: int = STRIDE
    threshold: float = 0.0
    saturation: float = 0.0

    @property
    def is_convolution(self) -> bool:
        return self.weights.ndim == 4


def random_layers(shapes: Iterable[tuple[int, ...]], rng: np.random.Generator) -> list[Layer]:
    return [
        Layer(
            rng.standard_normal(shape, np.float32) * math.sqrt(2 / math.prod(shape[:-1])),
            np.zeros(shape[-1], np.float32),
        )
        for shape in shapes
    ]


def save_layers(path: str | os.PathLike[str], layers: list[Layer]) -> None:
    """Half precision halves the file, and its rounding is far below the noise of spikes."""
    arrays = {
        f"{name}{index}": getattr(layer, name).astype(np.float16)
        for index, layer in enumerate(layers)
        for name in ("weights", "bias")
    }
    forms = [(layer.stride, layer.threshold, layer.saturation) for layer in layers]
    write_archive(path, KIND, VERSION, {"layers": len(layers), "forms": forms}, arrays)


def load_layers(path: str | os.PathLike[str]) -> list[Layer]:
    header, arrays = read_archive(path, KIND, VERSION)
    return [
        Layer(arrays[f"weights{index}"].astype(np.float32), arrays[f"bias{index}"].astype(np.float32), *form)
        for index, form in enumerate(header.get("forms", [()] * header["layers"]))
    ]
