"""One thread's columns of a temporal memory: their arrays, which grow as needed, and their part of a saved state."""

from typing import Any

import numpy as np

from isocortex.engine.cpu.calls import Call, Member
from isocortex.engine.native.lanes import WIDTH
from isocortex.htm.kernels import region as fields
from isocortex.htm.kernels import synapses
from isocortex.htm.kernels.region import Records, Region, Rules
from isocortex.htm.kernels.sequences import RECOUNT, remember_records, room_needed
from isocortex.htm.kernels.synapses import NONE, Edit, Store, Tally, edit_store
from isocortex.memory import require_memory

BY_SEGMENT = "cells", "sizes", "leads", "born", "used"
BY_TALLY = "counts", "found", "totals"
BY_SYNAPSE = "sources", "permanences"
MOST_SEGMENTS, MOST_ENTRIES = 1 << 22, 2**31 - 4 * WIDTH
MARGIN = 2 * WIDTH


def ints(*shape: int) -> Any:
    return np.zeros(shape, np.int32)


def shorts(*shape: int) -> Any:
    return np.zeros(shape, np.int16)


def longs(*shape: int) -> Any:
    return np.zeros(shape, np.int64)


def _resized(array: np.ndarray, length: int, used: int | None = None) -> Any:
    """Pages that are never written take no memory."""
    if length == len(array):
        return array
    larger = np.zeros((length, *array.shape[1:]), array.dtype)
    larger[: len(array[:used])] = array[:used]
    return larger


class Shard:
    def __init__(self, rules: Rules, most: int, connected: int, shared: dict, member: Member, span: tuple) -> None:
        cells, lowest = rules.columns << rules.shift, min(rules.min_threshold, rules.activation_threshold)
        width = most + -most % WIDTH
        table = Store(
            most_synapses=most,
            width=width,
            connected=connected,
            counters=longs(synapses.COUNTERS),
            **{name: ints(0) for name in ("cells", "sizes", "leads", "free")},
            **{name: longs(0) for name in ("born", "used")},
            sources=ints(0, width),
            permanences=shorts(0, width),
            places=ints(0, width),
            lists=ints(cells, synapses.CELL_FIELDS),
            pool=ints(MARGIN),
            spare=ints(32) + NONE,
        )
        tallies = [Tally(lowest, longs(1), shorts(0), ints(0), shorts(0)) for _ in range(2)]
        self.region = Region(
            rules=rules,
            **shared,
            member=member,
            first=span[0],
            end=span[1],
            records=Records(longs(2), longs(2), ints(rules.columns), ints(1), ints(1), longs(0)),
            counters=longs(fields.SHARD_COUNTERS),
            table=table,
            room=longs(3),
            activity=tallies[0],
            learned=tallies[rules.three_phase],
            queue=longs(0, fields.UPDATE_FIELDS),
            contests=longs(rules.columns + cells * (rules.steps_ahead - 1), fields.CONTEST_FIELDS),
            past_columns=ints(rules.depth, rules.columns + 1),
            past_winners=ints(rules.depth, rules.columns * rules.cells + 1),
            predicting=ints(rules.steps_ahead * rules.columns + 2),
            listed=ints(cells),
            gathered=ints(MARGIN),
            taken=longs(cells),
        )
        self.single = Call(remember_records, self.region)

    def make_room(self, records: Records, segments: int = 0, entries: int = 0) -> None:
        """For the next of these records, and for as many more segments and synapses as are given."""
        region, table = self.region, self.region.table
        needs = np.add(room_needed(region._replace(records=records)), [segments, entries, 3 * segments])
        if (needs <= region.room).all():
            return
        room = np.where(needs > region.room, np.minimum(2 * needs, [MOST_SEGMENTS, MOST_ENTRIES, 2**40]), region.room)
        purpose, advice = "This temporal memory", "Lower max_segments or max_synapses."
        require_memory(
            np.inf if (needs > room).any() else (room[0] - region.room[0]) * 10 * table.width, purpose, advice
        )
        used = table.counters[synapses.NUMBERS_USED]
        grown = {
            name: _resized(getattr(table, name), room[0], used) for name in (*BY_SEGMENT, *BY_SYNAPSE, "places", "free")
        }
        tallies = [
            tally._replace(**{name: _resized(getattr(tally, name), room[0] + WIDTH) for name in BY_TALLY})
            for tally in (region.activity, region.learned)
        ]
        region.room[:] = room
        self.region = region._replace(
            table=table._replace(
                pool=_resized(table.pool, room[1] + MARGIN, table.counters[synapses.POOL_USED]), **grown
            ),
            activity=tallies[0],
            learned=tallies[region.rules.three_phase],
            queue=_resized(region.queue, room[2], region.counters[fields.QUEUED]),
            gathered=_resized(region.gathered, room[1] // 4 + MARGIN, 0),
        )
        self.single = Call(remember_records, self.region)

    def segments(self) -> np.ndarray:
        table = self.region.table
        return np.flatnonzero(table.cells[: table.counters[synapses.NUMBERS_USED]] != NONE)

    def edit(self, segments: Any, adding: bool) -> None:
        Call(edit_store, Edit(self.region.table, segments))(len(segments), adding)

    def recount(self) -> None:
        self.region.counters[fields.DONE] = 0
        self.single(1, RECOUNT)

    def export(self) -> dict[str, np.ndarray]:
        """Segments, their synapses one after another, and queued updates, which name a segment by its birth."""
        table, live = self.region.table, self.segments()
        filled = np.arange(table.width) < table.sizes[live, None]
        queue = self.region.queue[: self.region.counters[fields.QUEUED]].copy()
        is_new = queue[:, fields.SEGMENT] == NONE
        queue[:, fields.SEGMENT], queue[is_new, fields.BORN] = np.where(is_new, NONE, 0), NONE
        state = {name: getattr(table, name)[live] for name in BY_SEGMENT}
        return state | {name: getattr(table, name)[live][filled] for name in BY_SYNAPSE} | {"queue": queue}

    def adopt(self, state: dict[str, np.ndarray]) -> None:
        """Take this shard's part of all shards' exports."""
        first, end = (column << self.region.rules.shift for column in (self.region.first, self.region.end))
        own = (state["cells"] >= first) & (state["cells"] < end)
        queue = state["queue"][
            (state["queue"][:, fields.CELL] >= first) & (state["queue"][:, fields.CELL] < end)
        ].copy()
        count, size = int(own.sum()), state["sizes"][own].sum()
        self.make_room(self.region.records, count + len(queue), (4 + synapses.SHORTEST_LIST) * size)
        table = self.region.table
        for name in BY_SEGMENT:
            getattr(table, name)[:count] = state[name][own]
        for name in BY_SYNAPSE:
            filled = np.arange(table.width) < table.sizes[:count, None]
            getattr(table, name)[:count][filled] = state[name][np.repeat(own, state["sizes"])]
        self.edit(np.arange(count, dtype=np.int64), adding=True)
        # An update of a segment that is gone names another, and is dropped when its birth does not match.
        numbers = dict(zip(table.born[:count].tolist(), range(count), strict=True))
        old = queue[:, fields.SEGMENT] != NONE
        queue[old, fields.SEGMENT] = [numbers.get(born, 0) for born in queue[old, fields.BORN].tolist()]
        self.region.queue[: len(queue)], self.region.counters[fields.QUEUED] = queue, len(queue)
