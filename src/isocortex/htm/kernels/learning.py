"""Changes to segments. Both forms of temporal memory queue them; today's form applies its queue at once."""

from isocortex.engine.native.lanes import Longs, advance, inlined
from isocortex.htm.kernels.region import (
    BORN,
    CELL,
    CONFIRMED,
    FAILED,
    FATE,
    GROWS,
    LEAD,
    MARK,
    QUEUED,
    SEGMENT,
    STEP,
    UPDATE_FIELDS,
    Region,
    cells_at,
    drawn,
    winners_at,
)
from isocortex.htm.kernels.synapses import (
    FULL,
    NONE,
    adapt,
    add_segment,
    add_synapse,
    has_cell,
    remove_segment,
    remove_synapse,
)

CELL_SHIFT, STEP_SHIFT = 4, 30


@inlined
def enqueue(region: Region, cell: int, segment: int, born: int, lead: int, step: int, grows: int, fate: int) -> None:
    update = advance(region.queue, UPDATE_FIELDS * region.counters[QUEUED])
    update[CELL], update[SEGMENT], update[BORN], update[LEAD] = cell, segment, born, lead
    update[STEP], update[GROWS], update[FATE] = step, grows, fate
    region.counters[QUEUED] += 1


@inlined
def _may_connect(region: Region, cell: int, source: int) -> bool:
    rules = region.rules
    own, other = cell >> rules.shift, source >> rules.shift
    if rules.three_phase and own == other:
        return False
    if rules.radius < 0:
        return True
    down, across = (
        own // rules.grid_width - other // rules.grid_width,
        own % rules.grid_width - other % rules.grid_width,
    )
    return max(abs(down), abs(across)) <= rules.radius


@inlined
def _make_room(region: Region, segment: int, active: Longs) -> bool:
    """Remove the weakest synapse from a cell that was not active, if there is one."""
    table, weakest, lowest = region.table, NONE, FULL + 1
    for slot in range(table.sizes[segment]):
        synapse = segment * table.width + slot
        if table.permanences[synapse] < lowest and not has_cell(active, region.rules.shift, table.sources[synapse]):
            weakest, lowest = slot, table.permanences[synapse] + 0
    if weakest != NONE:
        remove_synapse(table, segment, weakest)
    return weakest != NONE


@inlined
def _are_coprime(first: int, second: int) -> bool:
    while second:
        first, second = second, first % second
    return first == 1


@inlined
def _grow(region: Region, segment: int, step: int, wanted: int, active: Longs) -> None:
    """Add synapses from that step's winners, by walking their random order with a random start and stride."""
    rules, table, winners, taken = region.rules, region.table, winners_at(region, step), region.taken
    cell, count, sources = table.cells[segment], winners[0], advance(table.sources, segment * table.width)
    # The cells that it already has synapses from are marked with a number that no other call uses.
    region.counters[MARK] += 1
    mark = region.counters[MARK]
    for slot in range(table.sizes[segment]):
        taken[sources[slot]] = mark
    at, stride = drawn(rules.seed + 1, step, cell, count), 1 + drawn(rules.seed + 3, step, cell, count)
    while not _are_coprime(stride, count):
        stride -= 1
    for _ in range(count):
        at += stride - count * (at + stride >= count)
        source = winners[at + 1]
        if taken[source] != mark and _may_connect(region, cell, source):
            if table.sizes[segment] == table.most_synapses and not _make_room(region, segment, active):
                break
            add_synapse(table, segment, source, rules.initial)
            wanted -= 1
            if not wanted:
                break


@inlined
def _apply(region: Region, update: Longs, now: int) -> None:
    rules, table, segment, step = region.rules, region.table, update[SEGMENT], update[STEP]
    confirmed, active = update[FATE] == CONFIRMED, cells_at(region.active, rules, step)
    if segment == NONE:
        if not (confirmed and winners_at(region, step)[0]):
            return
        born = step << STEP_SHIFT | update[CELL] << CELL_SHIFT | update[LEAD]
        segment = add_segment(table, update[CELL], update[LEAD], born)
    elif table.born[segment] != update[BORN]:
        return
    if_active = rules.increment if confirmed else -rules.punishment
    adapt(table, segment, active, rules.shift, if_active, -rules.decrement * confirmed)
    if confirmed:
        table.used[segment] = now
        if update[GROWS] > 0:
            _grow(region, segment, step, update[GROWS], active)
    if table.sizes[segment] < region.activity.lowest:
        remove_segment(table, segment)


@inlined
def settle_queue(region: Region, now: int) -> None:
    """Phase 3: reinforce a cell's updates once it wins, weaken them once it stops predicting, and drop old ones."""
    rules, kept = region.rules, 0
    winners = cells_at(region.winners, rules, now)
    for index in range(region.counters[QUEUED]):
        update = advance(region.queue, UPDATE_FIELDS * index)
        if update[FATE] != FAILED and has_cell(winners, rules.shift, update[CELL]):
            update[FATE] = CONFIRMED
        if update[FATE] == CONFIRMED or update[FATE] == FAILED:
            _apply(region, update, now)
        elif now - update[STEP] < rules.depth - 2:
            for field in range(UPDATE_FIELDS):
                region.queue[UPDATE_FIELDS * kept + field] = update[field]
            kept += 1
    region.counters[QUEUED] = kept
