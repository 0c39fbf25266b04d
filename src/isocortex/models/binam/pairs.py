"""The keys and values that a memory stores, and the non-spiking memory of them."""

import functools
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from isocortex.checks import whole
from isocortex.columns import Willshaw
from isocortex.errors import FileError, OptionError
from isocortex.files.frames import Frame
from isocortex.memory import require_memory
from isocortex.models.binam.generators import GENERATORS, as_rows

MOST_BITS, MOST_ONES, MOST_PAIRS = 100_000, 200, 100_000_000
BLOCK_WEIGHTS = 1 << 22


class Pairs:
    """Keys and values are rows of zeros and ones, dense or sparse. Without `values`, each key is stored with itself."""

    def __init__(
        self, keys: Any, values: Any = None, key_names: Sequence[str] = (), value_names: Sequence[str] = ()
    ) -> None:
        self.keys = bit_rows("keys", keys)
        self.values = self.keys if values is None else bit_rows("values", values)
        (self.count, self.inputs), (count, self.outputs) = self.keys.shape, self.values.shape
        if count != self.count:
            raise OptionError(f"There are {self.count:,} keys, but {count:,} values.")
        ones = np.diff(self.keys.indptr)
        if not ones.all():
            raise OptionError(f"Key {ones.argmin() + 1:,} has no ones, so nothing can be stored under it.")
        self.key_ones = whole("The number of ones in a key", int(ones.max()), 1, MOST_ONES)
        whole("The number of bits", max(self.inputs, self.outputs), 1, MOST_BITS)
        self.key_names, self.value_names = list(key_names), list(key_names if values is None else value_names)

    @classmethod
    def generate(
        cls,
        inputs: int = 112,
        outputs: int = 128,
        key_ones: int = 4,
        value_ones: int = 4,
        count: int | None = None,
        generator: str = "random",
        seed: int = 0,
    ) -> Self:
        """By default, as many as give the most information."""
        if generator not in GENERATORS:
            raise OptionError(f"There is no generator {generator!r}. There are {', '.join(GENERATORS)}.")
        sides = []
        for side, size, ones in (("key", inputs, key_ones), ("value", outputs, value_ones)):
            whole(f"The number of bits in a {side}", size, 2, MOST_BITS)
            sides.append((size, whole(f"The number of ones in a {side}", ones, 1, min(size // 2, MOST_ONES))))
        count = Willshaw(inputs, outputs).best_count(key_ones, value_ones) if count is None else count
        whole("The number of pairs", count, 1, MOST_PAIRS)
        require_memory(20 * count * (key_ones + value_ones) + 2 * inputs * outputs, f"Storing {count:,} pairs")
        rng = np.random.default_rng(seed)
        return cls(*(as_rows(GENERATORS[generator](count, size, ones, rng), size) for size, ones in sides))

    @classmethod
    def read(cls, keys: str | os.PathLike[str], values: str | os.PathLike[str] | None = None) -> Self:
        """From tables with a row for each pattern and a column for each bit."""
        frames = [Frame(path) for path in (keys, values) if path is not None]
        bits = [_bits_of(frame, range(len(frame.names))) for frame in frames]
        names = [frame.names if frame.has_header else [] for frame in frames]
        if not (used := bits[0].any(axis=1)).all():
            raise frames[0].table.error(frames[0].lines[used.argmin()], "this key has no ones")
        return cls(bits[0], None if values is None else bits[1], names[0], names[-1])

    def read_cues(self, path: str | os.PathLike[str]) -> np.ndarray:
        """A table like that of the keys. If both have a header, columns are matched by name."""
        frame = Frame(path)
        if self.key_names and frame.has_header:
            columns = frame.matching(self.key_names, "the keys")
            if others := sorted(set(range(len(frame.names))) - set(columns)):
                raise FileError(f"{frame.name} has columns that the keys lack: {frame.table.listed(others)}.")
            return _bits_of(frame, columns)
        if len(frame.names) != self.inputs:
            raise FileError(f"{frame.name} has {len(frame.names):,} columns, but the keys have {self.inputs:,}.")
        return _bits_of(frame, range(self.inputs))

    @functools.cached_property
    def coincidences(self) -> np.ndarray:
        """How many pairs link each input to each output, up to 255."""
        return _coincidences(self.keys, self.values)

    @functools.cached_property
    def partners(self) -> np.ndarray:
        """How many values hold both of two outputs, up to 255."""
        return _coincidences(self.values, self.values)

    @functools.cached_property
    def reference(self) -> Willshaw:
        return Willshaw.from_weights(self.coincidences)


def bit_rows(name: str, patterns: Any) -> sparse.csr_array:
    refusal = OptionError(f"The {name} must be one or more rows of zeros and ones.")
    try:
        rows = sparse.csr_array(patterns if sparse.issparse(patterns) else np.atleast_2d(patterns), copy=True)
    except (TypeError, ValueError):
        raise refusal from None
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if rows.ndim != 2 or not all(rows.shape) or (rows.data != 1).any():
        raise refusal
    return rows.astype(bool, copy=False)


def _bits_of(frame: Frame, columns: Sequence[int]) -> np.ndarray:
    bits = np.empty((len(frame), len(columns)), bool)
    for place, column in enumerate(columns):
        numbers = frame.numbers(column)
        if (wrong := (numbers != 0) & (numbers != 1)).any():
            row = int(wrong.argmax())
            found = "is empty" if np.isnan(numbers[row]) else f"holds {numbers[row]:g}"
            raise frame.table.error(frame.lines[row], f"column {frame.table.listed([column])} {found}, not 0 or 1")
        bits[:, place] = numbers
    return bits


def _coincidences(left: sparse.csr_array, right: sparse.csr_array) -> np.ndarray:
    rows, columns = left.shape[1], right.shape[1]
    require_memory(2 * rows * columns + 10 * (left.nnz + right.nnz), "This memory")
    counts, users = np.empty((rows, columns), np.uint8), left.T.tocsr()
    each = max(1, int(BLOCK_WEIGHTS / max(columns, left.nnz / rows * right.nnz / right.shape[0])))
    for first in range(0, rows, each):
        block = users[first : first + each]
        # The values of all the patterns that use a bit lie end to end. Read as one row, their repeats add up.
        held = right[block.indices]
        joined = np.ones(held.nnz, np.int32), held.indices, held.indptr[block.indptr]
        counts[first : first + each] = sparse.csr_array(joined, (block.shape[0], columns)).toarray().clip(max=255)
    return counts
