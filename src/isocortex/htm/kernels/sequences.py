"""The temporal memory's step, in today's form (Hawkins and Ahmad 2016) and in three phases (Price 2011, 1.4.2)."""

from isocortex.engine.cpu.calls import RecordKernel, wait_for_all
from isocortex.engine.native.lanes import Ints, Longs, advance, count_bits, inlined, lowest_bit
from isocortex.htm.kernels.learning import enqueue, settle_queue
from isocortex.htm.kernels.region import (
    BEST,
    BEST_BORN,
    CELL,
    CLOCK,
    CONFIRMED,
    CONTEST_FIELDS,
    DONE,
    FAILED,
    FATE,
    HAS_ROOM,
    HOLDS,
    NOTICE_FIELDS,
    OPEN_AT,
    PENDING,
    QUEUED,
    SCORE,
    UPDATE_FIELDS,
    Region,
    cells_at,
    columns_at,
    drawn,
    winners_at,
)
from isocortex.htm.kernels.synapses import (
    CELL_FIELDS,
    NONE,
    OWNED,
    POOL_USED,
    SEGMENTS,
    SHORTEST_LIST,
    SYNAPSES,
    active_synapses,
    connected_synapses,
    count_activity,
    has_cell,
)

# The halves of a step, which a lone thread runs for one shard after another. RECOUNT follows a change from outside.
ACTIVATE, PREDICT, RECOUNT, TOGETHER = 1, 2, 4, 8
NOTHING, ACTIVE_CELLS, PREDICTED_CELLS, OUTPUT_CELLS = range(4)
# In a contest's score: the segment is active, and the contest has been answered.
IS_ACTIVE, ANSWERED = 256, 512


@inlined
def _contest(region: Region, cell: int, lead: int) -> Longs:
    """A column's segments compete to predict the next step; a cell's own, to predict each later one."""
    rules = region.rules
    number = cell >> rules.shift if lead == 1 else rules.columns + cell * (rules.steps_ahead - 1) + lead - 2
    return advance(region.contests, CONTEST_FIELDS * number)


@inlined
def _review_segments(region: Region, now: int) -> None:
    """Judge what the last step's segments said, now that the columns are known."""
    rules, table, tally = region.rules, region.table, region.learned
    active = cells_at(region.active, rules, now)
    for index in range(tally.state[0]):
        segment = tally.found[index]
        cell, born, count = table.cells[segment], table.born[segment], active_synapses(tally, index)
        is_active = connected_synapses(tally, index) >= rules.activation_threshold
        column, matches = cell >> rules.shift, count >= rules.min_threshold
        if rules.three_phase or (active[column] and not region.predicted[column]):
            contest, score = _contest(region, cell, table.leads[segment]), count + IS_ACTIVE * is_active
            is_best = contest[OPEN_AT] != now or score > contest[SCORE]
            if (is_active or matches) and (is_best or (score == contest[SCORE] and born < contest[BEST_BORN])):
                contest[OPEN_AT], contest[SCORE], contest[BEST], contest[BEST_BORN] = now, score, segment, born
        elif active[column]:
            if is_active:
                enqueue(region, cell, segment, born, 1, now - 1, rules.new_synapses - count, CONFIRMED)
        elif matches and rules.punishment:
            enqueue(region, cell, segment, born, 1, now - 1, 0, FAILED)


@inlined
def _fresh_cell(region: Region, column: int, now: int) -> int:
    """For a column with no matching segment: one of the cells with the fewest segments."""
    rules, first = region.rules, column << region.rules.shift
    if rules.three_phase:
        # A sequence always starts on the same cell, or it would be learned anew each time.
        if not columns_at(region, now - 1)[0]:
            return first
    elif cells_at(region.winners, rules, now - 1)[column]:
        # Likewise a column that stays on keeps its cell.
        return first + lowest_bit(cells_at(region.winners, rules, now - 1)[column])
    owned, start = advance(region.table.lists, CELL_FIELDS * first + OWNED), drawn(rules.seed, now, column, rules.cells)
    least = 1 << 62
    for cell in range(rules.cells):
        least = min(least, owned[CELL_FIELDS * cell] << 12 | ((cell - start) & ((1 << rules.shift) - 1)) << 6 | cell)
    return first + (least & 63)


@inlined
def _activate(region: Region, columns: Ints, count: int, learn: int) -> int:
    """Phase 1: activate the predicted cells of each column, or else all, and choose those that learn."""
    rules, now, hits = region.rules, region.counters[CLOCK] + 1, 0
    active, winners = cells_at(region.active, rules, now), cells_at(region.winners, rules, now)
    listed = columns_at(region, now)
    for index in range(1, listed[0] + 1):
        if region.first <= listed[index] < region.end:
            active[listed[index]] = winners[listed[index]] = 0
    listed[0] = count
    for index in range(count):
        column = listed[index + 1] = columns[index]
        if region.first <= column < region.end:
            active[column] = region.predicted[column] or rules.all_cells
            hits += region.predicted[column] != 0

    _review_segments(region, now)
    for index in range(count):
        column = columns[index]
        if not region.first <= column < region.end:
            continue
        if region.predicted[column] and not (rules.three_phase and learn):
            winners[column] = region.predicted[column]
            continue
        best = _contest(region, column << rules.shift, 1)
        segment, score = (best[BEST], best[SCORE]) if best[OPEN_AT] == now else (NONE, 0)
        cell = _fresh_cell(region, column, now) if segment == NONE else region.table.cells[segment] + 0
        winners[column] = 1 << (cell - (column << rules.shift))
        active[column] |= winners[column]
        # An active segment's update is in the queue already.
        if score < IS_ACTIVE:
            enqueue(region, cell, segment, best[BEST_BORN], 1, now - 1, rules.new_synapses - score, CONFIRMED)
    if not learn:
        region.counters[QUEUED] = 0
    settle_queue(region, now)
    region.counters[CLOCK] = now
    return hits


@inlined
def _list_cells(region: Region, sets: Longs, now: int, cells: Ints) -> int:
    columns, masks, count = columns_at(region, now), cells_at(sets, region.rules, now), 0
    for index in range(1, columns[0] + 1):
        word, first = masks[columns[index]], columns[index] << region.rules.shift
        if word == region.rules.all_cells:
            for cell in range(region.rules.cells):
                cells[count + cell] = first + cell
            count += region.rules.cells
        else:
            for _ in range(count_bits(word)):
                cells[count] = first + lowest_bit(word)
                word &= word - 1
                count += 1
    return count


@inlined
def _predict(region: Region) -> None:
    """Phase 2: a cell with an active segment is predictive."""
    rules, table, tally, now = region.rules, region.table, region.activity, region.counters[CLOCK]
    winners = advance(winners_at(region, now), 1)
    won = winners_at(region, now)[0] = _list_cells(region, region.winners, now, winners)
    for index in range(1, won):
        other = drawn(rules.seed + 2, now, index, index + 1)
        winners[index], winners[other] = winners[other], winners[index]
    count_activity(table, tally, region.listed, _list_cells(region, region.active, now, region.listed), region.gathered)
    if rules.three_phase:
        count_activity(table, region.learned, winners, won, region.gathered)

    for index in range(1, region.predicting[0] + 1):
        region.predicted[region.predicting[index]] = 0
    count = 0
    for index in range(tally.state[0]):
        segment = tally.found[index]
        if connected_synapses(tally, index) >= rules.activation_threshold:
            column = table.cells[segment] >> rules.shift
            word = (table.leads[segment] - 1) * rules.columns + column
            region.predicting[count + 1] = word
            count += region.predicted[word] == 0
            region.predicted[word] |= 1 << (table.cells[segment] - (column << rules.shift))
    region.predicting[0] = count


@inlined
def _queue_predictions(region: Region) -> None:
    """The rest of phase 2: queue a reward for each active segment, and for one that would fire a step earlier."""
    rules, table, tally, now = region.rules, region.table, region.activity, region.counters[CLOCK]
    for index in range(region.counters[QUEUED]):
        update, predicts = advance(region.queue, UPDATE_FIELDS * index), 0
        for lead in range(rules.steps_ahead):
            predicts |= has_cell(advance(region.predicted, lead * rules.columns), rules.shift, update[CELL])
        if not predicts:
            update[FATE] = FAILED
    for index in range(tally.state[0]):
        segment = tally.found[index]
        if connected_synapses(tally, index) >= rules.activation_threshold:
            enqueue(region, table.cells[segment], segment, table.born[segment], table.leads[segment], now, 0, PENDING)
    for index in range(region.learned.state[0]):
        segment = region.learned.found[index]
        cell, lead = table.cells[segment], table.leads[segment] + 1
        if lead <= rules.steps_ahead and connected_synapses(region.learned, index) >= rules.activation_threshold:
            best = _contest(region, cell, lead)
            earlier, score = (best[BEST], best[SCORE]) if best[OPEN_AT] == now else (NONE, 0)
            if score < IS_ACTIVE:
                enqueue(region, cell, earlier, best[BEST_BORN], lead, now - 1, rules.new_synapses - score, PENDING)
                best[OPEN_AT], best[SCORE] = now, ANSWERED


@inlined
def room_needed(region: Region) -> tuple[int, int, int]:
    """The most segments, pool entries and queued updates that there can be after the next step."""
    counters, new = region.table.counters, region.counters[QUEUED] + region.records.settings[0]
    updates = new + region.learned.state[0]
    grown = updates * region.rules.new_synapses
    entries = counters[POOL_USED] + 4 * counters[SYNAPSES] + (4 + SHORTEST_LIST) * grown
    return counters[SEGMENTS] + new, entries, updates + 2 * region.rules.three_phase * (counters[SEGMENTS] + new)


@inlined
def _all_have_room(region: Region) -> bool:
    segments, entries, updates = room_needed(region)
    notice, held, have_room = advance(region.notices, NOTICE_FIELDS * region.member.number), 0, 1
    notice[HAS_ROOM] = segments <= region.room[0] and entries <= region.room[1] and updates <= region.room[2]
    notice[HOLDS] = region.table.counters[SEGMENTS]
    wait_for_all(region.member)
    for other in range(region.member.members):
        held += region.notices[NOTICE_FIELDS * other + HOLDS]
        have_room &= region.notices[NOTICE_FIELDS * other + HAS_ROOM]
    return have_room != 0 and held <= region.rules.max_segments


@inlined
def _show_cells(region: Region, shown: int, cells: Longs) -> None:
    rules, active = region.rules, cells_at(region.active, region.rules, region.counters[CLOCK])
    for column in range(region.first, region.end):
        cells[column] = 0 if shown == PREDICTED_CELLS else active[column]
    for lead in range(0 if shown == ACTIVE_CELLS else 1 if shown == PREDICTED_CELLS else rules.steps_ahead):
        predicted = advance(region.predicted, lead * rules.columns)
        for column in range(region.first, region.end):
            cells[column] |= predicted[column]


@RecordKernel
def remember_records(end: int, parts: int, region: Region) -> None:
    """Go on from record DONE. A team stops before a step that might lack room, and after one over the limit."""
    records = region.records
    while not parts & TOGETHER or _all_have_room(region):
        record = region.counters[DONE]
        if record >= end:
            return
        if parts & ACTIVATE:
            columns, count = advance(records.columns, records.starts[record]), records.starts[record + 1]
            records.hits[record] = _activate(region, columns, count - records.starts[record], records.learning[record])
        if parts & TOGETHER:
            wait_for_all(region.member)
        if parts & (PREDICT | RECOUNT):
            _predict(region)
        if not parts & PREDICT:
            return
        if region.rules.three_phase and records.learning[record]:
            _queue_predictions(region)
        if records.settings[1]:
            _show_cells(region, records.settings[1], advance(records.cells, record * region.rules.columns))
        region.counters[DONE] += 1
