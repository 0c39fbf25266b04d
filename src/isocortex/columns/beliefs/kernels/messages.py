"""Max-product messages in the log domain: equations 1 to 6 of the Air Force Research Laboratory's report.

Equations 2, 3 and 5 come to `λ_out[j] = max_k (P[j, k] + λ_product[k])`, and 2 and 4 to the same with the transposed
table, so a table is kept both ways and nothing is scattered. Its rows are sorted by length, and sixteen make a slice.
With one case the lanes are the rows of a slice. With many they are sixteen cases.
"""

import math
from typing import NamedTuple

from isocortex.engine.cpu.calls import Member, RecordKernel, wait_for_all
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Floats,
    Ints,
    Lanes,
    Longs,
    Shorts,
    advance,
    as_ints,
    inlined,
    lanes_set,
    like,
    load,
    maximum,
    prefetch,
    store,
    store_each,
    where,
)

# The columns of `nodes`. OWN and MESSAGE are where its vectors start; UP and DOWN, its tables' first slices.
PARENT, STATES, PADDED, OWN, MESSAGE, UP, DOWN, FIRST_CHILD, END_CHILD, FIELDS = range(10)
IMPOSSIBLE, AHEAD = -math.inf, 32 * WIDTH


class Layout(NamedTuple):
    """Vectors are padded to whole lanes with what is impossible. The last node, of one state, is the root's parent."""

    size: int
    nodes: Longs
    children: Ints
    floors: Doubles
    # By slice, where its entries start; and by row, its place among its table's sorted rows.
    starts: Longs
    places: Shorts
    columns: Shorts
    weights: Floats


class Job(NamedTuple):
    layout: Layout
    member: Member
    # This thread's nodes, children first. The root is not among them.
    order: Ints
    own_count: int
    root: int
    # By node: where its evidence starts in a case's row, or -1.
    observed: Longs
    evidence: Floats
    row: int
    cases: int
    products: Floats
    messages: Floats
    # By case.
    beliefs: Floats
    states: Ints
    # The thread's own.
    maxima: Floats
    expected: Floats


@inlined
def _gather(values: Floats, indices: Shorts, start: int) -> Lanes:
    """Single loads, which outrun the processors' own gathers."""
    picked, pairs = like(0.0, values), as_ints(advance(indices, start))
    for lane in range(WIDTH):
        index = pairs[lane >> 1] >> 16 * (lane & 1) & 0xFFFF
        picked = where(lanes_set(1 << lane), like(values[index], values), picked)
    return picked


@inlined
def _peaks(values: Floats, count: int) -> Lanes:
    peaks = like(IMPOSSIBLE, values)
    for at in range(0, count, WIDTH):
        peaks = maximum(load(values, at), peaks)
    return peaks


@inlined
def _through_table(job: Job, node: int, first: int, values: Floats, count: int, result: Floats, rows: int) -> None:
    """Each row's greatest sum of weight and value. An entry that is left out has the node's floor as its weight."""
    layout, least = job.layout, IMPOSSIBLE
    if layout.floors[node] > IMPOSSIBLE:
        store(job.maxima, 0, _peaks(values, count))
        for lane in range(WIDTH):
            least = max(least, job.maxima[lane] + layout.floors[node])
    for index in range(rows // WIDTH):
        best = like(least, values)
        for at in range(layout.starts[first + index], layout.starts[first + index + 1], WIDTH):
            prefetch(layout.weights, at + AHEAD)
            prefetch(layout.columns, at + AHEAD)
            best = maximum(_gather(values, layout.columns, at) + load(layout.weights, at), best)
        store(job.maxima, index * WIDTH, best)
    for at in range(0, rows, WIDTH):
        store(result, at, _gather(job.maxima, layout.places, first * WIDTH + at))


@inlined
def _multiply(job: Job, node: int, case: int, width: int) -> Floats:
    """Equation 1, for `width` cases side by side."""
    fields = advance(job.layout.nodes, node * FIELDS)
    product, states = advance(job.products, fields[OWN] * width), fields[STATES]
    for at in range(0, fields[PADDED] * width, WIDTH):
        store(product, at, like(0.0, product))
    for at in range(states * width, fields[PADDED] * width):
        product[at] = IMPOSSIBLE
    for lane in range(min(width, job.cases - case) if job.observed[node] >= 0 else 0):
        given = advance(job.evidence, (case + lane) * job.row + job.observed[node])
        for state in range(states):
            product[state * width + lane] = given[state]
    for child in range(fields[FIRST_CHILD], fields[END_CHILD]):
        message = advance(job.messages, job.layout.nodes[job.layout.children[child] * FIELDS + MESSAGE] * width)
        for at in range(0, fields[PADDED] * width, WIDTH):
            store(product, at, load(product, at) + load(message, at))
    return product


@inlined
def _send_up(job: Job, node: int, case: int) -> None:
    fields = advance(job.layout.nodes, node * FIELDS)
    rows, message = job.layout.nodes[fields[PARENT] * FIELDS + PADDED], advance(job.messages, fields[MESSAGE])
    _through_table(job, node, fields[UP], _multiply(job, node, case, 1), fields[PADDED], message, rows)


@inlined
def _take_from_above(job: Job, node: int, beliefs: Floats) -> None:
    fields = advance(job.layout.nodes, node * FIELDS)
    parent, own = advance(job.layout.nodes, fields[PARENT] * FIELDS), advance(beliefs, fields[OWN])
    for at in range(0, parent[PADDED], WIDTH):
        # Equation 6. A state that this node rules out gives NaN, which is taken as impossible.
        others = load(beliefs, parent[OWN] + at) - load(job.messages, fields[MESSAGE] + at)
        store(job.expected, at, maximum(others, IMPOSSIBLE))
    _through_table(job, node, fields[DOWN], job.expected, parent[PADDED], own, fields[PADDED])
    for at in range(0, fields[PADDED], WIDTH):
        store(own, at, load(own, at) + load(job.products, fields[OWN] + at))


@inlined
def _choose(job: Job, node: int, states: Ints, strict: int) -> None:
    """The best state, given the parent's. If `strict`, it is one that the table lists, if any of those is possible."""
    layout, fields = job.layout, advance(job.layout.nodes, node * FIELDS)
    product, best = advance(job.products, fields[OWN]), IMPOSSIBLE
    place = layout.places[fields[UP] * WIDTH + states[fields[PARENT]]] & 0xFFFF
    cuts = advance(layout.starts, fields[UP] + place // WIDTH)
    for at in range(cuts[0] + place % WIDTH, cuts[1], WIDTH):
        if layout.weights[at] + product[layout.columns[at] & 0xFFFF] > best:
            states[node] = layout.columns[at] & 0xFFFF
            best = layout.weights[at] + product[states[node]]
    if best == IMPOSSIBLE or (not strict and best < job.messages[fields[MESSAGE] + states[fields[PARENT]]]):
        for state in range(fields[STATES]):
            if layout.floors[node] + product[state] > best:
                states[node], best = state, layout.floors[node] + product[state]


@RecordKernel
def propagate(passes: int, strict: int, job: Job) -> None:
    """For each case, ripple up and down. The first thread also has the root, as its last node."""
    above, leads = advance(job.layout.nodes, job.layout.size * FIELDS), job.member.number == 0
    for case in range(job.cases):
        beliefs = advance(job.beliefs, case * (above[OWN] + WIDTH))
        states = advance(job.states, case * (job.layout.size + 1))
        for left in range(passes - 1, -1, -1):
            for turn in range(job.own_count + 1):
                if turn == job.own_count:
                    wait_for_all(job.member)
                if turn < job.own_count or leads:
                    _send_up(job, job.order[turn] if turn < job.own_count else job.root, case)
            if leads:
                store(beliefs, above[OWN], load(job.messages, job.layout.nodes[job.root * FIELDS + MESSAGE]))
            for turn in range(job.own_count, -1, -1):
                if turn < job.own_count or leads:
                    node = job.order[turn] if turn < job.own_count else job.root
                    _take_from_above(job, node, beliefs)
                    if left == 0:
                        _choose(job, node, states, strict)
                if turn == job.own_count:
                    wait_for_all(job.member)


@inlined
def _term(layout: Layout, values: Floats, at: int) -> Lanes:
    return load(values, (layout.columns[at] & 0xFFFF) * WIDTH) + layout.weights[at]


@RecordKernel
def rise(first_case: int, end_case: int, job: Job) -> None:
    """Upwards only, sixteen cases at a time. It leaves the root's product as each case's beliefs."""
    layout, root_states = job.layout, job.layout.nodes[job.root * FIELDS + STATES]
    for case in range(first_case, end_case, WIDTH):
        for turn in range(job.own_count):
            node = job.order[turn]
            fields, product = advance(layout.nodes, node * FIELDS), _multiply(job, node, case, WIDTH)
            rows, message = (
                layout.nodes[fields[PARENT] * FIELDS + PADDED],
                advance(job.messages, fields[MESSAGE] * WIDTH),
            )
            least = _peaks(product, fields[STATES] * WIDTH) + layout.floors[node]
            for row in range(0, rows, 4):
                a = b = c = d = least
                cuts = advance(layout.starts, fields[UP] + row // WIDTH)
                for at in range(cuts[0] + row % WIDTH, cuts[1], WIDTH):
                    a, b = maximum(_term(layout, product, at), a), maximum(_term(layout, product, at + 1), b)
                    c, d = maximum(_term(layout, product, at + 2), c), maximum(_term(layout, product, at + 3), d)
                store_each(job.maxima, row * WIDTH, WIDTH, (a, b, c, d))
            for row in range(rows):
                store(
                    message, row * WIDTH, load(job.maxima, (layout.places[fields[UP] * WIDTH + row] & 0xFFFF) * WIDTH)
                )
        product = _multiply(job, job.root, case, WIDTH)
        for lane in range(min(WIDTH, end_case - case)):
            for state in range(root_states):
                job.beliefs[(case + lane) * root_states + state] = product[state * WIDTH + lane]
