"""Lay out attractors' weights for the kernels, and run states on them."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from isocortex.columns.kernels.attractors import (
    FRACTION_BITS,
    ONE,
    SEATS,
    Heat,
    InFloats,
    InShorts,
    kernel_for,
)
from isocortex.columns.threads import in_parts
from isocortex.engine.alignment import aligned, aligned_zeros
from isocortex.engine.cpu.calls import Call
from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import OptionError

# Multiplications that are worth a thread.
LEAST_WORK = 1 << 23


@dataclass(frozen=True)
class Boxes:
    """`constants` are the last two fields of the kernel's record."""

    size: int
    rank: int
    weights: np.ndarray
    constants: tuple[float, float]

    @classmethod
    def dense(cls, matrices: np.ndarray, persistence: float) -> Self:
        return cls(matrices.shape[-1], 0, aligned(_panels(matrices), np.float32), (persistence, 0.0))

    @classmethod
    def factored(cls, left: np.ndarray, right: np.ndarray, decay: float, persistence: float) -> Self:
        """For matrices `left @ right`, plus the decay."""
        parts = [_panels(each).reshape(len(left), -1) for each in (right, left)]
        return cls(left.shape[1], left.shape[2], aligned(np.hstack(parts), np.float32), (persistence, decay))

    @classmethod
    def fixed(cls, matrices: np.ndarray, persistence: float) -> Self:
        """With as many bits of fraction as leave every weight within 16 bits, and every sum within 32."""
        sizes = np.abs(matrices)
        widest = max(sizes.max() / 2, (sizes.sum(axis=2).max() + abs(persistence)) / 8, 0.5) * 1.01
        if (shift := FRACTION_BITS - math.ceil(math.log2(widest))) < 1:
            raise OptionError("These weights are too large for 16-bit fixed point.")
        panels = _panels(np.rint(matrices * 2**shift).astype(np.int16))
        pairs = panels.reshape(len(matrices), panels.shape[1], -1, 2, WIDTH).swapaxes(-1, -2)
        return cls(
            matrices.shape[-1], 0, aligned(pairs, np.int16).view(np.int32), (round(persistence * 2**shift), shift)
        )

    def recall(self, given: np.ndarray, steps: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """The states take the matrices in turn. Gives where each ends, and when it first reached a corner."""
        given, none = self._widened(given), np.zeros(0, np.int64)
        recalled, times = np.empty_like(given), np.empty(len(given), np.float32)
        self._run(given, recalled, steps, (0.0, none, none, times), threads)
        return recalled[:, : self.size], times

    def race(self, given: np.ndarray, entrants: np.ndarray, steps: int, finish: float, threads: int) -> np.ndarray:
        """`entrants` and the times have a row for each state, and a column for each matrix."""
        matrices, states = map(np.ascontiguousarray, np.nonzero(entrants.T))
        times, table = np.empty(len(states), np.float32), np.full(entrants.shape, np.inf, np.float32)
        line = finish * self.size * (ONE**2 if given.dtype == np.int16 else 1)
        self._run(self._widened(given), given[:0].copy(), steps, (line, states, matrices, times), threads)
        table[states, matrices] = times
        return table

    def _widened(self, given: np.ndarray) -> np.ndarray:
        spare = _padded(self.size) - self.size
        return np.ascontiguousarray(np.pad(given, [(0, 0), (0, spare)]) if spare else given)

    def _run(self, given: np.ndarray, recalled: np.ndarray, steps: int, entries: Any, threads: int) -> None:
        size, columns, kind = given.shape[1], len(self.weights), InShorts if given.dtype == np.int16 else InFloats

        def work(first: int, last: int) -> None:
            own: Any = [np.zeros(4 * SEATS, each) for each in (np.int64, np.int64, np.int64, float, float)]
            heat = Heat(self.size, size, self.rank, steps, columns, len(given) // columns, *entries, *own)
            kinds = given.dtype, self.weights.dtype, self.weights.dtype, np.float32
            scratch = (aligned_zeros(SEATS * size, each) for each in kinds)
            parts: Any = self.weights, given, recalled, *scratch, *self.constants
            Call(kernel_for(kind, heat.finish > 0, size if size <= 2 * WIDTH else 0), kind(heat, *parts))(first, last)
            if heat.strays[0]:
                raise OptionError(f"States must lie in the box from -1 to 1, which for int16 is {ONE:,}.")

        in_parts(work, len(entries[-1]), threads, max(1, LEAST_WORK // (steps * size * (2 * self.rank or size))))


def _padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def _panels(matrices: np.ndarray) -> np.ndarray:
    """From (column, output, input) to (column, panel, input, output in the panel)."""
    _, outputs, inputs = matrices.shape
    whole = np.pad(matrices, [(0, 0), (0, _padded(outputs) - outputs), (0, _padded(inputs) - inputs)])
    return whole.reshape(len(whole), -1, WIDTH, whole.shape[2]).swapaxes(2, 3)
