"""The shape of the digit network, shared by its training and its spiking form, and the file of its weights."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isocortex.files.archive import read_archive, write_archive

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.npz")
KIND, VERSION = "digit network", 1
STRIDE = 2
# Convolutions are (height, width, channels, filters); dense layers are (inputs, outputs).
WEIGHT_SHAPES = ((5, 5, 1, 32), (4, 4, 32, 64), (1600, 128), (128, 10))


@dataclass
class Layer:
    """Every layer but the last is rectified. The last gives a score for each digit, and its bias stays zero."""

    weights: np.ndarray
    bias: np.ndarray

    @property
    def is_convolution(self) -> bool:
        return self.weights.ndim == 4


def save_layers(path: str | os.PathLike[str], layers: list[Layer]) -> None:
    """Half precision halves the file, and its rounding is far below the noise of spikes."""
    arrays = {
        f"{name}{index}": array.astype(np.float16)
        for index, layer in enumerate(layers)
        for name, array in vars(layer).items()
    }
    write_archive(path, KIND, VERSION, {"layers": len(layers)}, arrays)


def load_layers(path: str | os.PathLike[str] = SHIPPED_WEIGHTS) -> list[Layer]:
    header, arrays = read_archive(path, KIND, VERSION)
    return [
        Layer(arrays[f"weights{index}"].astype(np.float32), arrays[f"bias{index}"].astype(np.float32))
        for index in range(header["layers"])
    ]
