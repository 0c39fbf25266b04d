"""The operations of a network that communicates by spikes. Times are in steps.

A spike belongs to the end of the step that emits it. With a delay of d it is input to the step d later.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from isocortex.engine.kernels.cells import ROW_LENGTH, VARIES
from isocortex.engine.kernels.membranes import MEMBRANES
from isocortex.engine.native.lanes import WIDTH
from isocortex.engine.plan import Op, Source, Variable, View
from isocortex.ranks import world

FOREVER = 2**62
GROUP = 128
# Up to here rows always have a place for each cell, so that making cells differ needs no new layout.
MOST_IN_WIDE_ROWS = 8192


def padded(size: int) -> int:
    """Rows of cells are stored, and split among threads, in whole groups."""
    return size + -size % (WIDTH if size < GROUP else GROUP)


class CellModel(NamedTuple):
    """Names from `kernels.membranes` and `kernels.receptors`."""

    membrane: str
    parts: tuple[str, ...] = ()


class OwnCell(NamedTuple):
    """A compiled `int step(double *cell, double time)`. A cell is its inputs, its current, then its state."""

    function: Any
    input_count: int


@dataclass(eq=False, slots=True)
class Spiking(Op):
    late = True

    @property
    def writes(self) -> tuple[Variable, ...]:
        return ()


@dataclass(eq=False, slots=True)
class Emitter(Spiking):
    """`title` names it for users. `recorded` is None, or says whose spikes are kept."""

    size: int
    name: str
    title: str
    recorded: np.ndarray | None
    # Where each rank's cells begin, and the last one's end, at whole groups. Without them one rank has all.
    cuts: tuple[int, ...] = field(default=(), kw_only=True)

    @property
    def owned(self) -> range:
        return range(*self.cuts[world().rank :][:2]) if self.cuts else range(self.size)

    @property
    def most_spikes(self) -> int:
        """Of one cell in one step. A scheduled source says so with each block."""
        return 0


@dataclass(eq=False, slots=True)
class Cells(Emitter):
    """`coefficients` comes from `pack_rows`. The state is in the order of the model: its parts, then its membrane."""

    model: CellModel | OwnCell
    state: tuple[Variable, ...]
    coefficients: Variable
    current: View | None = None

    @property
    def reads(self) -> tuple[View, ...]:
        return () if self.current is None else (self.current,)

    @property
    def keeps(self) -> tuple[Variable, ...]:
        return self.state

    @property
    def most_spikes(self) -> int:
        return MEMBRANES[self.model.membrane].most_spikes if isinstance(self.model, CellModel) else 1


@dataclass(eq=False, slots=True)
class Poisson(Emitter):
    """Row k of `tails` is the chance of over k spikes in a step, and `window` the first and last step: `pack_rows`."""

    tails: Variable
    window: Variable

    @property
    def most_spikes(self) -> int:
        return len(unpack_rows(self.tails.initial))


class SpikeSource(Source, Protocol):
    """A block is the cells that spike, in order of step, and how many of them there are up to each step."""

    def overdue(self, step: int) -> np.ndarray:
        """Cells with a spike that was given for the step just ended."""


@dataclass(eq=False, slots=True)
class Scheduled(Emitter):
    start: Callable[[int], SpikeSource]


@dataclass(eq=False, slots=True)
class Pathway(Spiking):
    """Synapses that carry the spikes emitted from step `since` to step `until`, to this rank's cells."""

    source: Emitter
    target: Cells
    receptor: int
    since: int
    until: int


@dataclass(eq=False, slots=True)
class Synapses(Pathway):
    """Rows by source cell, from `first_source` on, sorted by target.

    An entry is target + padded(target.size) * (delay - shortest). There is one weight, or one for each entry.
    Every rank has the operation, with the same `shortest` and `longest`.
    """

    first_source: int
    starts: np.ndarray
    entries: np.ndarray
    weights: np.ndarray
    shortest: int
    longest: int


@dataclass(eq=False, slots=True)
class SharedKernel(Pathway):
    """A convolution over cells laid out by row, column and channel. `kernel` is height, width, in and out channels."""

    kernel: np.ndarray
    source_width: int
    target_shape: tuple[int, int]
    strides: tuple[int, int]
    padding: tuple[int, int]
    delay: int


@dataclass(eq=False, slots=True)
class Plastic(Pathway):
    """Synapses with state, under a rule from `kernels.plasticity`.

    Each handles a presynaptic spike `delay` steps after it, as the input arrives, and a postsynaptic one `echo` steps
    after it. The rule is told the times at which they reached the synapse: `pre_age` and `post_age` steps earlier.
    """

    title: str
    rule: str
    sources: np.ndarray
    targets: np.ndarray
    delay: np.ndarray
    pre_age: np.ndarray
    echo: np.ndarray | None
    post_age: np.ndarray | None
    state: Variable  # synapse by synapse
    parameters: np.ndarray  # one row, or one for each synapse
    # Summed weights for the rule to read and keep up: one for each source cell if `by_source`, or else target cell.
    totals: Variable | None = None
    by_source: bool = False
    # For a paired rule, those of the presynaptic side and then the postsynaptic: see `keep_traces`.
    traces: tuple["Traces", ...] = ()

    @property
    def keeps(self) -> tuple[Variable, ...]:
        return (self.state, *([self.totals] if self.totals else []), *(side.values for side in self.traces))

    def duplicates(self) -> np.ndarray:
        """For each synapse, how many before it join the same two cells."""
        numbers = np.arange(len(self.sources))
        new = (np.diff(self.sources, prepend=-1) != 0) | (np.diff(self.targets, prepend=-1) != 0)
        return numbers - np.maximum.accumulate(numbers * new)

    def side(self, presynaptic: bool) -> "Side":
        cells, lags, ages = (
            (self.sources, self.delay, self.pre_age) if presynaptic else (self.targets, self.echo, self.post_age)
        )
        assert lags is not None and ages is not None
        timings, groups = np.unique(lags.astype(np.int64) << 32 | ages, return_inverse=True)
        first, count = int(cells.min()), int(cells.max() - cells.min()) + 1
        return Side(
            np.column_stack([timings >> 32, timings & 0xFFFFFFFF]), first, count, groups * count + (cells - first)
        )

    def keep_traces(self, earlier: tuple["Traces", ...]) -> None:
        """Make one trace for each cell, timing and rate of decay. `earlier` ones go on if they fit."""
        for index, name in enumerate(("presynaptic", "postsynaptic")):
            rates, kinds = np.unique(self.parameters[:, index], return_inverse=True)
            keys, numbers = np.unique(self.side(index == 0).rows * len(rates) + kinds, return_inverse=True)
            values = Variable(2 * len(keys), np.zeros(2 * len(keys)), name=f"{self.state.name} {name} traces")
            if earlier and np.array_equal(earlier[index].numbers, numbers):
                values = earlier[index].values
            self.traces += (Traces(values, numbers.astype(np.int32), keys // len(rates), rates[keys % len(rates)]),)


class Side(NamedTuple):
    """One side of plastic synapses, by row: a row is a timing (lag and age) and a cell."""

    timings: np.ndarray
    first_cell: int
    cell_count: int
    rows: np.ndarray  # for each synapse


class Traces(NamedTuple):
    values: Variable
    numbers: np.ndarray  # for each synapse
    rows: np.ndarray  # for each trace
    rates: np.ndarray


@dataclass(eq=False, slots=True)
class Sample(Op):
    """Some cells' state as it stood before this step, at each step for which `(step + phase) % period` is 0."""

    state: Variable
    cells: np.ndarray
    output: Variable
    period: int = 1
    phase: int = 0
    # If given, each rank has the samples between two cuts, and gives them to the others.
    cuts: tuple[int, ...] = ()


def pack_rows(rows: list[Any], size: int, wide: bool = False) -> np.ndarray:
    """Values for each cell, row by row, after a head of WIDTH: whether any cells differ, and the length of a row.

    Unless `wide`, many cells that are all alike share rows of WIDTH.
    """
    varies = any(np.ndim(row) and (row != row[0]).any() for row in rows)
    length = padded(size) if wide or varies or size <= MOST_IN_WIDE_ROWS else WIDTH
    packed = np.zeros(WIDTH + len(rows) * length)
    packed[VARIES], packed[ROW_LENGTH] = varies, length
    for line, row in zip(unpack_rows(packed)[:, :size], rows, strict=True):
        line[...] = row[:length] if np.ndim(row) else row
    return packed


def unpack_rows(packed: Any) -> np.ndarray:
    return packed[WIDTH:].reshape(-1, int(packed[ROW_LENGTH]))
