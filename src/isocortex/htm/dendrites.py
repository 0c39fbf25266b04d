"""The spatial pooler's synapses: which inputs each column can reach, and the tables that its kernel keeps them in."""

import math
from typing import Any

import numpy as np

from isocortex.engine.alignment import aligned_zeros
from isocortex.engine.native.lanes import WIDTH
from isocortex.htm.kernels.pooling import BATCH, Dendrites
from isocortex.htm.kernels.synapses import FULL
from isocortex.htm.parameters import Shape
from isocortex.memory import require_memory


def as_grid(shape: Shape) -> tuple[int, int, int]:
    """Rows, width and channels."""
    return (1, shape[0], 1) if len(shape) == 1 else (shape[0], shape[1], math.prod(shape[2:]))


def random_synapses(
    inputs: Shape, columns: Shape, radius: int | None, share: float, connected: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each column's inputs and their permanences, of which half are connected."""
    numbers, (rows, width, _) = np.arange(math.prod(inputs), dtype=np.int32).reshape(as_grid(inputs)), as_grid(columns)
    reach = numbers.size if radius is None else radius
    band = numbers[: 2 * reach + 1].size
    require_memory(9 * band * rows * width, "This spatial pooler", "Give it a radius, or fewer columns.")
    sources, permanences = [], []
    for row, place in np.ndindex(rows, width):
        down, across = int((row + 0.5) * len(numbers) / rows), int((place + 0.5) * numbers.shape[1] / width)
        field = numbers[max(down - reach, 0) : down + reach + 1, max(across - reach, 0) : across + reach + 1].ravel()
        count = max(1, round(share * len(field)))
        sources.append(np.sort(field[rng.choice(len(field), count, replace=False, shuffle=False)]))
        permanences.append(np.interp(rng.random(count), (0, 0.5, 1), (0, connected, FULL)).astype(np.int16))
    return sources, permanences


def _spans(firsts: np.ndarray, lasts: np.ndarray, unit: int) -> tuple[np.ndarray, int]:
    """Spans in whole units, and the size of their table."""
    firsts = firsts // unit * unit
    ends = np.maximum((lasts // unit + 1) * unit, firsts)
    starts = np.cumsum(ends - firsts)
    return np.column_stack([firsts, ends, starts - ends]).astype(np.int64), int(starts[-1])


def tabulated(sources: list[np.ndarray], permanences: list[np.ndarray], input_count: int, connected: int) -> Dendrites:
    firsts, lasts = np.full(input_count, len(sources)), np.full(input_count, -1)
    for column, inputs in enumerate(sources):
        firsts[inputs], lasts[inputs] = np.minimum(firsts[inputs], column), column
    by_input, link_count = _spans(firsts, lasts, BATCH)
    by_column, count = _spans(*np.array([(inputs[0], inputs[-1]) for inputs in sources]).T, WIDTH)  # type: ignore[call-arg]
    table, links = aligned_zeros(count, np.int16), aligned_zeros(link_count, np.uint8)
    table -= 1
    for column, (inputs, values) in enumerate(zip(sources, permanences, strict=True)):
        table[by_column[column, 2] + inputs] = values
        links[by_input[inputs, 2] + column] = values >= connected
    arrays: list[Any] = [by_column, table, by_input, links, links.view(np.uint32)]
    return Dendrites(connected, *arrays)


def synapses_of(dendrites: Dendrites, column: int) -> tuple[np.ndarray, np.ndarray]:
    first, end, origin = dendrites.column_spans[column]
    row = dendrites.permanences[origin + first : origin + end]
    return (first + np.flatnonzero(row >= 0)).astype(np.int32), row[row >= 0]
