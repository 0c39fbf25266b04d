"""Reduce a probe's samples to what a plot can show. Neighbours are pooled, never skipped, so extremes survive."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

VALUES, SPIKES, WEIGHTS = "values", "spikes", "weights"
# Fewer than the pixels of a plot, so that drawing drops no cell.
MOST_ACROSS, MOST_DOWN = 700, 160
MOST_LINES = 10
VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Traces:
    """The least and greatest value in each stretch of time, with one column for each line."""

    times: np.ndarray
    low: np.ndarray
    high: np.ndarray
    names: list[str]


@dataclass(frozen=True)
class Grid:
    """An image of an array of this `shape`, in which each cell stands for a `block` of it."""

    cells: np.ndarray
    shape: tuple[int, int]
    block: tuple[int, int]


@dataclass(frozen=True)
class Picture:
    """`grid` is the last matrix for weights, and otherwise dimensions by time. `bounds` spans all dimensions."""

    kind: str
    start: float
    interval: float
    stride: int
    lines: Traces | None = None
    bounds: Traces | None = None
    grid: Grid | None = None


def picture_of(samples: np.ndarray, kind: str, start: float, interval: float) -> Picture | None:
    """Samples are taken at `start` and each `interval` after. Reads a part at a time, so they may be on disk."""
    if not samples.size:
        return None
    flat = samples.reshape(len(samples), -1)
    count, width = flat.shape
    stride, group = math.ceil(count / MOST_ACROSS), math.ceil(width / MOST_DOWN)
    if kind == SPIKES:
        grid = Grid(_spike_shares(flat, stride, group).T, (width, count), (group, stride))
        return Picture(kind, start, interval, stride, grid=grid)

    firsts = np.arange(0, count, stride)
    times = start + interval * (firsts + np.minimum(firsts + stride - 1, count - 1)) / 2

    def lines_of(columns: list[int]) -> Traces:
        low, high = zip(*(_extremes(flat[:, column, None], stride, 1) for column in columns), strict=True)
        names = [", ".join(map(str, np.unravel_index(column, samples.shape[1:] or 1))) for column in columns]
        return Traces(times, np.hstack(low), np.hstack(high), names)

    if width <= MOST_LINES:
        return Picture(VALUES, start, interval, stride, lines=lines_of(list(range(width))))
    low, high = _extremes(flat, stride, group)
    bounds = Traces(times, low.min(axis=1, keepdims=True), high.max(axis=1, keepdims=True), ["all"])
    if kind == WEIGHTS and samples.ndim > 2:
        last = samples[-1].reshape(-1, samples.shape[-1])
        block = math.ceil(len(last) / MOST_DOWN), math.ceil(last.shape[1] / MOST_DOWN)
        grid = Grid(_most_striking(*_extremes(last, *block), around=0.0), last.shape, block)
        return Picture(kind, start, interval, stride, lines_of(_most_changed(flat)), bounds, grid)
    finite = (low / 2 + high / 2)[np.isfinite(low) & np.isfinite(high)]
    cells = _most_striking(low, high, around=np.quantile(finite, 0.5, method="lower") if finite.size else 0.0)
    return Picture(VALUES, start, interval, stride, bounds=bounds, grid=Grid(cells.T, (width, count), (group, stride)))


def raster_of(
    samples: np.ndarray, cells: np.ndarray, shape: tuple[int, int], start: float, interval: float
) -> Picture | None:
    """The picture of an array of this shape that has a spike at each of these places."""
    count, width = shape
    if not count * width:
        return None
    stride, group = math.ceil(count / MOST_ACROSS), math.ceil(width / MOST_DOWN)
    sizes = _block_sizes(shape, stride, group)
    spikes = np.bincount(samples // stride * sizes.shape[1] + cells // group, minlength=sizes.size)
    shares = np.minimum(spikes.reshape(sizes.shape) / sizes, 1.0)
    return Picture(SPIKES, start, interval, stride, grid=Grid(shares.T, (width, count), (group, stride)))


def _block_sizes(shape: tuple[int, ...], stride: int, group: int) -> np.ndarray:
    return np.outer(
        *(np.minimum(n, size - np.arange(0, size, n)) for size, n in zip(shape, (stride, group), strict=True))
    )


def _pool(array: np.ndarray, rows: int, columns: int, down: Callable, across: np.ufunc) -> np.ndarray:
    """One value for each block of `rows` by `columns`. Blocks at the far edges may be smaller."""
    count, width = array.shape
    whole, step = count - count % rows, rows * max(1, VALUES_AT_ONCE // (rows * width))
    parts = [array[at : min(at + step, whole)].reshape(-1, rows, width) for at in range(0, whole, step)]
    if whole < count:
        parts.append(array[None, whole:])
    starts = np.arange(0, width, columns)
    return np.concatenate([across.reduceat(down(np.asarray(part), axis=1), starts, axis=1) for part in parts])


def _extremes(array: np.ndarray, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    return _pool(array, rows, columns, np.min, np.minimum), _pool(array, rows, columns, np.max, np.maximum)


def _spike_shares(flat: np.ndarray, stride: int, group: int) -> np.ndarray:
    """The share of each block's samples that hold a spike."""
    return _pool(flat, stride, group, np.count_nonzero, np.add) / _block_sizes(flat.shape, stride, group)


def _most_striking(low: np.ndarray, high: np.ndarray, around: float) -> np.ndarray:
    return np.where(low / 2 + high / 2 < around, low, high)


def _most_changed(flat: np.ndarray) -> list[int]:
    candidates: list[tuple[float, int]] = []
    for at in range(0, flat.shape[1], VALUES_AT_ONCE):
        change = np.abs(flat[-1, at : at + VALUES_AT_ONCE] - flat[0, at : at + VALUES_AT_ONCE])
        best = np.argpartition(-change, min(MOST_LINES, len(change)) - 1)[:MOST_LINES]
        candidates += [(-change[index], at + int(index)) for index in best]
    return sorted(column for _, column in sorted(candidates)[:MOST_LINES])
