"""Lay out a spiking network and make its tasks.

Cells are split into blocks, and each block belongs to a *lane*: one thread's share. A lane delivers every spike to its
own blocks and then steps them, so a step needs only the one meeting at its end. Other ranks' cells are blocks that
only hold spikes.
"""

import itertools
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isocortex.engine.cluster.messages import add_completion, add_spike_trade, spike_window
from isocortex.engine.kernels import cells as kernels
from isocortex.engine.kernels.membranes import MEMBRANES
from isocortex.engine.kernels.receptors import PARTS
from isocortex.engine.kernels.spike_log import NOTES, fetch_notes
from isocortex.engine.native.lanes import WIDTH
from isocortex.engine.plan import Op, Variable
from isocortex.engine.programs.layout import CONTROL, READ_AHEAD_BYTES, WORD_BYTES, At, Layout, Place, at
from isocortex.engine.programs.pathways import (
    Block,
    Inbox,
    Wiring,
    add_pathway,
    history_needed,
    is_one_to_one,
    shortest_lag,
    slots_needed,
)
from isocortex.engine.spiking import (
    FOREVER,
    GROUP,
    Cells,
    Emitter,
    OwnCell,
    Pathway,
    Plastic,
    Poisson,
    Sample,
    Scheduled,
    Synapses,
    padded,
)
from isocortex.ranks import world

LEAST_NANOSECONDS_PER_LANE = 250
POISSON_NANOSECONDS, OWN_CELL_NANOSECONDS = 0.25, 4.0
# The events that a synapse is assumed to carry in a step, for a first guess at the work.
EVENTS_PER_SYNAPSE = 1e-3
FEWEST_NOTES, MOST_LONG_NOTES = 8, 1024


@dataclass
class Traffic:
    incoming: list[Pathway] = field(default_factory=list)
    outgoing: list[Pathway] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    @property
    def own_blocks(self) -> list[Block]:
        return [block for block in self.blocks if block.is_own]


def _nanoseconds(op: Emitter) -> float:
    """For one cell."""
    if not isinstance(op, Cells):
        return POISSON_NANOSECONDS * isinstance(op, Poisson)
    return OWN_CELL_NANOSECONDS if isinstance(op.model, OwnCell) else MEMBRANES[op.model.membrane].nanoseconds


def _receiving_rows(op: Cells) -> tuple[int, ...]:
    """For each receptor, the row of state that its input is simply added to; nothing unless all have one."""
    if isinstance(op.model, OwnCell):
        return ()
    parts = [PARTS[name] for name in op.model.parts]
    rows = np.cumsum([0, *(part.state_count for part in parts)]).tolist()
    return tuple(row for row, part in zip(rows, parts, strict=False) if not part.triggered) * all(
        p.state_count for p in parts
    )


def stream_of(name: str) -> int:
    return zlib.crc32(name.encode())


class Network:
    """`blamed` gains the operations that can fail; a fault is a place in it, counted from 1."""

    def __init__(self, layout: Layout, ops: list[Op], threads: int, blamed: list[Op]) -> None:
        self.layout, self.blamed, self.dtype = layout, blamed, layout.neuron_dtype
        self._traffic: defaultdict[Emitter, Traffic] = defaultdict(Traffic)
        self.wiring: dict[Emitter, Wiring] = {}
        self._shifts: dict[Variable, dict[Block, int]] = {}
        emitters = [op for op in ops if isinstance(op, Emitter)]
        # These draw their source's spikes themselves, whether or not the source also logs them.
        static = [op for op in ops if isinstance(op, Synapses)]
        plain = np.all(world().gather("laying out the network", [is_one_to_one(op) for op in static]), axis=0)
        self._folded: set[Pathway] = set(itertools.compress(static, plain))
        for op in ops:
            if isinstance(op, Pathway):
                if op not in self._folded:
                    self._traffic[op.source].outgoing.append(op)
                self._traffic[op.target].incoming.append(op)
            if isinstance(op, Plastic):
                for variable in op.keeps:
                    self._place([variable], np.dtype(np.float64))
        self._depths, self._shared = self._agree_on_timing(emitters)
        self.window = spike_window(self._shared)
        self._split([op for op in emitters if self._needs_log(op)], threads)
        for op in emitters:
            self._place_emitter(op)

    def _agree_on_timing(self, emitters: list[Emitter]) -> tuple[dict[Emitter, int], dict[Emitter, int]]:
        """How far back each emitter's spikes are read, and the shortest delay of each whose spikes must travel."""
        own = []
        for op in emitters:
            traffic = self._traffic[op]
            echoes = [int(p.echo.max()) for p in traffic.incoming if isinstance(p, Plastic) and p.echo is not None]
            depth = max([*map(history_needed, traffic.outgoing), *echoes], default=0)
            own.append((depth, min(map(shortest_lag, traffic.outgoing), default=FOREVER)))
        timings = np.array(world().gather("laying out the network", own), np.int64).reshape(world().size, -1, 2)
        lags = zip(emitters, timings[..., 1].min(axis=0).tolist(), strict=True)
        shared = {op: lag for op, lag in lags if op.cuts and lag < FOREVER and not isinstance(op, Scheduled)}
        return dict(zip(emitters, timings[..., 0].max(axis=0).tolist(), strict=True)), shared

    def _needs_log(self, op: Emitter) -> bool:
        return not isinstance(op, Poisson) or op.recorded is not None or self._depths[op] > 0

    def _cost(self, op: Emitter) -> float:
        synapses = sum(len(p.entries) for p in self._traffic[op].incoming if isinstance(p, Synapses))
        synapses += sum(10 * len(p.sources) for p in self._traffic[op].incoming if isinstance(p, Plastic))
        return 10 + len(op.owned) * _nanoseconds(op) + EVENTS_PER_SYNAPSE * synapses

    def _split(self, emitters: list[Emitter], threads: int) -> None:
        costs = {op: self._cost(op) for op in emitters}
        loads = np.zeros(int(np.clip(sum(costs.values()) // LEAST_NANOSECONDS_PER_LANE, 1, threads)))
        for op in sorted(emitters, key=lambda op: -costs[op]):
            # Totals by source are changed from every target, so one thread must have them all.
            whole = isinstance(op, Scheduled) or any(getattr(p, "by_source", False) for p in self._traffic[op].incoming)
            cells = range(op.size) if isinstance(op, Scheduled) else op.owned
            count = 1 if whole else int(np.clip(len(cells) // GROUP, 1, len(loads)))
            lanes = np.sort(np.argsort(loads, kind="stable")[:count])
            groups = -(-len(cells) // GROUP)
            cuts = [min(cells.stop, cells.start + groups * part // count * GROUP) for part in range(count + 1)]
            blocks = [Block(int(lane), *cuts[at : at + 2]) for at, lane in enumerate(lanes)]
            if op in self._shared:
                blocks += [Block(0, op.cuts[r], op.cuts[r + 1], r) for r in range(world().size) if r != world().rank]
            self._traffic[op].blocks = sorted((block for block in blocks if block.size), key=lambda block: block.first)
            loads[lanes] += costs[op] / count

    def _reserve(self, count: int, dtype: np.dtype) -> At:
        return at(self.layout.reserve((count * dtype.itemsize + READ_AHEAD_BYTES) // WORD_BYTES + 1))

    def _place(self, variables: list[Variable], dtype: np.dtype) -> None:
        """As rows of one table."""
        if variables and variables[0] not in self.layout.places:
            stride = padded(variables[0].size)
            start = self._reserve(len(variables) * stride, dtype)
            for row, variable in enumerate(variables):
                self.layout.places[variable] = Place(start + row * stride * dtype.itemsize, dtype, dtype.itemsize)

    def _set_apart(self, op: Cells, offset: int, rows: int, dtype: np.dtype) -> dict[Block, int]:
        blocks = self._traffic[op].own_blocks
        parts = [slice(block.first, block.end) for block in blocks]
        return dict(zip(blocks, self.layout.set_apart(offset, (rows, padded(op.size), 1), dtype, parts), strict=True))

    def _offset(self, variable: Variable) -> At:
        return At(self.layout.places[variable].offset)

    def _place_emitter(self, op: Emitter) -> None:
        traffic, inbox = self._traffic[op], None
        if isinstance(op, Poisson):
            self._place([op.tails], self.dtype)
            self._place([op.window], np.dtype(np.float64))
        elif isinstance(op, Cells):
            if isinstance(op.model, OwnCell):
                receptors, fields = op.model.input_count, op.model.input_count + 1 + len(op.state)
                start = self._reserve(fields * op.size, np.dtype(np.float64))
                for index, variable in enumerate(op.state, receptors + 1):
                    self.layout.places[variable] = Place(start + index * WORD_BYTES, np.float64, fields * WORD_BYTES)
            else:
                receptors = kernels.input_count(op.model.parts)
                self._place(list(op.state), self.dtype)
                shifts = self._set_apart(op, self._offset(op.state[0]), len(op.state), self.dtype)
                self._shifts |= dict.fromkeys(op.state, shifts)
                self._place([op.coefficients], self.dtype)
            slots = max((slots_needed(p, p in self._folded) for p in traffic.incoming), default=1)
            shape = receptors, slots, padded(op.size)
            # A card adds spikes in no fixed order, which cannot change a sum of float32 weights in float64.
            dtype = np.dtype(np.float64) if self.layout.on_card else self.dtype
            if slots == 1 and not self.layout.on_card and (rows := _receiving_rows(op)):
                inbox = Inbox(self._offset(op.state[0]), shape, self.dtype, shifts, rows)
            else:
                ring = self._reserve(int(np.prod(shape)), dtype)
                inbox = Inbox(ring, shape, dtype, self._set_apart(op, ring, receptors * slots, dtype))
        depth = self._depths[op]
        notes = max(FEWEST_NOTES, 1 << (depth + 1).bit_length())
        note_words = 16 if notes <= MOST_LONG_NOTES else 2
        spacing = NOTES + notes * note_words
        first = self.layout.reserve(spacing * len(traffic.blocks))
        headers = [first + spacing * block for block in range(len(traffic.blocks))]
        self.wiring[op] = Wiring(traffic.blocks, headers, notes, note_words, depth, self.window, inbox)

    def add_sample(self, op: Sample, stage: int) -> None:
        place = self.layout.places[op.state]
        offsets = op.cells * place.stride
        for block, shift in self._shifts.get(op.state, {}).items():
            offsets[(op.cells >= block.first) & (op.cells < block.end)] += shift
        self.layout.add(
            stage,
            kernels.sample,
            "Recording",
            10 + 0.5 * len(op.cells) / op.period,
            place.dtype,
            values=At(place.offset),
            places=(offsets // np.dtype(place.dtype).itemsize).astype(np.int32),
            out=at(self.layout.of(op.output)),
            count=len(op.cells),
            period=op.period,
            phase=op.phase,
        )
        if op.cuts:
            add_completion(self.layout, stage + 0.5, self.layout.of(op.output), op.cuts)

    def add_tasks(self, stage: int, placed: list[tuple[Emitter, list[int], int]]) -> None:
        """Each emitter comes with the positions of its inputs and of the words that it shares with Python.

        Input that is added straight to state comes last, by which time other cores' spikes have been fetched.
        """
        self._add_fetching(stage)
        early = {op for op, _, _ in placed if (inbox := self.wiring[op].inbox) and not inbox.is_state}
        for op, inputs, shared in sorted(placed, key=lambda each: each[0] in early):
            if op in early:
                self._add_incoming(op, stage)
            self._add_emitter(op, stage, inputs, shared)
        for op, _, _ in placed:
            if op not in early:
                self._add_incoming(op, stage)
        if self._shared:
            add_spike_trade(self.layout, stage + 1, {op: self.wiring[op] for op in self._shared}, self.window)

    def _add_fetching(self, stage: int) -> None:
        wanted: defaultdict[int, dict[tuple[int, int], None]] = defaultdict(dict)
        for op, traffic in self._traffic.items():
            for pathway in traffic.outgoing:
                lag = shortest_lag(pathway)
                for block, header in zip(traffic.blocks, self.wiring[op].headers, strict=True):
                    for target in self._traffic[pathway.target].own_blocks:
                        if target.lane != block.lane:
                            wanted[target.lane][header, lag] = None
        for lane, notes in wanted.items():
            words = {"workspace": At(0), "count": len(notes), "wanted": np.array(list(notes), np.int64)}
            self.layout.add(stage, fetch_notes, "Synapses", 5, lane=lane, **words)

    def _add_incoming(self, op: Emitter, stage: int) -> None:
        traffic, wiring = self._traffic[op], self.wiring[op]
        blocks = traffic.own_blocks
        for pathway in traffic.incoming if blocks else ():
            assert wiring.inbox is not None
            if pathway in self._folded:
                # One that has ended has already put all its spikes in the ring.
                for block in blocks if pathway.until == FOREVER else ():
                    self._add_poisson(pathway.source, stage, block, 0, pathway)
            else:
                self.blamed.append(pathway)
                headers = at(self.wiring[pathway.source].headers[0]), at(wiring.headers[0])
                add_pathway(pathway, self.layout, stage, blocks, wiring.inbox, headers, len(self.blamed))

    def _add_emitter(self, op: Emitter, stage: int, inputs: list[int], shared: int) -> None:
        self.blamed.append(op)
        for block, header in zip(self._traffic[op].blocks, self.wiring[op].headers, strict=True):
            if not block.is_own:
                continue
            if isinstance(op, Cells):
                self._add_cells(op, stage, block, header, inputs)
            elif isinstance(op, Poisson):
                self._add_poisson(op, stage, block, header, None)
            else:
                words = {"control": CONTROL, "header": at(header), "shared": at(shared)}
                self.layout.add(stage, kernels.scheduled, "Inputs", 10, lane=block.lane, **words)

    def _common(self, op: Emitter, block: Block, header: int) -> dict[str, Any]:
        return {
            "lane": block.lane,
            "control": CONTROL,
            "header": at(header),
            "streams": np.array([np.full(WIDTH, stream_of(op.name)), np.arange(WIDTH)], np.uint32),
            "first": block.first,
            "end": block.end,
            "stride": padded(op.size),
        }

    def _add_cells(self, op: Cells, stage: int, block: Block, header: int, inputs: list[int]) -> None:
        inbox = self.wiring[op].inbox
        assert inbox is not None
        words = self._common(op, block, header) | inbox.words(0, block)
        words |= {"has_currents": len(inputs), "currents": at(inputs[0] if inputs else 0), "blame": len(self.blamed)}
        if isinstance(op.model, OwnCell):
            kernel, count = kernels.own_cells, op.model.input_count
            records = At(self._offset(op.state[0]) - (count + 1) * WORD_BYTES)
            words |= {"function": op.model.function.address, "records": records, "inputs": count}
            words["fields"] = count + 1 + len(op.state)
        else:
            kernel = kernels.cells_kernel(*op.model)
            words["has_ring"] = int(not inbox.is_state)
            words |= {
                "state": At(self._offset(op.state[0]) + self._shifts[op.state[0]][block]),
                "coefficients": self._offset(op.coefficients),
            }
        self.layout.add(stage, kernel, "Neurons", 10 + block.size * _nanoseconds(op), self.dtype, **words)

    def _add_poisson(self, op: Any, stage: int, block: Block, header: int, into: Any) -> None:
        words = self._common(op, block, header) | {"tails": self._offset(op.tails), "window": self._offset(op.window)}
        words |= {"folded": 0, "ring": At(0), "slots": 1, "delay": 0, "weights": At(0), "weights_vary": 0}
        words["first_weighted"] = 0
        if into is not None:
            inbox = self.wiring[into.target].inbox
            assert inbox is not None
            words |= inbox.words(into.receptor, block) | {
                "folded": 1,
                "delay": into.shortest,
                "first_weighted": into.first_source,
            }
            words |= {"weights": into.weights, "weights_vary": int(len(into.weights) > 1)}
        self.layout.add(stage, kernels.poisson, "Inputs", 10 + block.size * POISSON_NANOSECONDS, self.dtype, **words)
