"""Signals: images that change in time. Arithmetic on them, and the functions of `blocks`, describe a circuit."""

import math
import numbers
from typing import Any

import numpy as np

from isocortex.checks import number
from isocortex.errors import OptionError
from isocortex.files.srgb import LUMINANCE
from isocortex.models.retina.kernels import steps

LARGEST = 1e30
MOST_EXACT_POWER = 16


class Signal:
    """The output of a block. It holds no values, so one circuit can serve many retinas."""

    # NumPy then leaves `array * signal` to this class.
    __array_ufunc__ = None

    def __init__(self, kind: int | None, inputs: tuple["Signal", ...] = (), settings: tuple[float, ...] = ()) -> None:
        self.kind, self.inputs, self.settings = kind, inputs, settings

    def __add__(self, other: Any) -> "Signal":
        if isinstance(other, numbers.Real):
            return _scaled(self, 1.0, constant("A term", other))
        (first, a, c), (second, b, d) = _as_line(self), _as_line(as_signal(other))
        return Signal(steps.LINEAR, (first, second), (a, b, c + d))

    def __mul__(self, other: Any) -> "Signal":
        if isinstance(other, numbers.Real):
            return _scaled(self, constant("A factor", other), 0.0)
        return Signal(steps.PRODUCT, (self, as_signal(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Signal":
        return self * -1.0

    def __sub__(self, other: Any) -> "Signal":
        return -(-self + other)

    def __rsub__(self, other: Any) -> "Signal":
        return -self + other

    def __truediv__(self, other: Any) -> "Signal":
        if isinstance(other, numbers.Real):
            return self * (1 / float(other))
        return Signal(steps.QUOTIENT, (self, as_signal(other)))

    def __rtruediv__(self, other: Any) -> "Signal":
        return as_signal(other) / self

    def __abs__(self) -> "Signal":
        return 2 * Signal(steps.CLIP, (self,), (0.0, math.inf)) - self

    def __pow__(self, exponent: float) -> "Signal":
        """Unless the exponent is whole, negative values count as zero."""
        exponent = number("An exponent", exponent, -MOST_EXACT_POWER, MOST_EXACT_POWER)
        if exponent <= 0:
            return 1 / self**-exponent if exponent else 0 * self + 1
        if not exponent.is_integer():
            return Signal(steps.POWER, (self,), (exponent,))
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half


class Light(Signal):
    """What falls on the retina. `weights` of linear red, green and blue make a cone type; grey has all three equal."""

    def __init__(self, weights: tuple[float, float, float] = LUMINANCE) -> None:
        if np.shape(weights) != (3,):
            raise OptionError(f"Light takes three weights, of red, green and blue, not {weights!r}.")
        super().__init__(None, (), tuple(constant("A weight of light", weight) for weight in weights))


class Fixed(Signal):
    """A number, or a map with one for each pixel."""

    def __init__(self, values: Any) -> None:
        super().__init__(None)
        self.values = np.array(values)
        if self.values.dtype.kind not in "biuf" or self.values.ndim > 2 or not (np.abs(self.values) <= LARGEST).all():
            raise OptionError("A block takes a signal, a finite number or a two-dimensional array of them.")


class Feedback(Signal):
    """Closes a loop: it has the value that the signal given to `follow` had one step before.

    The search for a steady state starts from `guess`.
    """

    def __init__(self, guess: float = 0.0) -> None:
        super().__init__(steps.LOWPASS)
        self.guess = constant("guess", guess)

    def follow(self, signal: Signal) -> None:
        if self.inputs:
            raise OptionError("This feedback already follows a signal.")
        # A copy, so that the order in which loops are closed does not matter.
        self.inputs = (as_signal(signal) * 1.0,)


def constant(name: str, value: Any) -> float:
    return number(name, value, -LARGEST, LARGEST)


def as_signal(value: Any) -> Signal:
    return value if isinstance(value, Signal) else Fixed(value)


def _as_line(signal: Signal) -> tuple[Signal, float, float]:
    """A signal of which this one is a multiple plus a constant."""
    if signal.kind == steps.LINEAR and len(signal.inputs) == 1:
        return signal.inputs[0], signal.settings[0], signal.settings[2]
    return signal, 1.0, 0.0


def _scaled(signal: Signal, factor: float, term: float) -> Signal:
    inputs, (a, b, c) = (signal.inputs, signal.settings) if signal.kind == steps.LINEAR else ((signal,), (1, 0, 0))
    return Signal(steps.LINEAR, inputs, (factor * a, factor * b, factor * c + term))
