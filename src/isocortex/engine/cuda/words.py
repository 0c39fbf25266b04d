"""What kernels on a GPU add to the vocabulary of `native.lanes`. There, lanes are one thread's single value.

The bodies are what Numba's CUDA simulator runs. `compiler` gives the same words as instructions.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from isocortex.engine.native.lanes import Doubles, Lanes, Pointer

# The threads of a block on a real card.
THREADS = 256


class Simulated(threading.local):
    """What the simulator tells one of its threads."""

    cuda: Any
    shared: np.ndarray
    memory_at: Callable[[int], np.ndarray]


simulated = Simulated()


def thread() -> int:
    return simulated.cuda.threadIdx.x


def threads() -> int:
    return simulated.cuda.blockDim.x


def sync() -> None:
    """Wait for every thread of the block."""
    simulated.cuda.syncthreads()


def shared_memory(template: Pointer, count: int) -> Any:
    """The block's one shared array. `count` must be known when compiling."""
    return simulated.shared.view(template.dtype)[:count]


def add_to(pointer: Pointer, index: int, value: Any) -> Any:
    """Atomically, giving the value from before."""
    return simulated.cuda.atomic.add(pointer, index, value)


def pointer_at(address: int, template: Pointer) -> Any:
    return simulated.memory_at(address).view(template.dtype)


def as_doubles(pointer: Pointer) -> Doubles:
    return pointer.view(np.float64)  # type: ignore[return-value]


def get(pointer: Pointer, index: int) -> Lanes:
    return pointer[index]


def put(pointer: Pointer, index: int, value: Lanes) -> None:
    pointer[index] = value


def get_each(pointer: Pointer, start: int, stride: int, count: int) -> tuple[Lanes, ...]:
    return tuple(pointer[start + index * stride] for index in range(count))


def put_each(pointer: Pointer, start: int, stride: int, values: tuple[Lanes, ...]) -> None:
    for index, value in enumerate(values):
        pointer[start + index * stride] = value
