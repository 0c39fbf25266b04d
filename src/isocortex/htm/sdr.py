"""Sparse distributed representations: which few of many bits are on."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, Self, overload

import numpy as np

from isocortex.checks import number
from isocortex.errors import OptionError
from isocortex.htm.parameters import Shape, shape_of
from isocortex.ranges import spread


class SDR:
    """`active` is the sorted flat indices of the bits that are on. An SDR never changes."""

    __slots__ = ("_active", "_shape", "_size")

    def __init__(self, shape: int | Shape, active: Any = ()) -> None:
        self._shape, indices = shape_of("shape", shape), np.asarray(active)
        self._size = math.prod(self._shape)
        is_list = indices.ndim == 1 and (not indices.size or indices.dtype.kind in "iu")
        if not is_list or (indices.size and not 0 <= indices.min() <= indices.max() < self._size):
            raise OptionError(f"Active bits are a list of whole numbers from 0 to {self._size - 1:,}.")
        self._active = np.unique(indices).astype(np.int32)

    @classmethod
    def trusted(cls, shape: Shape, active: np.ndarray) -> Self:
        """From int32 indices that are known to be sorted, distinct and in range."""
        made = object.__new__(cls)
        made._shape, made._size, made._active = shape, math.prod(shape), active
        return made

    @classmethod
    def from_dense(cls, bits: Any) -> Self:
        array = _binary(bits)
        return cls(array.shape, np.flatnonzero(array))

    @classmethod
    def random(cls, shape: int | Shape, count: int, seed: Any = None) -> Self:
        return cls(shape, np.random.default_rng(seed).choice(math.prod(shape_of("shape", shape)), count, replace=False))

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def size(self) -> int:
        return self._size

    @property
    def active(self) -> np.ndarray:
        view = self._active.view()
        view.flags.writeable = False
        return view

    @property
    def sparsity(self) -> float:
        return len(self._active) / self._size

    def dense(self) -> np.ndarray:
        bits = np.zeros(self._size, bool)
        bits[self._active] = True
        return bits.reshape(self._shape)

    def overlap(self, other: "SDR") -> int:
        return len((self & other)._active)

    def with_noise(self, share: float, seed: Any = None) -> "SDR":
        """Move this share of the active bits to places that are off."""
        rng, moved = np.random.default_rng(seed), round(number("share", share, 0, 1) * len(self._active))
        added = rng.permutation(np.flatnonzero(~self.dense()))[:moved]
        return SDR(self._shape, np.concatenate([rng.permutation(self._active)[len(added) :], added]))

    def __and__(self, other: "SDR") -> "SDR":
        return SDR.trusted(self._shape, np.intersect1d(self._active, bits_of(other, self._size), assume_unique=True))

    def __or__(self, other: "SDR") -> "SDR":
        return SDR.trusted(self._shape, np.union1d(self._active, bits_of(other, self._size)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SDR) and self._shape == other._shape and np.array_equal(self._active, other._active)

    def __hash__(self) -> int:
        return hash((self._shape, self._active.tobytes()))

    def __repr__(self) -> str:
        return f"SDR({self._shape}, {self._active.tolist()})"


class SDRs:
    """Many of one shape. The active bits of number i are `active[starts[i] : starts[i + 1]]`."""

    def __init__(self, shape: Shape, starts: np.ndarray, active: np.ndarray) -> None:
        self.shape, self.size = shape, math.prod(shape)
        self.starts, bits = np.array(starts, np.int64, ndmin=1), np.ravel(active)
        ends = self.starts[:1].tolist() + self.starts[-1:].tolist()
        if ends != [0, len(bits)] or (np.diff(self.starts) < 0).any():
            raise OptionError("The starts of SDRs must rise from 0 to the number of active bits.")
        is_first = np.zeros(len(bits) + 1, bool)
        is_first[self.starts] = True
        in_range = not len(bits) or (bits.dtype.kind in "iu" and 0 <= bits.min() <= bits.max() < self.size)
        if not (in_range and ((bits[1:] > bits[:-1]) | is_first[1:-1]).all()):
            raise OptionError(f"Each SDR's active bits must be rising whole numbers from 0 to {self.size - 1:,}.")
        self.active = bits.astype(np.int32)
        self.starts.flags.writeable = self.active.flags.writeable = False

    @classmethod
    def of(cls, rows: Any, size: int | None = None) -> "SDRs":
        """From SDRs, or from zeros and ones with a row for each, dense or sparse. Each must have `size` bits."""
        if isinstance(rows, list | tuple) and size and not rows:
            made = cls((size,), np.zeros(1), np.zeros(0))
        elif isinstance(rows, SDRs):
            made = rows
        elif isinstance(rows, list | tuple) and rows and isinstance(rows[0], SDR):
            lists = [bits_of(row, rows[0].size) for row in rows]
            made = cls.counted(rows[0].shape, np.array(list(map(len, lists))), np.concatenate(lists))
        elif hasattr(rows, "tocsr"):
            table = rows.tocsr(copy=True)
            table.sum_duplicates()
            table.eliminate_zeros()
            _binary(table.data)
            made = cls(table.shape[1:], table.indptr, table.indices)
        elif (array := _binary(rows)).ndim < 2:
            raise OptionError("Many patterns need a row of zeros and ones for each.")
        else:
            flat = array.reshape(len(array), math.prod(array.shape[1:]))
            made = cls.counted(array.shape[1:], flat.sum(axis=1), np.flatnonzero(flat) % max(flat.shape[1], 1))
        _require_size(made.size, made.size if size is None else size)
        return made

    @classmethod
    def counted(cls, shape: Shape, counts: np.ndarray, active: np.ndarray) -> "SDRs":
        return cls(shape, np.append(0, np.cumsum(counts)), active)

    @classmethod
    def chained(cls, shape: Shape, parts: Iterable["SDRs"]) -> "SDRs":
        """The rows of one part after those of another."""
        parts = [cls(shape, np.zeros(1), np.zeros(0)), *parts]
        return cls.counted(
            shape, np.hstack([part.counts for part in parts]), np.hstack([part.active for part in parts])
        )

    @classmethod
    def beside(cls, shape: Shape, parts: list["SDRs"], offsets: Iterable[int]) -> "SDRs":
        """Each row has the bits of that row of every part, moved along by offsets that keep them in order."""
        counts = np.array([part.counts for part in parts])
        starts = np.append(0, np.cumsum(counts.sum(axis=0)))
        active, firsts = np.empty(starts[-1], np.int32), starts[:-1] + np.cumsum(counts, axis=0) - counts
        for part, first, offset in zip(parts, firsts, offsets, strict=False):
            active[spread(first, part.counts, np.int64)] = part.active + offset
        return cls(shape, starts, active)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    def dense(self) -> np.ndarray:
        bits = np.zeros((len(self), self.size), bool)
        bits[np.repeat(np.arange(len(self)), self.counts), self.active] = True
        return bits.reshape(len(self), *self.shape)

    def tocsr(self) -> Any:
        from scipy import sparse

        parts = np.ones(len(self.active), np.float32), self.active.copy(), self.starts.copy()
        return sparse.csr_array(parts, (len(self), self.size))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[SDR]:
        return (self[row] for row in range(len(self)))

    @overload
    def __getitem__(self, which: int) -> SDR: ...
    @overload
    def __getitem__(self, which: slice | np.ndarray) -> "SDRs": ...
    def __getitem__(self, which: Any) -> "SDR | SDRs":
        rows = range(len(self))[which] if isinstance(which, int | np.integer | slice) else np.arange(len(self))[which]
        if isinstance(rows, int):
            return SDR.trusted(self.shape, self.active[self.starts[rows] : self.starts[rows + 1]])
        if isinstance(rows, range) and rows and rows.step == 1:
            starts = self.starts[rows.start : rows.stop + 1]
            return SDRs(self.shape, starts - starts[0], self.active[starts[0] : starts[-1]])
        picked = np.asarray(rows, np.int64)
        firsts, counts = self.starts[picked], self.starts[picked + 1] - self.starts[picked]
        return SDRs.counted(self.shape, counts, self.active[spread(firsts, counts, np.int64)])


def bits_of(pattern: Any, size: int) -> np.ndarray:
    """The active bits of an SDR, or of an array of zeros and ones, which must have this size."""
    sdr = pattern if isinstance(pattern, SDR) else SDR.from_dense(np.ravel(pattern))
    if sdr._size != size:
        _require_size(sdr._size, size)
    return sdr._active


def _require_size(found: int, size: int) -> None:
    if found != size:
        raise OptionError(
            f"A pattern has {found:,} bits, where {size:,} are needed. For indices, use SDR(size, indices)."
        )


def _binary(values: Any) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype != bool and not (array.dtype.kind in "iuf" and ((array == 0) | (array == 1)).all()):
        raise OptionError("A pattern is an SDR, or an array of zeros and ones. Encode other values first.")
    return array.astype(bool, copy=False)
