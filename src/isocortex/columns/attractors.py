"""Anderson's brain-state-in-a-box: x <- clip(feedback * W x + decay * x + persistence * x0, -1, 1)."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from isocortex.checks import number, whole
from isocortex.columns.boxes import Boxes
from isocortex.columns.kernels.attractors import ONE
from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import FileError, OptionError
from isocortex.files.archive import read_archive, write_archive
from isocortex.memory import require_memory
from isocortex.settings import thread_count

KIND, VERSION = "set of attractors", 1
MOST_ELEMENTS = 16_384
# Finding a matrix's rank takes about as long as this many steps for each of its rows.
STEPS_PER_FACTORING = 100


class Recall(NamedTuple):
    """`steps` is when each state first reached a corner, or infinite if it never did."""

    states: np.ndarray
    steps: np.ndarray


class Attractors:
    """One weight matrix that all states share, or one for each of `columns`.

    `size` is a number of elements, or the sizes of named fields, such as {"tag": 3, "pixels": 16}.
    """

    def __init__(
        self,
        size: int | Mapping[str, int],
        columns: int | None = None,
        feedback: float = 1.0,
        decay: float = 1.0,
        persistence: float = 0.0,
        threads: int | None = None,
    ) -> None:
        sizes = size if isinstance(size, Mapping) else {"state": size}
        self.fields = {name: whole(f"The size of {name}", each, 1, MOST_ELEMENTS) for name, each in sizes.items()}
        self.size = whole("size", sum(self.fields.values()), 1, MOST_ELEMENTS)
        self.columns = None if columns is None else whole("columns", columns, 1)
        gains = {"feedback": feedback, "decay": decay, "persistence": persistence}
        self._gains = {name: number(name, gain, -1000, 1000) for name, gain in gains.items()}
        self._threads = thread_count(threads)
        self._left = self._right = np.zeros((self.columns or 1, self.size, 0), np.float32)
        self._weights: np.ndarray | None = None
        self._boxes: dict[str, Boxes] = {}

    @classmethod
    def from_bases(cls, bases: np.ndarray, **options: Any) -> Self:
        """Columns whose weights are B Bᵀ, for `bases` of shape (columns, size, rank).

        With an orthonormal B, these are the weights that training on patterns which span it tends to.
        """
        attractors = cls(bases.shape[1], len(bases), **options)
        attractors._left = attractors._right = _finite("bases", bases)
        return attractors

    @property
    def weights(self) -> np.ndarray:
        """(size, size), or (columns, size, size). Assign a new array to change them."""
        if self._weights is None:
            require_memory(4 * len(self._left) * self.size**2, "Holding the weights")
            self._weights = self._left @ self._right.swapaxes(1, 2)
        self._weights.flags.writeable = False
        return self._weights if self.columns else self._weights[0]

    @weights.setter
    def weights(self, weights: np.ndarray) -> None:
        shape = (*[self.columns] * bool(self.columns), self.size, self.size)
        if np.shape(weights) != shape:
            raise OptionError(f"The weights must have the shape {shape}, not {np.shape(weights)}.")
        self._weights, self._boxes = _finite("weights", weights).reshape(-1, self.size, self.size), {}
        self._left = self._right = self._left[..., :0]

    def compose(self, **fields: Any) -> np.ndarray:
        """States from their fields, which broadcast. A field that is left out is zero: no expectation."""
        parts = {name: np.asarray(values, np.float32) for name, values in fields.items()}
        states = np.zeros((*np.broadcast_shapes(*(part.shape[:-1] for part in parts.values())), self.size), np.float32)
        for name, part in parts.items():
            self.field(states, name)[...] = part
        return states

    def field(self, states: np.ndarray, name: str) -> np.ndarray:
        if name not in self.fields:
            raise OptionError(f"There is no field {name!r}. The fields are {', '.join(self.fields)}.")
        start = sum(list(self.fields.values())[: list(self.fields).index(name)])
        return states[..., start : start + self.fields[name]]

    def train(self, patterns: Any, cycles: int = 100, rate: float | None = None) -> Self:
        """Go `cycles` times through the patterns with the delta rule, W += rate * (x - W x) xᵀ.

        `patterns` are (count, size), or (columns, count, size). The usual rate is one over the size.
        """
        patterns, cycles = _finite("patterns", np.atleast_2d(patterns)).astype(float), whole("cycles", cycles, 1)
        if patterns.shape[-1] != self.size or patterns.shape[:-2] not in ((), (self.columns,)):
            raise OptionError(f"Patterns of shape {patterns.shape} do not fit weights of shape {self.weights.shape}.")
        rate = 1 / self.size if rate is None else number("rate", rate, 0, above=True)
        if rate * np.square(patterns).sum(axis=-1).max(initial=0) >= 2:
            raise OptionError("Training would diverge: the rate times a pattern's sum of squares must be below 2.")
        require_memory(40 * len(self._left) * self.size**2, "Training")
        # A cycle multiplies I - W by a fixed matrix, so many cycles cost little more than one.
        identity = np.eye(self.size)
        cycle = np.broadcast_to(identity, (*patterns.shape[:-2], self.size, self.size)).copy()
        for pattern in np.moveaxis(patterns, -2, 0):
            cycle -= rate * (cycle @ pattern[..., None]) * pattern[..., None, :]
        self.weights = identity - (identity - self.weights) @ np.linalg.matrix_power(cycle, cycles)
        return self

    def recall(self, states: Any, steps: int = 10, fixed_point: bool = False) -> Recall:
        """Step states of shape (..., size), or (..., columns, size). One that has stopped moving is left at once.

        With `fixed_point`, or for int16 states, the arithmetic is in 16 bits and 16,384 stands for 1.
        """
        given, shape = self._states(states, fixed_point)
        if self.columns and shape[-1:] != (self.columns,):
            raise OptionError(f"States must have the shape (..., {self.columns}, {self.size}), not {np.shape(states)}.")
        recalled, times = self._boxes_for(given, len(given), steps).recall(given, steps, self._threads)
        if fixed_point and np.asarray(states).dtype != np.int16:
            recalled = recalled / np.float32(ONE)
        return Recall(recalled.reshape(*shape, self.size), times.reshape(shape))

    def race(
        self, states: Any, steps: int = 50, finish: float = 1.0, entrants: Any = None, fixed_point: bool = False
    ) -> np.ndarray:
        """Give each state to every column, and time how long its mean square takes to reach `finish`.

        The times, of shape (..., columns), are in steps and fractions of a step; they are infinite for a column that
        does not finish, or that is not among the `entrants`, a mask of that shape. A finish of 1 is a corner.
        """
        given, shape = self._states(states, fixed_point)
        shape, finish = (*shape, self.columns or 1), number("finish", finish, 0, 1, above=True)
        mask = np.broadcast_to(True if entrants is None else entrants, shape).reshape(-1, shape[-1])
        return self._boxes_for(given, mask.size, steps).race(given, mask, steps, finish, self._threads).reshape(shape)

    def save(self, path: str | os.PathLike[str]) -> None:
        header = {"size": self.fields, "columns": self.columns, **self._gains}
        write_archive(path, KIND, VERSION, {"options": header}, {"weights": self.weights})

    @classmethod
    def open(cls, path: str | os.PathLike[str], threads: int | None = None) -> Self:
        header, arrays = read_archive(path, KIND, VERSION)
        try:
            attractors = cls(**header["options"], threads=threads)
            attractors.weights = arrays["weights"]
        except (KeyError, TypeError) as error:
            raise FileError(f"{path} is damaged: {error}.") from error
        return attractors

    def _states(self, states: Any, fixed_point: bool) -> tuple[np.ndarray, tuple[int, ...]]:
        states = np.asarray(states)
        if states.shape[-1:] != (self.size,):
            raise OptionError(f"States must have {self.size} elements, but their shape is {states.shape}.")
        rows = states.reshape(-1, self.size)
        if rows.dtype != np.int16 and fixed_point:
            # What lies outside the box must stay outside it, to be refused.
            rows = np.rint(np.fmax(np.fmin(rows, 1.5), -1.5) * np.float32(ONE)).astype(np.int16)
        return rows if rows.dtype == np.int16 else rows.astype(np.float32, copy=False), states.shape[:-1]

    def _boxes_for(self, given: np.ndarray, entries: int, steps: int) -> Boxes:
        is_long = entries * whole("steps", steps, 1) > STEPS_PER_FACTORING * self.size * (self.columns or 1)
        form = "fixed" if given.dtype == np.int16 else "factored" if self._left.size or is_long else "dense"
        if form not in self._boxes:
            self._boxes[form] = self._laid_out(form)
        return self._boxes[form]

    def _laid_out(self, form: str) -> Boxes:
        feedback, decay, persistence = self._gains.values()
        if form == "factored":
            left, right = self._left, self._right.swapaxes(1, 2)
            if not left.size:
                # Trained weights have the rank of their patterns, which is far below their size.
                left, values, right = np.linalg.svd(self.weights.reshape(-1, self.size, self.size).astype(float))
                rank = max(1, (values > 1e-6 * values[:, :1]).sum(axis=1).max())
                left, right = left[..., :rank] * values[:, None, :rank], right[:, :rank]
            if -(-left.shape[2] // WIDTH) * WIDTH + left.shape[2] < self.size:
                return Boxes.factored(feedback * left, right, decay, persistence)
        matrices = feedback * self.weights.reshape(-1, self.size, self.size) + decay * np.eye(self.size, dtype="f")
        return (Boxes.fixed if form == "fixed" else Boxes.dense)(matrices, persistence)


def _finite(name: str, values: Any) -> np.ndarray:
    array = np.array(values, np.float32)
    if not np.isfinite(array).all():
        raise OptionError(f"The {name} must be finite.")
    return array
