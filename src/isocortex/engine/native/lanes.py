"""The vocabulary of kernels: pointers, and arithmetic on sixteen values at once.

Explicit lanes fix the order of every sum, and LLVM maps them onto whatever vector registers the
machine has. A plain number that meets lanes takes their type, so float32 stays float32.

The bodies here give each word's meaning in NumPy, which lets neuron functions run uncompiled.
`lowering` gives the same words as LLVM instructions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

WIDTH = 16
type Lanes = Any
INLINED: list[Callable[..., Any]] = []


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that kernels may call."""
    INLINED.append(function)
    return function


class Pointer(np.ndarray):
    """A kernel argument that is an address. Nothing checks its bounds."""


class Doubles(Pointer):
    """float64 values."""


class Reals(Pointer):
    """Values of the precision that the kernel was compiled for."""


class Longs(Pointer):
    """int64 values."""


class Ints(Pointer):
    """int32 values."""


class Words(Pointer):
    """uint32 values."""


class Floats(Pointer):
    """float32 values."""


class Shorts(Pointer):
    """int16 values."""


class Bytes(Pointer):
    """uint8 values."""


ELEMENTS: dict[type, Any] = {Doubles: np.float64, Floats: np.float32, Longs: np.int64, Ints: np.int32}
ELEMENTS |= {Words: np.uint32, Shorts: np.int16, Bytes: np.uint8}


def advance(pointer: Any, count: int) -> Any:
    return pointer[count:]


def as_ints(pointer: Pointer) -> Any:
    return pointer.view(np.int32)


def load(pointer: Pointer, start: int) -> Lanes:
    return pointer[start : start + WIDTH].copy()


def load_first(pointer: Pointer, start: int, count: int) -> Lanes:
    """The first `count` lanes, and zero in the rest."""
    return np.pad(pointer[start : start + min(count, WIDTH)], (0, max(WIDTH - count, 0)))


def store(pointer: Pointer, start: int, values: Lanes) -> None:
    pointer[start : start + WIDTH] = values


def store_first(pointer: Pointer, start: int, values: Lanes, count: int) -> None:
    pointer[start : start + min(count, WIDTH)] = values[:count]


def load_each(pointer: Pointer, start: int, stride: int, count: int) -> tuple[Lanes, ...]:
    """`count` must be known when compiling."""
    return tuple(load(pointer, start + index * stride) for index in range(count))


def store_each(pointer: Pointer, start: int, stride: int, values: tuple[Lanes, ...]) -> None:
    for index, lanes in enumerate(values):
        store(pointer, start + index * stride, lanes)


def like(value: Any, template: Any) -> Lanes:
    """A number or lanes, as lanes of the same element type as `template` (lanes or a pointer)."""
    return np.asarray(value).astype(template.dtype)


def is_double(values: Lanes) -> bool:
    return values.dtype == np.float64


def where(condition: Lanes, chosen: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(condition, chosen, otherwise)


def minimum(first: Lanes, second: Lanes) -> Lanes:
    return np.where(first < second, first, second)


def maximum(first: Lanes, second: Lanes) -> Lanes:
    return np.where(first > second, first, second)


def floor(values: Lanes) -> Lanes:
    return np.floor(values)


def sqrt(values: Lanes) -> Lanes:
    return np.sqrt(values)


def polynomial(values: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    """Coefficients run from the constant upward."""
    return np.polyval(np.array(coefficients[::-1], values.dtype), values)


def power_of_two(exponents: Lanes) -> Lanes:
    """For whole exponents in the normal range."""
    return np.exp2(exponents)


def exponent(values: Lanes) -> Lanes:
    """floor(log2(values)), for positive normal values."""
    return (np.frexp(values)[1] - 1).astype(values.dtype)


def total(values: Lanes) -> Any:
    return values.sum()


def pair_products(pairs: Lanes, pair: int) -> Lanes:
    """Each int32 holds two int16 values. Those of each lane are multiplied by those of `pair`, and summed."""
    return pairs.view(np.int16).reshape(-1, 2).astype(np.int32) @ np.array([pair], np.int32).view(np.int16)


def bits(condition: Lanes) -> int:
    """An integer with one bit per lane."""
    return sum(1 << int(lane) for lane in np.flatnonzero(condition))


def lanes_set(word: int) -> Lanes:
    """The inverse of `bits`, for the lowest bits of the word."""
    return (word >> np.arange(WIDTH)) & 1 == 1


def count_bits(word: int) -> int:
    return word.bit_count()


def lowest_bit(word: int) -> int:
    """The position of the lowest set bit, or 64."""
    return (word & -word).bit_length() - 1 if word else 64


def prefetch(pointer: Pointer, start: int) -> None:
    """A hint that this value will soon be read."""


def publish(pointer: Longs, index: int, value: int) -> None:
    """Store, so that a thread that observes the value also sees every earlier store."""
    pointer[index] = value


def observe(pointer: Longs, index: int) -> int:
    return int(pointer[index])


def pause() -> None:
    """A hint that this thread is spinning."""


def ticks() -> int:
    """The processor's cycle counter."""
    raise NotImplementedError("Only compiled code has a cycle counter.")


def call(address: int, *arguments: Any) -> int:
    """Call a C function with word or double arguments."""
    raise NotImplementedError("Only compiled code can call an address.")


def doubles_at(address: int) -> Doubles:
    raise NotImplementedError("Only compiled code can follow an address.")


def longs_at(address: int) -> Longs:
    raise NotImplementedError("Only compiled code can follow an address.")
