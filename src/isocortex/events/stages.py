"""The parts of a network. A Network makes them; their parameters can be changed at any time, with no rebuild."""

from collections.abc import Callable
from typing import Any

import numpy as np

from isocortex.checks import number, whole
from isocortex.engine.convolution import Axis
from isocortex.errors import OptionError
from isocortex.events.arrays import MOST_SIDE
from isocortex.events.kernels import network as kernel
from isocortex.events.kernels.addresses import packed

Shape = tuple[int, int, int]
LARGEST = 1e30


class Parameter:
    """An attribute that is checked when it is set, and then passed to the compiled graph."""

    def __init__(self, check: Callable[[Any, str, Any], Any]) -> None:
        self._check = check

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __get__(self, part: Any, _: type) -> Any:
        return self if part is None else part.__dict__[self._name]

    def __set__(self, part: Any, value: Any) -> None:
        part.__dict__[self._name] = self._check(part, self._name, value)
        part.changed.add(part)


def finite(name: str, values: Any, least: float = -LARGEST, most: float = LARGEST) -> np.ndarray:
    """A copy that cannot be written to, since the graph would not learn of it."""
    try:
        array = np.array(values, np.float32)
    except (TypeError, ValueError) as error:
        raise OptionError(f"{name} must be numbers.") from error
    if not array.size or not least <= array.min() <= array.max() <= most:
        raise OptionError(f"{name} must be numbers from {least:g} to {most:g}.")
    array.flags.writeable = False
    return array


def _per_neuron(least: float, most: float) -> Parameter:
    def check(stage: "Stage", name: str, values: Any) -> np.ndarray:
        array, (width, height, channels) = finite(name, values, least, most), stage.shape
        if array.shape not in ((), (channels,), (height, width, channels)):
            raise OptionError(f"{name} must be one number, {channels} of them, or of shape {height, width, channels}.")
        return array

    return Parameter(check)


def _microseconds(least: int) -> Parameter:
    return Parameter(lambda _, name, value: whole(name, value, least))


def _truth(_: Any, name: str, value: Any) -> bool:
    return bool(value)


def _reset(_: Any, name: str, value: Any) -> str:
    if value not in ("zero", "subtract"):
        raise OptionError(f"{name} must be 'zero' or 'subtract', not {value!r}.")
    return value


class Stage:
    """Anything that emits events. `shape` is (width, height, channels)."""

    def __init__(self, shape: Shape, changed: set) -> None:
        width, height, channels = (whole("A stage's width, height or channels", side, 1, MOST_SIDE) for side in shape)
        self.shape, self.changed = (width, height, channels), changed

    @property
    def count(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]


class Neurons(Stage):
    """The state drains towards zero by `leak` each microsecond, and `refractory` is in microseconds.

    Each is one number, one for each channel, or an array (height, width, channels). No state falls below `floor`.
    """

    signed, reset = Parameter(_truth), Parameter(_reset)
    floor = Parameter(lambda _, name, value: None if value is None else number(name, value, -LARGEST, 0))
    threshold, leak, refractory = (
        _per_neuron(1 / LARGEST, LARGEST),
        _per_neuron(0, 1e9),
        _per_neuron(0, kernel.EPOCH_LENGTH),
    )

    def __init__(self, shape: Shape, changed: set, signed: bool, reset: str) -> None:
        super().__init__(shape, changed)
        self.signed, self.reset = signed, reset


class DelayLine(Stage):
    delay = _microseconds(1)


class Coincidences(Stage):
    window, refractory = _microseconds(0), _microseconds(0)


class Link:
    """`tables` are those of the columns, the rows and the kinds of event that the kernel reads."""

    def __init__(self, kind: int, source: Stage, target: Stage, tables: tuple = (), side: int = 0) -> None:
        self.kind, self.source, self.target, self.tables, self.side = kind, source, target, tables, side
        self.changed, self.reach = source.changed, 1


def route(source: Stage, target: Stage, x: Any, y: Any, p: Any, c: Any) -> Link:
    """The new x for each column and y for each row; the new p and c by channel and polarity. Negative ones drop."""
    kinds = np.where(np.less(c, 0), -1, packed(0, 0, p, c))
    tables = np.maximum(x, -1), np.where(y < 0, -1, packed(0, y, 0, 0)), np.broadcast_to(kinds, (source.shape[2], 2))
    return Link(kernel.ROUTE, source, target, tables)


def _same_shape(link: "Synapses", name: str, values: Any) -> np.ndarray:
    array = finite(name, values)
    array = array[..., None, None] if array.ndim == 2 else array
    if array.shape != link.shape:
        raise OptionError(f"The kernel must have the shape {link.shape}, not {array.shape}.")
    return array


class Synapses(Link):
    """A kernel (height, width, lower channels, upper channels), shared by all neurons. It is not flipped.

    `axes` give the geometry of the columns and rows. With `backward`, events go from the upper stage to the lower.
    `gain` scales the kernel, and with `rectifies` every event adds it, whatever its polarity.
    """

    kernel = Parameter(_same_shape)
    rectifies = Parameter(_truth)
    gain = Parameter(lambda _, name, value: float(finite(name, value).item()))

    def __init__(self, source: Stage, target: Neurons, weights: Any, axes: list[Axis], backward: bool = False) -> None:
        (columns, self._across), (rows, self._down) = (_backward(axis) if backward else _forward(axis) for axis in axes)
        columns = columns * target.shape[2]
        super().__init__(kernel.SYNAPSES, source, target, (columns, rows))
        self.shape, self.axes, self._is_backward = np.shape(weights), axes, backward
        self.kernel, self.gain, self.rectifies = weights, 1.0, False
        self.reach = int(columns[:, 1].max() * rows[:, 1].max())

    def arranged(self) -> np.ndarray:
        """By source channel, row, column and target channel, so that the targets in a row have adjacent weights."""
        weights = self.kernel[self._down][:, self._across] * np.float32(self.gain)
        return weights.transpose((3, 0, 1, 2) if self._is_backward else (2, 0, 1, 3))


def _forward(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """Each source's first target, their number and its first tap; and the order of taps that makes those adjacent."""
    places, taps = np.arange(axis.inputs) + axis.padding, np.arange(axis.kernel)
    order = np.lexsort((-taps, taps % axis.stride))
    first = np.maximum(-((axis.kernel - 1 - places) // axis.stride), 0)
    count = np.maximum(np.minimum(places // axis.stride + 1, axis.outputs) - first, 0)
    return np.stack([first, count, np.argsort(order)[np.where(count, places - first * axis.stride, 0)]], 1), order


def _backward(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    starts = np.arange(axis.outputs) * axis.stride - axis.padding
    first = np.maximum(starts, 0)
    count = np.maximum(np.minimum(starts + axis.kernel, axis.inputs) - first, 0)
    return np.stack([first, count, first - starts], 1), np.arange(axis.kernel)
