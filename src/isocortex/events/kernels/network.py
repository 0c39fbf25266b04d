"""Carry each event through a graph of stages, and everything that it causes, before the next one."""

import math
from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Floats,
    Lanes,
    Longs,
    advance,
    bits,
    inlined,
    like,
    load,
    longs_at,
    lowest_bit,
    maximum,
    minimum,
    store,
    where,
)
from isocortex.events.kernels.addresses import packed, unpacked

NEVER, LONG_AGO = 2**63 - 1, -(2**62)
# Neurons keep times as float32 since an epoch, which moves before whole microseconds would be lost.
EPOCH_LENGTH = 1 << 23
# Python gets a turn, for Ctrl-C, after so many events.
TURN = 1 << 20

# The words of `status`. INPUTS is the address of pairs of an array's address and length. PART is the present pair, and
# NEXT its first event not yet taken. Each array after the first starts from rest, and needs empty delay lines.
INPUTS, PART, NEXT, UNTIL, IS_DONE, NOW, EPOCH, HEAD, TAIL, LOGGED, DUE, FREE, FREE_COUNT, STATUS_WORDS = range(14)
# The words of a stage. A delay line is a linked list from OLDEST to NEWEST. PLACES is where `tables`
# has the address of each neuron in a row.
FIRST_LINK, END_LINK, IS_RECORDED, EMITTED, FIRST_NEURON, ROW, CHANNELS, IS_SIGNED, SUBTRACTS = range(9)
DELAY, OLDEST, NEWEST, WINDOW, REFRACTORY, MEMORY, PLACES, STAGE_WORDS = range(9, 17)
# The words of a link. COLUMNS, ROWS and KINDS are places in `tables`.
KIND, TARGET, COLUMNS, ROWS, KINDS, WEIGHTS, WEIGHT_ROW, WEIGHT_PLANE, SIDE, RECTIFIES, LINK_WORDS = range(11)
SYNAPSES, ROUTE, DELAY_LINE, COINCIDENCE = range(4)


class Graph(NamedTuple):
    status: Longs
    stages: Longs
    links: Longs
    tables: Longs
    weights: Floats
    # Sixteen of -1 then of 0, and likewise of 1. A slice of it gives an event's sign to the lanes in use.
    signs: Floats
    line_count: int
    lines: Longs
    # The most events that one event can cause at once.
    burst: int
    # Pairs of stage and address, of the present instant.
    queue_room: int
    queue: Longs
    # Triples of time, address and next entry.
    delayed: Longs
    log_room: int
    log: Longs
    # For each logged event, its stage and its part.
    log_sources: Longs
    # For each coincidence detector: its last input on either side, and when it may fire again.
    memory_size: int
    memory: Longs
    neuron_count: int
    state: Floats
    updated: Floats
    threshold: Floats
    leak: Floats
    refractory: Floats
    ready: Floats
    # By stage.
    floors: Floats


@inlined
def _emit(graph: Graph, stage: int, address: int) -> None:
    tail = graph.status[TAIL]
    graph.queue[2 * tail], graph.queue[2 * tail + 1], graph.status[TAIL] = stage, address, tail + 1


@inlined
def _fire(graph: Graph, target: int, place: int, y: int) -> None:
    stage = advance(graph.stages, target * STAGE_WORDS)
    neuron = stage[FIRST_NEURON] + y * stage[ROW] + place
    state = graph.state[neuron]
    graph.state[neuron] = (state - math.copysign(graph.threshold[neuron], state)) * stage[SUBTRACTS]
    graph.ready[neuron] = graph.updated[neuron] + graph.refractory[neuron]
    _emit(graph, target, graph.tables[stage[PLACES] + place] | packed(0, y, int(state > 0), 0))


@inlined
def _integrate(
    graph: Graph, neuron: int, drive: Lanes, now: Lanes, mirror: Lanes, floor: Lanes, has_refractory: int
) -> int:
    """Give a bit for each neuron that fires. A refractory one waits at its threshold, for its next input."""
    state, drain = load(graph.state, neuron), (now - load(graph.updated, neuron)) * load(graph.leak, neuron)
    state, threshold = state - minimum(maximum(state, -drain), drain) + drive, load(graph.threshold, neuron)
    state = maximum(state, floor)
    store(graph.updated, neuron, now)
    # A weight of zero is no synapse, and lanes beyond the kernel have none.
    is_over = (maximum(state, state * mirror) >= threshold) & (drive != 0)
    if has_refractory:
        is_waiting = is_over & (now < load(graph.ready, neuron))
        state, is_over = where(is_waiting, minimum(maximum(state, -threshold), threshold), state), is_over ^ is_waiting
    store(graph.state, neuron, state)
    return bits(is_over)


@inlined
def _synapses(graph: Graph, link: Longs, address: int) -> None:
    """The tables give, for a column or row, its first target, their number, and its first tap."""
    x, y, p, c = unpacked(address)
    stage = advance(graph.stages, link[TARGET] * STAGE_WORDS)
    across, down = advance(graph.tables, link[COLUMNS] + 3 * x), advance(graph.tables, link[ROWS] + 3 * y)
    left, length, top, row_length, weight_row = across[0], across[1], down[0], stage[ROW], link[WEIGHT_ROW]
    taps = link[WEIGHTS] + c * link[WEIGHT_PLANE] + down[2] * weight_row + across[2]
    neurons, rows, has_refractory = stage[FIRST_NEURON] + top * row_length + left, down[1], stage[REFRACTORY]
    now, mirror = like(graph.status[NOW] - graph.status[EPOCH], graph.state), like(-stage[IS_SIGNED], graph.state)
    floor = like(graph.floors[link[TARGET]], graph.state)
    for at in range(0, length, WIDTH):
        used = min(length - at, WIDTH)
        sign = load(graph.signs, (2 * (p | link[RECTIFIES]) + 1) * WIDTH - used)
        # Four rows' bits fill a word, and then one unpredictable branch serves them all.
        for first in range(0, rows, 4):
            over = 0
            for row in range(first, min(first + 4, rows)):
                drive = sign * load(graph.weights, taps + at + row * weight_row)
                firing = _integrate(graph, neurons + at + row * row_length, drive, now, mirror, floor, has_refractory)
                over |= firing << WIDTH * (row - first)
            while over:
                bit = lowest_bit(over)
                _fire(graph, link[TARGET], left + at + (bit & WIDTH - 1), top + first + (bit >> 4))
                over &= over - 1


@inlined
def _route(graph: Graph, link: Longs, address: int) -> None:
    """Each table gives a part of the new address, or -1 for an event that does not pass."""
    x, y, p, c = unpacked(address)
    address = graph.tables[link[COLUMNS] + x] | graph.tables[link[ROWS] + y] | graph.tables[link[KINDS] + 2 * c + p]
    if address >= 0:
        _emit(graph, link[TARGET], address)


@inlined
def _postpone(graph: Graph, link: Longs, address: int) -> None:
    line, status, entry = advance(graph.stages, link[TARGET] * STAGE_WORDS), graph.status, graph.status[FREE]
    due, status[FREE] = status[NOW] + line[DELAY], graph.delayed[3 * entry + 2]
    graph.delayed[3 * entry], graph.delayed[3 * entry + 1], graph.delayed[3 * entry + 2] = due, address, -1
    if line[OLDEST] < 0:
        line[OLDEST] = entry
    else:
        graph.delayed[3 * line[NEWEST] + 2] = entry
    line[NEWEST], status[DUE] = entry, min(status[DUE], due)
    status[FREE_COUNT] -= 1


@inlined
def _release(graph: Graph) -> None:
    """Take one due event from the first line that has any."""
    status, due, is_taken = graph.status, NEVER, False
    for number in range(graph.line_count):
        line = advance(graph.stages, graph.lines[number] * STAGE_WORDS)
        entry = line[OLDEST]
        if entry >= 0 and not is_taken and graph.delayed[3 * entry] == status[DUE]:
            _emit(graph, graph.lines[number], graph.delayed[3 * entry + 1])
            line[OLDEST], graph.delayed[3 * entry + 2] = graph.delayed[3 * entry + 2], status[FREE]
            status[FREE], is_taken = entry, True
            status[FREE_COUNT] += 1
        if line[OLDEST] >= 0:
            due = min(due, graph.delayed[3 * line[OLDEST]])
    status[NOW], status[DUE] = status[DUE], due


@inlined
def _coincide(graph: Graph, link: Longs, address: int) -> None:
    x, y, p, c = unpacked(address)
    stage, now = advance(graph.stages, link[TARGET] * STAGE_WORDS), graph.status[NOW]
    times = advance(graph.memory, stage[MEMORY] + 3 * (2 * (y * stage[ROW] + x * stage[CHANNELS] + c) + p))
    times[link[SIDE]] = now
    if now - times[1 - link[SIDE]] <= stage[WINDOW] and now >= times[2]:
        times[2] = now + stage[REFRACTORY]
        _emit(graph, link[TARGET], address)


@inlined
def _take_next(graph: Graph) -> bool:
    """At equal times, delayed events come before the input."""
    status, part = graph.status, advance(longs_at(graph.status[INPUTS]), 2 * graph.status[PART])
    events, count = longs_at(part[0]), part[1]
    status[HEAD] = status[TAIL] = 0
    at = status[NEXT]
    if status[DUE] <= (events[2 * at] if at < count else status[UNTIL]):
        _release(graph)
    elif at < count:
        _emit(graph, 0, events[2 * at + 1])
        status[NOW], status[NEXT] = events[2 * at], at + 1
    else:
        return False
    if status[NOW] - status[EPOCH] >= EPOCH_LENGTH:
        for neuron in range(0, graph.neuron_count, WIDTH):
            store(graph.updated, neuron, load(graph.updated, neuron) - (status[NOW] - status[EPOCH]))
            store(graph.ready, neuron, load(graph.ready, neuron) - (status[NOW] - status[EPOCH]))
        status[EPOCH] = status[NOW]
    return True


@inlined
def _begin_next_part(graph: Graph) -> None:
    graph.status[PART] += 1
    graph.status[NEXT] = graph.status[EPOCH] = 0
    for neuron in range(graph.neuron_count):
        graph.state[neuron] = graph.updated[neuron] = graph.ready[neuron] = 0.0
    for word in range(graph.memory_size):
        graph.memory[word] = LONG_AGO


@RecordKernel
def carry_events(parts: int, unused: int, graph: Graph) -> None:
    """It returns early, without IS_DONE, when a buffer might overflow. No event is lost."""
    status = graph.status
    for _ in range(TURN):
        if status[HEAD] == status[TAIL] and not _take_next(graph):
            if status[PART] == parts - 1:
                status[IS_DONE] = 1
                return
            _begin_next_part(graph)
            continue
        is_full = status[TAIL] + graph.burst > graph.queue_room or status[LOGGED] == graph.log_room
        if is_full or status[FREE_COUNT] < graph.line_count:
            return
        source, address = graph.queue[2 * status[HEAD]], graph.queue[2 * status[HEAD] + 1]
        stage = advance(graph.stages, source * STAGE_WORDS)
        status[HEAD] += 1
        stage[EMITTED] += 1
        if stage[IS_RECORDED]:
            at = status[LOGGED]
            graph.log[2 * at], graph.log[2 * at + 1] = status[NOW], address
            graph.log_sources[2 * at], graph.log_sources[2 * at + 1] = source, status[PART]
            status[LOGGED] = at + 1
        for number in range(stage[FIRST_LINK], stage[END_LINK]):
            link = advance(graph.links, number * LINK_WORDS)
            if link[KIND] == SYNAPSES:
                _synapses(graph, link, address)
            elif link[KIND] == ROUTE:
                _route(graph, link, address)
            elif link[KIND] == DELAY_LINE:
                _postpone(graph, link, address)
            else:
                _coincide(graph, link, address)
