"""Checks of permanences and shapes."""

import math
from typing import Any

from isocortex.checks import number, whole
from isocortex.errors import OptionError
from isocortex.htm.kernels.synapses import FULL

MOST_BITS = 2**31 - 1
Shape = tuple[int, ...]


def permanence(name: str, value: Any, above_zero: bool = False) -> int:
    """As a whole number of ten-thousandths."""
    units = round(FULL * number(name, value, 0, 1, above_zero))
    if value and not units:
        raise OptionError(f"{name} is {value:g}, but permanences change in steps of {1 / FULL:g}.")
    return units


def shape_of(name: str, value: Any, most_axes: int = 3, most: int = MOST_BITS) -> Shape:
    lengths = tuple(value) if isinstance(value, tuple | list) else (value,)
    shape = tuple(whole(name, length, 1) for length in lengths)
    if not 1 <= len(shape) <= most_axes or math.prod(shape) > most:
        raise OptionError(f"{name} may have up to {most_axes} axes and {most:,} places, not {value!r}.")
    return shape
