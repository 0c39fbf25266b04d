"""The state of a temporal memory, as its kernel sees it. Each shard owns a range of columns and their segments."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import Member
from isocortex.engine.native.lanes import Ints, Longs, advance, inlined
from isocortex.htm.kernels.synapses import Store, Tally

# A shard's counters.
CLOCK, QUEUED, DONE, MARK, SHARD_COUNTERS = range(5)
# A queued update. SEGMENT is NONE for a new one, STEP is when the cells that it looks at were active, and GROWS is
# the number of synapses to add.
CELL, SEGMENT, BORN, LEAD, STEP, GROWS, FATE, UPDATE_FIELDS = range(8)
PENDING, CONFIRMED, FAILED = range(3)
# The best segment so far in some contest, which is open only at one step.
OPEN_AT, SCORE, BEST, BEST_BORN, CONTEST_FIELDS = range(5)
# What each shard tells the others before a step.
HAS_ROOM, HOLDS, NOTICE_FIELDS = 0, 1, 16
LOW_BITS = (1 << 31) - 1


class Rules(NamedTuple):
    columns: int
    grid_width: int
    cells: int
    shift: int
    all_cells: int
    three_phase: int
    steps_ahead: int
    # How many steps of activity are kept.
    depth: int
    activation_threshold: int
    min_threshold: int
    new_synapses: int
    initial: int
    increment: int
    decrement: int
    punishment: int
    radius: int  # negative for none
    max_segments: int
    seed: int


class Records(NamedTuple):
    """The records of one call. `shown` picks a set of cells to copy to `cells` at each."""

    settings: Longs  # the most active columns of any record, and `shown`
    starts: Longs
    columns: Ints
    learning: Ints
    hits: Ints
    cells: Longs


class Region(NamedTuple):
    rules: Rules
    # Sets of cells: by step and column, and by steps ahead and column.
    active: Longs
    winners: Longs
    predicted: Longs
    notices: Longs
    # The rest is the shard's own.
    member: Member
    first: int
    end: int
    records: Records
    counters: Longs
    table: Store
    room: Longs  # for segments, pool entries and updates
    activity: Tally
    # In the three-phase form, the tally of the winner cells alone.
    learned: Tally
    queue: Longs
    contests: Longs
    # By step: a count, then the active columns; and a count, then the winner cells in a random order.
    past_columns: Ints
    past_winners: Ints
    predicting: Ints
    listed: Ints
    gathered: Ints
    taken: Longs


@inlined
def cells_at(sets: Longs, rules: Rules, step: int) -> Longs:
    return advance(sets, step % rules.depth * rules.columns)


@inlined
def columns_at(region: Region, step: int) -> Ints:
    return advance(region.past_columns, step % region.rules.depth * (region.rules.columns + 1))


@inlined
def winners_at(region: Region, step: int) -> Ints:
    rules = region.rules
    return advance(region.past_winners, step % rules.depth * (rules.columns * rules.cells + 1))


@inlined
def _mixed(value: int) -> int:
    value = ((value ^ value >> 15) & LOW_BITS) * 0x2C1B3C6D & LOW_BITS
    value = (value ^ value >> 12) * 0x297A2D39 & LOW_BITS
    return value ^ value >> 15


@inlined
def drawn(seed: int, step: int, index: int, count: int) -> int:
    """A number below `count` that depends on nothing else, so not on the order of work."""
    return _mixed(_mixed(_mixed(seed) + (step & LOW_BITS)) + index) * count >> 31
