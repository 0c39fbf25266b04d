"""Operations on vectors, computed by neurons."""

import nengo
import numpy as np
from nengo.dists import Uniform

from isocortex.models.spaun.brain.parts import USUAL, Array, Signal, link
from isocortex.models.spaun.sizes import Size

# The ranges of one component of a concept, and of a list of them.
CONCEPT, LIST = 1.3, 3.5
# A component smaller than this is not stretched to unit length, since its phase is mostly noise.
FAINTEST = 0.4


def relay(label: str, size: Size, source: Signal, *gates: Signal, radius: float = LIST) -> nengo.Node:
    """The source while any gate is on, and nothing otherwise."""
    return Array(label, size.dimensions, size.relay, radius).fed(source).open_while(*gates).output


def inverse(size: Size) -> np.ndarray:
    """The element-wise weights that turn a concept into its inverse."""
    return np.repeat([1.0, -1.0], size.dimensions // 2)


def _square(value: np.ndarray) -> np.ndarray:
    return value * value


class Products(nengo.Network):
    """`left` times `right`, element by element, as a difference of squares. `ranges` are their largest values."""

    def __init__(self, label: str, count: int, neurons: int, ranges: tuple, synapse: float = USUAL) -> None:
        super().__init__(label=label)
        with self:
            self.left, self.right, self.output = (nengo.Node(size_in=count) for _ in range(3))
            self.squares = Array("squares", 2 * count, neurons, 1.5, synapse=synapse, function=_square)
            for half, sign in ((slice(count), 1), (slice(count, None), -1)):
                link(self.left, self.squares.input[half], 1 / ranges[0])
                link(self.right, self.squares.input[half], sign / ranges[1])
                link(self.squares.output[half], self.output, sign * ranges[0] * ranges[1] / 4)


class Binding(nengo.Network):
    """The circular convolution of `left` and `right`, while any gate is on."""

    def __init__(self, label: str, size: Size, ranges: tuple[float, float], *gates: Signal) -> None:
        super().__init__(label=label)
        half = size.dimensions // 2
        real, imaginary = slice(half), slice(half, None)
        with self:
            self.left, self.right, self.output = (nengo.Node(size_in=size.dimensions) for _ in range(3))
            products = Products("products", 4 * half, size.square, ranges)
            products.squares.open_while(*gates)
            terms = [(real, real, real, 1), (imaginary, imaginary, real, -1)]
            terms += [(real, imaginary, imaginary, 1), (imaginary, real, imaginary, 1)]
            for index, (left, right, result, sign) in enumerate(terms):
                part = slice(index * half, (index + 1) * half)
                link(self.left[left], products.left[part])
                link(self.right[right], products.right[part])
                link(products.output[part], self.output[result], sign)


def _phase(pair: np.ndarray) -> np.ndarray:
    return pair / max((pair[0] * pair[0] + pair[1] * pair[1]) ** 0.5, FAINTEST)


def normaliser(label: str, size: Size) -> Array:
    """Gives each complex component unit length, which makes a vector unitary and so invertible."""
    count, neurons = size.dimensions // 2, 2 * size.memory
    return Array(label, count, neurons, 2.0, width=2, function=_phase, intercepts=Uniform(-0.5, 0.5))
