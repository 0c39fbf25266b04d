"""Where each value lies in a machine's workspace, and the kernel calls that make up a step."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.kernels.control import CONTROL_WORDS
from isocortex.engine.native.kernel import KernelBase
from isocortex.engine.passes.linear import ONE, LinearSystem
from isocortex.engine.plan import Variable
from isocortex.errors import TooLargeError

WORD_BYTES = 8
LINE_WORDS = 8
MOST_WORDS = 2**31 - 1
READ_AHEAD_BYTES, MOST_BYTES_SET_APART = 2048, 16 << 20


class At(int):
    """A kernel argument that is a byte offset into the workspace."""


CONTROL = At(0)
ANY_LANE, DEALT = -1, -2


def at(position: int) -> At:
    return At(position * WORD_BYTES)


class Task(NamedTuple):
    """One call of a kernel. Tasks do not depend on the number of threads, so neither do results."""

    kernel: Any
    dtype: Any
    words: list[Any]
    nanoseconds: float
    kind: str
    # Tasks of one lane run in order on one thread, and lane 0 on the calling one. With ANY_LANE, any thread will do.
    # So it will with DEALT, which marks tasks whose cost comes and goes.
    lane: int


class Place(NamedTuple):
    """Where a variable lies, in bytes."""

    offset: int
    dtype: Any = np.float64
    stride: int = WORD_BYTES


class Split(NamedTuple):
    """A table of which some threads keep their part, a choice along the middle axis, in a copy of their own."""

    offset: int
    shape: tuple[int, int, int]
    dtype: np.dtype
    parts: list[slice | np.ndarray]
    # In bytes, from the table to each part's copy.
    shifts: list[int]


class Layout:
    """Positions count 64-bit words. The sums of level L are stage 2L, and its operations are stage 2L + 1."""

    def __init__(self, system: LinearSystem, neuron_dtype: np.dtype, dtype: np.dtype, on_card: bool) -> None:
        self.system, self.neuron_dtype, self.dtype, self.on_card = system, neuron_dtype, dtype, on_card
        self.size = CONTROL_WORDS
        self.position = np.full(system.size, -1, np.int32)
        self.places: dict[Variable, Place] = {}
        self.stages: defaultdict[float, list[Task]] = defaultdict(list)
        # Per stage: elements whose values are wanted, and the positions they are wanted at.
        self.gathers: defaultdict[int, list[tuple[np.ndarray, np.ndarray]]] = defaultdict(list)
        # Further places that hold a float64 variable, which tasks keep equal to it.
        self.copies: list[tuple[Variable, At]] = []
        self.splits: dict[int, Split] = {}
        self.scratch_words = 0
        self.place(np.array([ONE]))

    def reserve(self, words: int) -> int:
        start = self.size + -self.size % LINE_WORDS
        self.size = start + words
        if self.size > MOST_WORDS:
            raise TooLargeError("The model's changing values exceed the limit of 16 GiB.")
        return start

    def set_apart(self, offset: int, shape: tuple[int, int, int], dtype: np.dtype, parts: list) -> list[int]:
        """How far to shift the table for each thread's part of it.

        A core reads ahead of its own part, and would take the next one's memory from it at every step. With large
        parts that hardly matters, so they stay where they are.
        """
        size = math.prod(shape) * dtype.itemsize
        if len(parts) < 2 or size * (len(parts) - 1) > MOST_BYTES_SET_APART:
            return [0] * len(parts)
        if offset not in self.splits:
            copies = [at(self.reserve((size + READ_AHEAD_BYTES) // WORD_BYTES + 1)) - offset for _ in parts[1:]]
            self.splits[offset] = Split(offset, shape, dtype, parts[1:], copies)
        return [0, *self.splits[offset].shifts]

    def place(self, elements: np.ndarray) -> None:
        self.position[elements] = self.reserve(len(elements)) + np.arange(len(elements))

    def of(self, variable: Variable) -> int:
        return int(self.position[self.system.first[variable]])

    def input(self, elements: range, level: int, late: bool = False) -> int:
        """Where an operation finds these elements side by side, gathering them only if it must."""
        system = self.system
        if not elements or not system.is_port[elements.start]:
            return int(self.position[elements.start]) if elements else 0
        starts = system.matrix.indptr[elements.start : elements.stop + 1]
        entries = slice(starts[0], starts[-1])
        sources = system.matrix.indices[entries]
        if (np.diff(starts) == 1).all() and (system.matrix.data[entries] == 1).all():
            found = self.position[sources]
            if (np.diff(found) == 1).all() and not (late and system.is_late[sources].any()):
                return int(found[0])
        start = self.reserve(len(elements))
        self.gathers[2 * level].append((np.arange(elements.start, elements.stop), start + np.arange(len(elements))))
        return start

    def add(
        self,
        stage: float,
        kernel: KernelBase,
        kind: str,
        nanoseconds: float,
        dtype: Any = None,
        /,
        lane: int = ANY_LANE,
        **arguments: Any,
    ) -> None:
        self.stages[stage].append(Task(kernel, dtype or self.dtype, kernel.words(arguments), nanoseconds, kind, lane))
