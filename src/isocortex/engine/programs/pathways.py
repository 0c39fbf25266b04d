"""The tasks that carry a pathway's spikes into each block of its target."""

import functools
import sys
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.alignment import aligned, aligned_zeros
from isocortex.engine.kernels.delivery import deliver_bits, deliver_kernel, deliver_rows
from isocortex.engine.kernels.plastic_synapses import plastic_kernel
from isocortex.engine.kernels.spike_log import NOTES
from isocortex.engine.programs.layout import CONTROL, At, Layout, at
from isocortex.engine.spiking import (
    GROUP,
    Pathway,
    Plastic,
    Poisson,
    SharedKernel,
    Side,
    Synapses,
    Traces,
    padded,
)
from isocortex.memory import require_memory

# A target's ring holds about this many values for a receptor. Delays that differ by more are taken in bands.
RING_VALUES = 1 << 23
# With fewer slots, a large population's ordinary delays would be in bands, and its Poisson drive not folded.
FEWEST_SLOTS, MOST_SLOTS = 64, 1024
# From this share of all pairs, a bit for each pair is smaller and faster than a list.
LEAST_BIT_DENSITY = 1 / 32
BITS_AT_ONCE = 1 << 20
# After this many time constants a trace is far below the rounding of any weight.
FADED, LONGEST_DECAY_TABLE = 50, 1 << 20


class Block(NamedTuple):
    lane: int
    first: int
    end: int
    # The rank that steps these cells, if it is another: the block is then only a copy of their spikes.
    mirrored: int = -1

    @property
    def is_own(self) -> bool:
        return self.mirrored < 0

    @property
    def size(self) -> int:
        return self.end - self.first


class Inbox(NamedTuple):
    """Input to cells, by receptor, slot and cell. A step's slot is its number modulo their count."""

    offset: At
    shape: tuple[int, int, int]
    dtype: np.dtype
    # How far, in bytes, each block has the input from `offset`.
    shifts: Mapping[Block, int]
    # If given, there is no ring: input is added to these rows of the cells' state once they have been stepped.
    state_rows: tuple[int, ...] = ()

    @property
    def is_state(self) -> bool:
        return bool(self.state_rows)

    def words(self, receptor: int, block: Block) -> dict[str, Any]:
        _, slots, stride = self.shape
        receptor = self.state_rows[receptor] if self.state_rows else receptor
        return {
            "ring": At(self.offset + self.shifts[block] + receptor * slots * stride * self.dtype.itemsize),
            "slots": slots,
            "stride": stride,
        }


class Wiring(NamedTuple):
    """Where Python finds an emitter's spikes and, for cells, the input on its way to them."""

    blocks: list[Block]
    headers: list[int]
    notes: int
    note_words: int
    depth: int
    # The most steps whose spikes come at once from another rank.
    window: int
    inbox: Inbox | None

    @property
    def header_words(self) -> int:
        return NOTES + self.notes * self.note_words


def _band(op: Pathway) -> int:
    stride = padded(op.target.size)
    return min(int(np.clip(RING_VALUES // stride, FEWEST_SLOTS, MOST_SLOTS)), 2**31 // stride)


def is_banded(op: Synapses) -> bool:
    """Whether the machine holds a rearranged copy of the weights, rather than the operation's own array."""
    return op.longest - op.shortest >= _band(op)


def is_one_to_one(op: Pathway) -> bool:
    """Whether this rank's synapses are plain enough for a Poisson source to write straight into its target's ring."""
    cells = op.target.owned
    return (
        isinstance(op, Synapses)
        and isinstance(op.source, Poisson)
        and op.shortest == op.longest < _band(op)
        and op.source.size == op.target.size
        and len(op.entries) == len(op.starts) - 1 == len(cells)
        and np.array_equal(op.entries, op.first_source + op.starts[:-1])
        and np.array_equal(op.starts[:-1], np.arange(len(cells)))
        and (op.first_source == cells.start or not cells)
    )


def slots_needed(op: Pathway, folded: bool) -> int:
    if not isinstance(op, Synapses):
        return 1
    return min(op.longest - (0 if folded else op.shortest) + 1, _band(op))


def history_needed(op: Pathway) -> int:
    return op.longest if isinstance(op, Synapses) else int(np.max(op.delay))  # type: ignore[attr-defined]


def shortest_lag(op: Pathway) -> int:
    return op.shortest if isinstance(op, Synapses) else int(np.min(op.delay))  # type: ignore[attr-defined]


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


def _bit_rows(op: Synapses, cells: range) -> np.ndarray | None:
    """One bit for each pair of a source and one of these targets; None if some pair has two synapses."""
    count = len(op.starts) - 1
    width = len(cells) + -len(cells) % GROUP
    rows, each = aligned_zeros((count, width // 8), np.uint8), max(1, BITS_AT_ONCE // width)
    for first in range(0, count, each):
        starts = op.starts[first : first + each + 1]
        joined = np.zeros((len(starts) - 1) * width, bool)
        offsets = np.repeat(np.arange(0, len(joined), width) - cells.start, np.diff(starts))
        joined[offsets + op.entries[starts[0] : starts[-1]]] = True
        if np.count_nonzero(joined) < starts[-1] - starts[0]:
            return None
        rows[first : first + each] = np.packbits(joined, bitorder="little").reshape(-1, width // 8)
    return rows


def _add_bit_rows(op: Synapses, layout: Layout, stage: int, blocks: list[Block], inbox: Inbox, headers: At) -> bool:
    """Says whether the synapses are dense and plain enough. Blocks begin at whole groups of bits."""
    # A projection onto a view may reach only a few of the groups.
    count, cells = len(op.starts) - 1, range(int(op.entries.min()) // GROUP * GROUP, int(op.entries.max()) + 1)
    dense = op.target.size >= GROUP and len(op.entries) >= LEAST_BIT_DENSITY * count * len(cells)
    if not dense or layout.on_card or sys.byteorder != "little" or (rows := _bit_rows(op, cells)) is None:
        return False
    for block in blocks:
        first, end = max(block.first, cells.start), min(block.end, cells.stop)
        if first >= end:
            continue
        own = rows[:, (first - cells.start) // 8 : (end + -end % GROUP - cells.start) // 8]
        layout.add(
            stage,
            deliver_bits,
            "Synapses",
            10 + 3e-5 * count * (end - first),
            layout.neuron_dtype,
            lane=block.lane,
            headers=headers,
            lag=op.shortest,
            since=op.since,
            until=op.until,
            first_source=op.first_source,
            source_count=count,
            rows=aligned(own, np.uint8),
            row_words=own.shape[1] // 8,
            weights=op.weights,
            first=first,
            **inbox.words(op.receptor, block),
        )
    return True


@add_pathway.register
def _rows(
    op: Synapses, layout: Layout, stage: int, blocks: list[Block], inbox: Inbox, headers: tuple[At, At], blame: int
) -> None:
    if not len(op.entries) or (
        len(op.weights) == 1
        and op.shortest == op.longest
        and _add_bit_rows(op, layout, stage, blocks, inbox, headers[0])
    ):
        return
    for lag, starts, entries, weights in _bands(op):
        inner = [_first_at_or_after(starts, entries, padded(op.target.size), block.first) for block in blocks[1:]]
        for block, begins, ends in zip(blocks, [starts[:-1], *inner], [*inner, starts[1:]], strict=True):
            if count := int((ends - begins).sum()):
                # In a map, most sources reach only one block. The others' rows need not be looked up.
                first, last = np.flatnonzero(ends > begins)[[0, -1]].tolist()
                layout.add(
                    stage,
                    deliver_rows,
                    "Synapses",
                    10 + 1e-3 * count,
                    layout.neuron_dtype,
                    lane=block.lane,
                    headers=headers[0],
                    lag=lag,
                    since=op.since,
                    until=op.until,
                    first_source=op.first_source + first,
                    source_count=last + 1 - first,
                    cuts=np.column_stack([begins, ends])[first : last + 1].astype(np.int64),
                    entries=entries,
                    weights=weights,
                    weights_vary=int(len(op.weights) > 1),
                    delays_vary=int(op.longest > op.shortest),
                    **inbox.words(op.receptor, block),
                )


@add_pathway.register
def _shared_kernel(
    op: SharedKernel, layout: Layout, stage: int, blocks: list[Block], inbox: Inbox, headers: tuple[At, At], blame: int
) -> None:
    shape = np.array([*op.kernel.shape, op.source_width, *op.target_shape, *op.strides, *op.padding], np.int32)
    words: dict[str, Any] = {"headers": headers[0], "lag": op.delay, "since": op.since, "until": op.until}
    for block in blocks:
        cost = 10 + 1e-3 * block.size * op.kernel[..., 0].size
        words |= inbox.words(op.receptor, block)
        words |= {"lane": block.lane, "kernel": op.kernel, "shape": shape, "first": block.first, "end": block.end}
        layout.add(stage, deliver_kernel, "Synapses", cost, layout.neuron_dtype, **words)


def _index(op: Plastic, side: Side, chosen: np.ndarray, other: Traces | None) -> dict[str, Any]:
    """Look-up tables from a timing and a spiking cell to the chosen synapses that it reaches."""
    rows = len(side.timings) * side.cell_count
    require_memory(32 * rows, f"Indexing the plastic synapses of {op.title}", "Use fewer different delays.")
    order = chosen[np.argsort(side.rows[chosen], kind="stable")]
    return {
        "group_count": len(side.timings),
        "groups": side.timings,
        "first_cell": side.first_cell,
        "cell_count": side.cell_count,
        "starts": np.concatenate([[0], np.cumsum(np.bincount(side.rows[chosen], minlength=rows))]),
        "synapses": np.column_stack(
            [order, op.targets[order], (other.numbers if other else op.duplicates())[order]]
        ).astype(np.int32),
    }


@functools.lru_cache(16)
def _decay_table(rate: float) -> np.ndarray:
    """Ends at zero. A very slow decay has none."""
    steps = FADED / rate
    return np.append(np.exp(-rate * np.arange(steps)), 0.0) if steps < LONGEST_DECAY_TABLE else np.empty(0)


def _trace_words(side: Side, own: Traces, other: Traces, places: tuple[At, At], block: Block | None) -> dict[str, Any]:
    """With a block, only its own cells' traces are kept up."""
    counts = np.bincount(own.rows, minlength=len(side.timings) * side.cell_count)
    starts = np.concatenate([[0], np.cumsum(counts)])
    ends, cells = starts[1:], side.first_cell + np.arange(len(counts)) % side.cell_count
    if block is not None:
        ends = np.where((cells >= block.first) & (cells < block.end), ends, starts[:-1])
    table, own_table = (
        _decay_table(t.rates[0]) if (t.rates == t.rates[0]).all() else np.empty(0) for t in (other, own)
    )
    return {
        "trace_cuts": np.column_stack([starts[:-1], ends]),
        "traces": places[0],
        "rates": own.rates,
        "other_traces": places[1],
        "other_rates": other.rates,
        "table": table,
        "table_size": len(table),
        "own_table": own_table,
        "own_table_size": len(own_table),
    }


@add_pathway.register
def _plastic(
    op: Plastic, layout: Layout, stage: int, blocks: list[Block], inbox: Inbox, headers: tuple[At, At], blame: int
) -> None:
    offset, width = layout.places[op.state].offset, op.state.size // len(op.sources)
    choices = [np.flatnonzero((op.targets >= block.first) & (op.targets < block.end)) for block in blocks]
    shifts = layout.set_apart(offset, (1, len(op.sources), width), np.dtype(np.float64), choices)
    words = {
        "control": CONTROL,
        "since": op.since,
        "until": op.until,
        "state_stride": width,
        "parameters": op.parameters,
        "parameter_stride": op.parameters.shape[1] * (len(op.parameters) > 1),
        "totals": At(0 if op.totals is None else layout.places[op.totals].offset),
        "totals_by_source": int(op.totals is not None and op.by_source),
        "totals_by_target": int(op.totals is not None and not op.by_source),
        "stream": zlib.crc32(op.state.name.encode()),
        "blame": blame,
    }
    words |= dict.fromkeys(
        (
            "trace_cuts",
            "traces",
            "rates",
            "other_traces",
            "other_rates",
            "table",
            "table_size",
            "own_table",
            "own_table_size",
        ),
        0,
    )
    # Postsynaptic spikes go first: they belong to the same moment as the presynaptic ones, or an earlier one.
    sides = {presynaptic: op.side(presynaptic) for presynaptic in ((True,) if op.echo is None else (False, True))}
    places = [At(layout.places[side.values].offset) for side in op.traces]
    for block, chosen, shift in zip(blocks, choices, shifts, strict=True):
        words |= inbox.words(op.receptor, block) | {"state": At(offset + shift)}
        for presynaptic, side in sides.items() if len(chosen) else ():
            own, other = (0, 1) if presynaptic else (1, 0)
            words |= _index(op, side, chosen, op.traces[other] if op.traces else None)
            if op.traces:
                pair = places[own], places[other]
                words |= _trace_words(side, op.traces[own], op.traces[other], pair, None if presynaptic else block)
            plain = len(op.parameters) == 1 and bool(words["table_size"])
            kernel, cost = plastic_kernel(op.rule, presynaptic, plain), 10 + 3e-3 * len(chosen)
            layout.add(
                stage, kernel, "Learning", cost, layout.neuron_dtype, lane=block.lane, headers=headers[own], **words
            )
        if op.traces and len(chosen) and block is not blocks[-1]:
            # Every block hears every presynaptic spike, so each keeps those traces for itself.
            places[0] = at(layout.reserve(op.traces[0].values.size))
            layout.copies.append((op.traces[0].values, places[0]))
