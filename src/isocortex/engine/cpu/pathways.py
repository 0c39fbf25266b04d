"""The tasks that carry a pathway's spikes into each block of its target."""

import functools
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.cpu.layout import CONTROL, At, Layout
from isocortex.engine.kernels.delivery import deliver_kernel, deliver_rows
from isocortex.engine.kernels.plasticity import plastic_kernel
from isocortex.engine.spiking import FOREVER, Pathway, Plastic, Poisson, SharedKernel, Synapses, padded
from isocortex.memory import require_memory

# A target's ring holds at most this many values for a receptor. Delays that differ by more are taken in bands.
RING_VALUES = 1 << 23
MOST_SLOTS = 1024


class Block(NamedTuple):
    lane: int
    first: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.first


class Inbox(NamedTuple):
    """Input to cells, by receptor, slot and cell. A step's slot is its number modulo their count."""

    offset: At
    shape: tuple[int, int, int]
    dtype: np.dtype

    def words(self, receptor: int) -> dict[str, Any]:
        _, slots, stride = self.shape
        return {
            "ring": At(self.offset + receptor * slots * stride * self.dtype.itemsize),
            "slots": slots,
            "stride": stride,
        }


def _band(op: Pathway) -> int:
    return int(np.clip(RING_VALUES // padded(op.target.size), 1, MOST_SLOTS))


def is_banded(op: Synapses) -> bool:
    """Whether the machine holds a rearranged copy of the weights, rather than the operation's own array."""
    return op.longest - op.shortest >= _band(op)


def is_one_to_one(op: Pathway) -> bool:
    """Whether it is plain enough for a Poisson source to write straight into its target's ring."""
    return (
        isinstance(op, Synapses)
        and isinstance(op.source, Poisson)
        and op.until == FOREVER
        and op.shortest == op.longest < _band(op)
        and len(op.entries) == len(op.starts) - 1 == op.source.size == op.target.size
        and np.array_equal(op.entries, op.starts[:-1])
        and np.array_equal(op.entries, np.arange(op.source.size))
    )


def slots_needed(op: Pathway) -> int:
    if not isinstance(op, Synapses):
        return 1
    # A source may be folded at one time and not at another, while its input is still in the ring.
    folds = isinstance(op.source, Poisson) and op.shortest == op.longest and len(op.entries) == op.target.size
    return min(op.longest - (0 if folds else op.shortest) + 1, _band(op))


def history_needed(op: Pathway) -> int:
    return op.longest if isinstance(op, Synapses) else int(np.max(op.delay))  # type: ignore[attr-defined]


@functools.singledispatch
def add_pathway(
    op: Pathway, layout: Layout, stage: int, blocks: list[Block], inbox: Inbox, headers: tuple[At, At], blame: int
) -> None:
    """`headers` are those of the source's spike log and the target's."""
    raise TypeError(f"No kernel runs {type(op).__name__}.")


def _first_at_or_after(starts: np.ndarray, entries: np.ndarray, stride: int, target: int) -> np.ndarray:
    """A binary search in every row at once."""
    low, high = starts[:-1].copy(), starts[1:].copy()
    while len(open_rows := np.flatnonzero(low < high)):
        middle = (low[open_rows] + high[open_rows]) // 2
        below = entries[middle] % stride < target
        low[open_rows[below]], high[open_rows[~below]] = middle[below] + 1, middle[~below]
    return low


def _bands(op: Synapses) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """Rows that each span no more delays than the ring: their lag, starts, entries and weights."""
    if not is_banded(op):
        yield op.shortest, op.starts, op.entries.astype(np.int32, copy=False), op.weights
        return
    bands, entries = np.divmod(op.entries, _band(op) * padded(op.target.size))
    order = np.argsort(bands, kind="stable")
    numbers, firsts = np.unique(bands[order], return_index=True)
    for number, chosen in zip(numbers.tolist(), np.split(order, firsts[1:]), strict=True):
        weights = op.weights[chosen] if len(op.weights) > 1 else op.weights
        yield (
            op.shortest + number * _band(op),
            np.searchsorted(chosen, op.starts),
            entries[chosen].astype(np.int32),
            weights,
        )


@add_pathway.register
def _rows(
    op: Synapses, layout: Layout, stage: int, blocks: list[Block], inbox: Inbox, headers: tuple[At, At], blame: int
) -> None:
    for lag, starts, entries, weights in _bands(op):
        inner = [_first_at_or_after(starts, entries, padded(op.target.size), block.first) for block in blocks[1:]]
        for block, begins, ends in zip(blocks, [starts[:-1], *inner], [*inner, starts[1:]], strict=True):
            if count := int((ends - begins).sum()):
                layout.add(
                    stage,
                    deliver_rows,
                    "Synapses",
                    10 + 1e-3 * count,
                    inbox.dtype,
                    lane=block.lane,
                    headers=headers[0],
                    lag=lag,
                    since=op.since,
                    until=op.until,
                    first_source=op.first_source,
                    source_count=len(begins),
                    cuts=np.column_stack([begins, ends]).astype(np.int64),
                    entries=entries,
                    weights=weights,
                    weights_vary=int(len(op.weights) > 1),
                    delays_vary=int(op.longest > op.shortest),
                    **inbox.words(op.receptor),
                )


@add_pathway.register
def _shared_kernel(
    op: SharedKernel, layout: Layout, stage: int, blocks: list[Block], inbox: Inbox, headers: tuple[At, At], blame: int
) -> None:
    shape = np.array([*op.kernel.shape, op.source_width, *op.target_shape, *op.strides, *op.padding], np.int32)
    words = {"headers": headers[0], "lag": op.delay, "since": op.since, "until": op.until, **inbox.words(op.receptor)}
    for block in blocks:
        cost = 10 + 1e-3 * block.size * op.kernel[..., 0].size
        words |= {"lane": block.lane, "kernel": op.kernel, "shape": shape, "first": block.first, "end": block.end}
        layout.add(stage, deliver_kernel, "Synapses", cost, inbox.dtype, **words)


def _index(op: Plastic, chosen: np.ndarray, cells: np.ndarray, lags: np.ndarray, ages: np.ndarray) -> dict[str, Any]:
    """Look-up tables from a group of like timing and a spiking cell to the chosen synapses that it reaches."""
    cells = cells[chosen]
    timings, groups = np.unique(lags[chosen].astype(np.int64) << 32 | ages[chosen], return_inverse=True)
    first, count = int(cells.min()), int(cells.max() - cells.min()) + 1
    require_memory(24 * len(timings) * count, f"Indexing plastic synapses of {op.title}", "Use fewer different delays.")
    keys = groups * count + (cells - first)
    order = chosen[np.argsort(keys, kind="stable")]
    return {
        "group_count": len(timings),
        "groups": np.column_stack([timings >> 32, timings & 0xFFFFFFFF]),
        "first_cell": first,
        "cell_count": count,
        "starts": np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=len(timings) * count))]),
        "synapses": np.column_stack([order, op.targets[order]]).astype(np.int32),
    }


@add_pathway.register
def _plastic(
    op: Plastic, layout: Layout, stage: int, blocks: list[Block], inbox: Inbox, headers: tuple[At, At], blame: int
) -> None:
    words = inbox.words(op.receptor) | {
        "control": CONTROL,
        "since": op.since,
        "until": op.until,
        "state": At(layout.places[op.state].offset),
        "state_stride": op.state.size // len(op.sources),
        "parameters": op.parameters,
        "parameter_stride": op.parameters.shape[1] * (len(op.parameters) > 1),
        "totals": At(0 if op.totals is None else layout.places[op.totals].offset),
        "totals_by_source": int(op.totals is not None and op.by_source),
        "totals_by_target": int(op.totals is not None and not op.by_source),
        "stream": zlib.crc32(op.state.name.encode()),
        "blame": blame,
    }
    # Postsynaptic spikes go first: they belong to the same moment as the presynaptic ones, or an earlier one.
    sides: list[tuple] = [(True, headers[0], op.sources, op.delay, op.pre_age)]
    if op.echo is not None:
        sides.insert(0, (False, headers[1], op.targets, op.echo, op.post_age))
    for block in blocks:
        chosen = np.flatnonzero((op.targets >= block.first) & (op.targets < block.end))
        for presynaptic, log, cells, lags, ages in sides if len(chosen) else ():
            kernel, index = plastic_kernel(op.rule, presynaptic), _index(op, chosen, cells, lags, ages)
            cost = 10 + 5e-3 * len(chosen)
            layout.add(stage, kernel, "Learning", cost, inbox.dtype, lane=block.lane, headers=log, **words, **index)
