"""A plan: variables, and coarse operations that declare what they read and write.

Each step has three phases. First every operation runs, each after those that write what it reads. Then the
*late* operations write their variables, all at once, from the values of the first phase; reading such a variable
therefore gives the last step's value, which is what breaks a loop. Last, recordings are taken.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

type Saved = Mapping[str, Any]


@dataclass(eq=False, slots=True)
class Variable:
    """A vector. One operation may write it; or, if `summed`, each step makes it `initial` plus its terms."""

    size: int
    initial: np.ndarray | None = None
    summed: bool = False
    # A variable has a name if its value must survive from one step to the next. Checkpoints go by it.
    name: str = ""

    @property
    def all(self) -> "View":
        return View(self, range(self.size))


class View(NamedTuple):
    variable: Variable
    picks: range | np.ndarray

    @property
    def size(self) -> int:
        return len(self.picks)

    @property
    def is_contiguous(self) -> bool:
        return type(self.picks) is range and self.picks.step == 1

    @property
    def is_whole(self) -> bool:
        return type(self.picks) is range and self.picks == range(self.variable.size)

    def indices(self) -> np.ndarray:
        picks = self.picks
        return np.arange(picks.start, picks.stop, picks.step) if isinstance(picks, range) else picks

    def part(self, which: slice | Sequence[int] | np.ndarray) -> "View":
        return View(self.variable, self.picks[which] if isinstance(which, slice) else self.indices()[which])


class Op:
    __slots__ = ()
    late = False

    @property
    def reads(self) -> tuple[View, ...]:
        return ()

    @property
    def writes(self) -> tuple[Variable, ...]:
        return (self.output,)  # type: ignore[attr-defined]

    @property
    def keeps(self) -> tuple[Variable, ...]:
        """State that terms cannot read."""
        return ()


@dataclass(eq=False, slots=True)
class Term:
    """target += weights @ source. The weights are a number, a diagonal, or a dense or sparse matrix."""

    target: View
    source: View
    weights: Any = 1.0


@dataclass(eq=False, slots=True)
class Filter(Op):
    """output = keep * output + gain * source. With the defaults, a delay of one step."""

    output: Variable
    source: View
    keep: float = 0.0
    gain: float = 1.0
    late = True

    @property
    def reads(self) -> tuple[View, ...]:
        return (self.source,)


@dataclass(eq=False, slots=True)
class Neurons(Op):
    """One step of a model from `kernels.neurons`. `stream` tells its random numbers from those of others."""

    model: str
    parameters: tuple[float, ...]
    current: View
    output: Variable
    state: tuple[Variable, ...]
    stream: int = 0

    @property
    def reads(self) -> tuple[View, ...]:
        return (self.current,)

    @property
    def writes(self) -> tuple[Variable, ...]:
        return (self.output, *self.state)


@dataclass(eq=False, slots=True)
class Windowed(Op):
    """Shared weights applied at many places: a convolution or, with one place, a dense matrix.

    `spans[place, window]` holds a first input, an end of inputs, and the row of `weights` for that first input.
    The output holds, place by place, one value for each column of the weights.
    """

    source: View
    output: Variable
    weights: np.ndarray
    spans: np.ndarray

    @property
    def reads(self) -> tuple[View, ...]:
        return (self.source,)


@dataclass(eq=False, slots=True)
class Product(Op):
    """output = left * right, or left / right, element by element."""

    left: View
    right: View
    output: Variable
    divide: bool = False

    @property
    def reads(self) -> tuple[View, ...]:
        return self.left, self.right


@dataclass(eq=False, slots=True)
class MatrixVector(Op):
    """output = matrix @ vector, for a matrix that changes. It is stored row by row."""

    matrix: View
    vector: View
    output: Variable

    @property
    def reads(self) -> tuple[View, ...]:
        return self.matrix, self.vector


@dataclass(eq=False, slots=True)
class Outer(Op):
    """output[i, j] = keep[i] * source[i, j] + left[i] * right[j]. Without a source, the output is its own."""

    output: Variable
    keep: View
    left: View
    right: View
    source: View | None = None
    late: bool = False

    @property
    def reads(self) -> tuple[View, ...]:
        return (self.keep, self.left, self.right) + (() if self.source is None else (self.source,))


@dataclass(eq=False, slots=True)
class Noise(Op):
    """offset + scale * a standard normal or uniform number, keyed by seed, stream, step and index.

    Each number is held for `hold` steps.
    """

    output: Variable
    gaussian: bool
    offset: float
    scale: float
    stream: int
    hold: int = 1


class Resumable(Protocol):
    def get_state(self) -> Saved:
        """Arrays and numbers for whatever is not kept in variables."""

    def set_state(self, state: Saved) -> None: ...


class Source(Resumable, Protocol):
    def block(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """A table of values, and which row to show at this step and each of some that follow."""


class Routine(Resumable, Protocol):
    def bind(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> Callable[[float], Any]:
        """A function of time that fills these outputs from these inputs."""

    def not_finite(self) -> Exception:
        """The error for a NaN or infinity in the first output."""


@dataclass(eq=False, slots=True)
class Feed(Op):
    """Values that depend on time alone, so that Python can supply many steps at once. `start` takes the seed."""

    output: Variable
    start: Callable[[int], Source]
    name: str


@dataclass(eq=False, slots=True)
class Call(Op):
    """Python code that runs every step. `start` takes the seed.

    A NaN or infinity in the first output is an error if anything reads it, or in any case if `strict`.
    """

    inputs: tuple[View, ...]
    outputs: tuple[Variable, ...]
    start: Callable[[int], Routine]
    name: str
    strict: bool = False

    @property
    def reads(self) -> tuple[View, ...]:
        return self.inputs

    @property
    def writes(self) -> tuple[Variable, ...]:
        return self.outputs


@dataclass(eq=False, slots=True)
class Record(Op):
    """Keep a sample at each step for which `(step + phase) % period < 1`. A late variable's view must be contiguous."""

    source: View
    shape: tuple[int, ...]
    period: float = 1.0
    phase: int = 0
    late = True

    @property
    def reads(self) -> tuple[View, ...]:
        return (self.source,)

    @property
    def writes(self) -> tuple[Variable, ...]:
        return ()


@dataclass(eq=False)
class Plan:
    dt: float
    terms: list[Term] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    # Variables that Python will look at between steps, which passes may not remove.
    watched: list[Variable] = field(default_factory=list)

    def copy(self) -> "Plan":
        return Plan(self.dt, list(self.terms), list(self.ops), list(self.watched))

    def sum(self, size: int, *terms: tuple[View, Any], initial: np.ndarray | None = None) -> View:
        """A new summed variable, from pairs of source and weights."""
        total = Variable(size, initial, summed=True).all
        self.terms.extend(Term(total, source, weights) for source, weights in terms)
        return total

    def output(self, op: Op) -> View:
        """Add an operation, and give what it writes."""
        self.ops.append(op)
        return op.writes[0].all

    def state(self) -> Iterator[Variable]:
        return (variable for op in self.ops for variable in (*op.writes, *op.keeps) if variable.name)
