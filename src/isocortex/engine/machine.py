"""What a simulation needs of a device. Python sees the workspace as an array, whichever memory it is really in."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np

from isocortex.engine.alignment import aligned
from isocortex.engine.kernels.control import CONTROL_WORDS, SEED
from isocortex.engine.kernels.exchange import FIRST_STEP, ROW_OF_STEP, SHOWN_ROW, TABLE
from isocortex.engine.plan import Call, Op, Record, Routine, Variable
from isocortex.engine.programs.layout import WORD_BYTES
from isocortex.engine.programs.program import Program
from isocortex.engine.recording import Recording


class Machine(abc.ABC):
    """An array from `view` or `array` may be read and written until the next step. After that, ask again."""

    # The spikes that a log has room for, at least, before the run must pause for it.
    log_room: int

    def __init__(self, program: Program) -> None:
        self.program = program
        self.workspace = aligned(program.image, np.float64)
        self.words = self.workspace.view(np.int64)
        self.control = self.words[:CONTROL_WORDS]

    def view(self, variable: Variable) -> np.ndarray:
        return self.present(self.program.view(self.workspace, variable))

    def array(self, offset: int, shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
        return self.present(np.ndarray(shape, dtype, self.workspace, offset))

    def restart(self, seed: int) -> None:
        self.workspace[:] = self.program.image
        self.control[SEED] = seed

    def refresh_copies(self) -> None:
        """After variables have been written from outside."""
        for variable, offset in self.program.copies:
            self.array(offset, variable.size, np.float64)[...] = self.view(variable)

    def supply(self, op: Op, table: np.ndarray, rows: np.ndarray, first_step: int) -> None:
        """Give a feed or a scheduled source its next block."""
        shared = self.array(self.program.links[op].shared * WORD_BYTES, SHOWN_ROW + 1, np.int64)
        shared[TABLE], shared[ROW_OF_STEP] = self.lend((op, TABLE), table), self.lend((op, ROW_OF_STEP), rows)
        shared[FIRST_STEP], shared[SHOWN_ROW] = first_step, -1

    def ends_of(self, op: Call) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The arrays that Python code reads and writes."""
        inputs = zip(self.program.links[op].inputs, op.inputs, strict=True)
        return [self.workspace[at : at + view.size] for at, view in inputs], [self.view(v) for v in op.outputs]

    def call(self, op: Call, routine: Routine) -> None:
        self.install(op, routine.bind(*self.ends_of(op)))

    @abc.abstractmethod
    def present(self, part: np.ndarray) -> np.ndarray:
        """Bring this part of the workspace up to date, and give it."""

    @abc.abstractmethod
    def lend(self, key: Any, array: np.ndarray, used: int | None = None) -> int:
        """An address at which kernels find the array, or its first `used` items, until the key is used again."""

    @abc.abstractmethod
    def reload(self, constant: np.ndarray) -> None:
        """Take up a change to an array that the program holds."""

    @abc.abstractmethod
    def install(self, op: Call, function: Callable[[float], Any]) -> None: ...

    @abc.abstractmethod
    def record(self, op: Record, recording: Recording) -> None: ...

    @abc.abstractmethod
    def step(self) -> None: ...

    @abc.abstractmethod
    def advance(self, most: int) -> None:
        """Take at least one step and at most `most`, returning within a few hundredths of a second."""

    @abc.abstractmethod
    def time_shares(self) -> dict[str, float]:
        """The share of the working time that each kind of task takes, if that is known."""
