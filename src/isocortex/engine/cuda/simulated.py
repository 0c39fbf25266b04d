"""Numba's CUDA simulator as a card. It runs each thread in Python, so it is for tests of very small models."""

import bisect
import inspect
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numba.cuda as cuda
import numpy as np

from isocortex.engine.cuda.cards import Card
from isocortex.engine.cuda.kernel import ARGUMENTS, BLOCK_WORDS, SHARE, Launch
from isocortex.engine.cuda.words import simulated
from isocortex.engine.kernels.control import CLOCK, LAST_STEP
from isocortex.engine.native.lanes import ELEMENTS, Reals

SHARED_BYTES = 1 << 14
ALIGNMENT = 256
# The simulator polls its threads, and would hold the GIL for a whole interval each time.
SWITCH_SECONDS = 1e-5


class Allocation:
    """Begins as NaNs, so that reading what was never written shows."""

    def __init__(self, address: int, size: int) -> None:
        self.address, self.size = address, size
        self.bytes = np.full(size + -size % 8, 0xFF, np.uint8)


@cuda.jit
def _enter(body: Callable) -> None:
    simulated.cuda = cuda
    with np.errstate(all="ignore"):
        body(cuda.blockIdx.x)


class SimulatedCard(Card):
    """A pointer is an array that ends with its allocation, so that any access beyond is an error."""

    name, threads, most_blocks = "Numba's CUDA simulator", 4, 2

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._allocations = weakref.WeakValueDictionary[int, Allocation]()
        self._free = ALIGNMENT

    def allocate(self, size: int) -> Allocation:
        allocation = self._allocations[self._free] = Allocation(self._free, size)
        self._starts.append(self._free)
        self._free += size + -size % ALIGNMENT + ALIGNMENT
        return allocation

    def _memory_at(self, address: int) -> np.ndarray:
        if not address:
            return np.empty(0, np.uint8)
        start = self._starts[bisect.bisect_right(self._starts, address) - 1]
        return self._allocations[start].bytes[address - start :]

    def upload(self, address: int, values: np.ndarray) -> None:
        self._memory_at(address)[: values.nbytes] = values.reshape(-1).view(np.uint8)

    def download(self, values: np.ndarray, address: int) -> None:
        values.reshape(-1).view(np.uint8)[:] = self._memory_at(address)[: values.nbytes]

    def graph(self, launches: Sequence[Launch]) -> Callable[[], None]:
        def start() -> None:
            interval = sys.getswitchinterval()
            sys.setswitchinterval(SWITCH_SECONDS)
            try:
                for launch in launches:
                    self._run(launch)
            finally:
                sys.setswitchinterval(interval)

        return start

    def _run(self, launch: Launch) -> None:
        control, table = (self._memory_at(address).view(np.int64) for address in (launch.control, launch.table))
        if (step := control.item(CLOCK) + launch.ahead) > control[LAST_STEP]:
            return
        kinds = [each.annotation for each in inspect.signature(launch.kernel.function).parameters.values()][2:]
        shared = np.full((launch.blocks, SHARED_BYTES), 0xFF, np.uint8)

        def argument(kind: Any, word: np.int64) -> Any:
            if kind in (int, float):
                return int(word) if kind is int else float(word.view(np.float64))
            return self._memory_at(int(word)).view(launch.dtype if kind is Reals else ELEMENTS[kind])

        def body(block: int) -> None:
            simulated.shared, simulated.memory_at = shared[block], self._memory_at
            words = self._memory_at(table.item(BLOCK_WORDS * block + ARGUMENTS)).view(np.int64)
            launch.kernel.function(step, table.item(BLOCK_WORDS * block + SHARE), *map(argument, kinds, words))

        _enter[launch.blocks, self.threads](body)

    def adopt(self, own: Any) -> Callable:
        def attempt(values: np.ndarray, number: float) -> int:
            record = values[: len(own.record)].view(own.record).view(np.recarray)[0]
            try:
                return own.around(own.function)(record, values, number)
            except Exception:
                return -1

        return attempt
