"""Checks of the numbers that users give."""

import math
import numbers
from typing import Any

from isocortex.errors import OptionError


def whole(name: str, value: Any, least: int, most: float = 2**31 - 1) -> int:
    if isinstance(value, bool) or not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
        raise OptionError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, least: float = -math.inf, most: float = math.inf, above: bool = False) -> float:
    """With `above`, the least value itself is refused."""
    if not (isinstance(value, numbers.Real) and math.isfinite(value) and least <= float(value) <= most):
        raise OptionError(f"{name} must be a finite number from {least:g} to {most:g}, not {value!r}.")
    if above and value == least:
        raise OptionError(f"{name} must be above {least:g}.")
    return float(value)


def checked_shape(shape: Any, most: float = 2**31 - 1) -> tuple[int, int]:
    """An image's height and width."""
    try:
        height, width = shape
    except (TypeError, ValueError):
        raise OptionError(f"shape must be a height and a width, not {shape!r}.") from None
    return whole("The height", height, 1, most), whole("The width", width, 1, most)
