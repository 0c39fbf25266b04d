"""The synapse store: segments that grow and shrink, and an index from each cell to the synapses that it drives."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Ints,
    Longs,
    Shorts,
    advance,
    bits,
    inlined,
    lanes_set,
    like,
    load,
    lowest_bit,
    minimum,
    store,
    where,
)

# The permanence that stands for 1.
FULL = 10_000
# The store's counters.
SEGMENTS, NUMBERS_USED, FREE, SYNAPSES, POOL_USED, COUNTERS = range(6)
# Each cell's list of outgoing synapses, and how many segments the cell has.
START, LENGTH, ROOM, OWNED, CELL_FIELDS = range(5)
# An entry of such a list is the segment, whether the synapse is connected, and its slot.
SEGMENT_SHIFT, CONNECTED, SLOT = 9, 256, 255
SHORTEST_LIST, NONE = 8, -1
SWEPT_PER_SYNAPSE = 16


class Store(NamedTuple):
    most_synapses: int
    width: int  # the slots of a segment, in whole lanes
    connected: int
    counters: Longs
    # By segment. A free one has no cell. `born` is unique, and breaks ties in place of the segment's number.
    cells: Ints
    sizes: Ints
    leads: Ints
    born: Longs
    used: Longs
    free: Ints
    # By segment and slot. `places` says where in its source's list a synapse is.
    sources: Ints
    permanences: Shorts
    places: Ints
    lists: Ints
    pool: Ints
    # For each power of two, the first of a chain of unused blocks of the pool.
    spare: Ints


class Tally(NamedTuple):
    """`found` lists the segments with at least `lowest` active synapses. `state` is their number."""

    lowest: int
    state: Longs
    counts: Shorts
    found: Ints
    totals: Shorts


@inlined
def _enlarge(table: Store, outgoing: Ints) -> None:
    old, room = outgoing[START], max(2 * outgoing[ROOM], SHORTEST_LIST)
    start = table.spare[lowest_bit(room)] + 0
    if start == NONE:
        start = table.counters[POOL_USED]
        table.counters[POOL_USED] += room
    else:
        table.spare[lowest_bit(room)] = table.pool[start]
    for index in range(outgoing[LENGTH]):
        table.pool[start + index] = table.pool[old + index]
    if outgoing[ROOM]:
        table.pool[old] = table.spare[lowest_bit(outgoing[ROOM])]
        table.spare[lowest_bit(outgoing[ROOM])] = old
    outgoing[START], outgoing[ROOM] = start, room


@inlined
def add_synapse(table: Store, segment: int, source: int, permanence: int) -> None:
    outgoing, slot = advance(table.lists, CELL_FIELDS * source), table.sizes[segment]
    if outgoing[LENGTH] == outgoing[ROOM]:
        _enlarge(table, outgoing)
    synapse, place = segment * table.width + slot, outgoing[LENGTH]
    table.pool[outgoing[START] + place] = segment << SEGMENT_SHIFT | CONNECTED * (permanence >= table.connected) | slot
    table.sources[synapse], table.permanences[synapse], table.places[synapse] = source, permanence, place
    outgoing[LENGTH], table.sizes[segment] = place + 1, slot + 1
    table.counters[SYNAPSES] += 1


@inlined
def _entry_of(table: Store, synapse: int) -> Ints:
    return advance(table.pool, table.lists[CELL_FIELDS * table.sources[synapse] + START] + table.places[synapse])


@inlined
def remove_synapse(table: Store, segment: int, slot: int) -> None:
    """The last entry of the list, and the last synapse of the segment, fill the gaps."""
    synapse = segment * table.width + slot
    outgoing = advance(table.lists, CELL_FIELDS * table.sources[synapse])
    outgoing[LENGTH] -= 1
    moved = table.pool[outgoing[START] + outgoing[LENGTH]]
    table.pool[outgoing[START] + table.places[synapse]] = moved
    table.places[(moved >> SEGMENT_SHIFT) * table.width + (moved & SLOT)] = table.places[synapse]
    table.sizes[segment] -= 1
    last = segment * table.width + table.sizes[segment]
    if last != synapse:
        table.sources[synapse], table.places[synapse] = table.sources[last], table.places[last]
        table.permanences[synapse] = table.permanences[last]
        _entry_of(table, synapse)[0] += synapse - last
    table.counters[SYNAPSES] -= 1


@inlined
def add_segment(table: Store, cell: int, lead: int, born: int) -> int:
    counters = table.counters
    if counters[FREE]:
        counters[FREE] -= 1
        segment = table.free[counters[FREE]] + 0
    else:
        segment = counters[NUMBERS_USED]
        counters[NUMBERS_USED] += 1
    table.cells[segment], table.leads[segment], table.born[segment] = cell, lead, born
    table.lists[CELL_FIELDS * cell + OWNED] += 1
    counters[SEGMENTS] += 1
    return segment


@inlined
def remove_segment(table: Store, segment: int) -> None:
    while table.sizes[segment]:
        remove_synapse(table, segment, table.sizes[segment] - 1)
    table.lists[CELL_FIELDS * table.cells[segment] + OWNED] -= 1
    table.cells[segment], table.born[segment] = NONE, NONE
    table.free[table.counters[FREE]] = segment
    table.counters[FREE] += 1
    table.counters[SEGMENTS] -= 1


@inlined
def has_cell(masks: Longs, shift: int, cell: int) -> int:
    """A set of cells is a word for each column. A cell's number is its column, shifted, and its place in it."""
    return masks[cell >> shift] >> (cell & ((1 << shift) - 1)) & 1


@inlined
def adapt(table: Store, segment: int, active: Longs, shift: int, if_active: int, otherwise: int) -> None:
    """Change each permanence by one amount or the other. A synapse that falls to zero is removed."""
    first, size, any_lost = segment * table.width, table.sizes[segment], 0
    for at in range(first, first + size, WIDTH):
        # Slots past the end hold cells that were once sources, so they are safe to look up.
        word, filled = 0, (1 << min(first + size - at, WIDTH)) - 1
        for lane in range(WIDTH):
            word |= has_cell(active, shift, table.sources[at + lane]) << lane
        old = load(table.permanences, at)
        new = minimum(where(lanes_set(word), old + if_active, old + otherwise), FULL)
        store(table.permanences, at, new)
        any_lost |= bits(new <= 0) & filled
        crossed = (bits(old < table.connected) ^ bits(new < table.connected)) & filled
        while crossed:
            _entry_of(table, at + lowest_bit(crossed))[0] ^= CONNECTED
            crossed &= crossed - 1
    if any_lost:
        for slot in range(size - 1, -1, -1):
            if table.permanences[first + slot] <= 0:
                remove_synapse(table, segment, slot)


@inlined
def count_activity(table: Store, tally: Tally, cells: Ints, count: int, gathered: Ints) -> None:
    """Visits only the synapses of these cells. Their lists are joined first, as short loops would mispredict."""
    length = 0
    for index in range(count):
        outgoing = advance(table.lists, CELL_FIELDS * cells[index])
        entries, size = advance(table.pool, outgoing[START]), outgoing[LENGTH]
        store(gathered, length, load(entries, 0))
        store(gathered, length + WIDTH, load(entries, WIDTH))
        for at in range(2 * WIDTH, size, WIDTH):
            store(gathered, length + at, load(entries, at))
        length += size
    counts, found = tally.counts, 0
    for index in range(length):
        counts[gathered[index] >> SEGMENT_SHIFT] += (gathered[index] & CONNECTED) + 1
    # The counts are read back and cleared by whichever way is shorter.
    if table.counters[NUMBERS_USED] < SWEPT_PER_SYNAPSE * length:
        for at in range(0, table.counters[NUMBERS_USED], WIDTH):
            word = bits(load(counts, at) & SLOT >= tally.lowest)
            while word:
                tally.found[found], tally.totals[found] = at + lowest_bit(word), counts[at + lowest_bit(word)]
                word &= word - 1
                found += 1
            store(counts, at, like(0, counts))
    else:
        for index in range(length):
            segment = gathered[index] >> SEGMENT_SHIFT
            tally.found[found], tally.totals[found] = segment, counts[segment]
            found += counts[segment] & SLOT >= tally.lowest
            counts[segment] = 0
    tally.state[0] = found


@inlined
def active_synapses(tally: Tally, index: int) -> int:
    return tally.totals[index] & SLOT


@inlined
def connected_synapses(tally: Tally, index: int) -> int:
    """Those among the active ones."""
    return tally.totals[index] >> 8 & SLOT


class Edit(NamedTuple):
    table: Store
    segments: Longs


@RecordKernel
def edit_store(count: int, adding: int, edit: Edit) -> None:
    """Remove these segments; or else enter in the index those whose rows have just been filled in."""
    table = edit.table
    for index in range(count):
        segment = edit.segments[index]
        if adding:
            add_segment(table, table.cells[segment], table.leads[segment], table.born[segment])
            size, table.sizes[segment] = table.sizes[segment], 0
            for synapse in range(segment * table.width, segment * table.width + size):
                add_synapse(table, segment, table.sources[synapse], table.permanences[synapse])
        else:
            remove_segment(table, segment)
