"""Albus's coarse code: layers of tiles, each shifted against the others, so that near inputs share most of theirs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from isocortex.engine.native.lanes import WIDTH
from isocortex.memory import require_memory
from isocortex.models.cmac.kernels.tiles import Layers, Samples

KNOTS = 33
# A layer with more tiles than this shares its weights among them, by hashing.
MOST_WEIGHTS = 1 << 16


@dataclass(frozen=True)
class Scale:
    """Maps each input onto 0 to 1, halfway between its value and its rank, so that an outlier cannot take the range."""

    knots: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray) -> Self:
        return cls(np.quantile(samples, np.linspace(0, 1, KNOTS), axis=0, method="nearest").T.astype(float))

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        scaled = np.zeros(samples.shape)
        for column, knots in enumerate(self.knots):
            values, first, repeats = np.unique(knots, return_index=True, return_counts=True)
            if len(values) > 1:
                mixed = sum((each - each[0]) / (each[-1] - each[0]) for each in (values / 2, first + repeats / 2))
                scaled[:, column] = np.interp(samples[:, column], values, mixed / 2)
        return scaled

    @property
    def varying(self) -> np.ndarray:
        """The inputs that are not constant, or the first if all are."""
        found = np.flatnonzero(self.knots[:, 0] < self.knots[:, -1])
        return found if len(found) else np.zeros(1, int)


@dataclass(frozen=True)
class Tiling:
    """`resolution` tiles span an input. By layer and place: the input that is read, and the shift of its tiles.

    An offset of -1 marks a place that the layer does not use.
    """

    resolution: int
    inputs: np.ndarray
    offsets: np.ndarray

    @classmethod
    def drawn(cls, inputs: np.ndarray, orders: np.ndarray, resolution: int, rng: np.random.RandomState) -> Self:
        """Layer j reads `orders[j]` of the inputs. Each input is read equally often, at evenly spread offsets."""
        orders, reads = np.minimum(orders, len(inputs)), np.zeros(len(inputs))
        chosen, offsets = np.zeros((len(orders), orders.max()), np.int32), np.full((len(orders), orders.max()), -1.0)
        for layer, order in enumerate(orders):
            least = np.argsort(reads + 2 * rng.uniform(size=len(inputs)))[:order]
            chosen[layer, :order], offsets[layer, :order] = inputs[least], 0
            reads[least] += 1
        for each, count in zip(inputs, reads.astype(int), strict=True):
            offsets[(chosen == each) & (offsets >= 0)] = (rng.permutation(count) + 0.5) / max(count, 1)
        return cls(resolution, chosen, offsets)

    @property
    def weights_per_layer(self) -> int:
        return min(1 << ((self.resolution + 1) ** self.inputs.shape[1] - 1).bit_length(), MOST_WEIGHTS)

    @property
    def size(self) -> int:
        return len(self.inputs) * self.weights_per_layer

    def samples(self, weights: Any, points: Any, values: Any, at_once: int = 1) -> Samples:
        """For kernels that hold the addresses of `at_once` points."""
        addresses: Any = np.zeros(at_once * len(self.inputs) + WIDTH)
        return Samples(self.compiled(), weights, points.shape[-1], points, values, addresses)

    def compiled(self) -> Layers:
        (layers, order), size = self.inputs.shape, self.weights_per_layer
        # Powers of an odd number near the golden section scatter the tiles that do not fit.
        base = self.resolution + 1 if (self.resolution + 1) ** order <= size else 40_503
        layer, place = np.nonzero(self.offsets >= 0)
        inputs, rows = np.unique(self.inputs[layer, place], return_inverse=True)
        require_memory(16 * len(inputs) * (layers + WIDTH), "This CMAC")
        tables: Any = np.zeros((2, -(-layers // WIDTH), len(inputs), WIDTH))
        strides = np.array([pow(base, each, size) for each in range(order)])
        tables[:, layer // WIDTH, rows, layer % WIDTH] = self.offsets[layer, place], strides[place]
        read: Any = inputs.astype(np.int32)
        return Layers(layers, size - 1, len(read), read, *tables)

    def fits(self, width: int) -> bool:
        """Whether compiled code may trust it with points of this many inputs."""
        is_table = self.inputs.ndim == 2 and self.inputs.size > 0 and self.inputs.shape == self.offsets.shape
        return is_table and self.inputs.min() >= 0 and self.inputs.max() < width and self.resolution >= 1
