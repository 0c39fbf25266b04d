"""The second half of a subfield's frame: lateral pools, and each minicolumn's attractor.

The recall is that of `Attractors`, with a minicolumn in each lane. The trained weights only stretch three axes that
share no element, so their product with a state is a mean over each axis, and no state leaves the first-level cache.
"""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Floats,
    Ints,
    Lanes,
    advance,
    inlined,
    like,
    load,
    load_each,
    maximum,
    minimum,
    store,
    where,
)
from isocortex.models.v1.kernels.layout import (
    AFFERENT,
    ANGLES,
    AXES,
    DISPARITIES,
    DISPARITY,
    ELEMENTS,
    EXPECTATION,
    FAR_POOL,
    FIRST_ORIENTED_POOL,
    GROUPS,
    LATERAL,
    MAGNO_GROUP,
    MATCH_POOL,
    MOST_DISPARITY,
    ORIENTED_POOLS,
    RIVAL_POOL,
    SIDE,
    SLOTS,
    synaptic_sum,
)

# Of equal matches, as on a grating, the one nearest to fixation wins.
COST_PER_PIXEL = 0.002
LATERAL_CELLS = EXPECTATION - LATERAL
FIRST_DIRECTION, FIRST_DEPTH = ELEMENTS - 4, ELEMENTS - 2


class Laterals(NamedTuple):
    """All messages, as (row, value, column, eye) in lines of `line`. Each pool is a run of synapses on them."""

    board: Floats
    line: int
    row: int
    across: int
    ends: Ints
    offsets: Ints
    weights: Floats


class Box(NamedTuple):
    """Elements are taken in `order`, axis by axis, with their axis's sign. Each starts at rest + gain * its cell."""

    order: Ints
    pulls: Floats
    decay: float
    steps: int
    rests: Floats
    gains: Floats


class Concluding(NamedTuple):
    laterals: Laterals
    box: Box
    # Responses are divided by the floor, plus the far pool, plus a share of the strongest rival nearby.
    floor: float
    rival_share: float
    # Each begins with (subfield, row).
    complex_cells: Floats
    expectation: Floats
    percepts: Floats
    depths: Floats
    # Scratch. With a `stride`, each minicolumn's `cells` are kept.
    cells: Floats
    stride: int
    context: Floats
    state: Floats
    matches: Floats


@inlined
def _pool(laterals: Laterals, board: Floats, pool: int) -> Lanes:
    first = laterals.ends[pool]
    return synaptic_sum(board, laterals.offsets, laterals.weights, first, laterals.ends[pool + 1] - first)


@inlined
def _strongest(laterals: Laterals, board: Floats, pool: int) -> Lanes:
    strongest = like(0.0, board)
    for synapse in range(laterals.ends[pool], laterals.ends[pool + 1]):
        strongest = maximum(load(board, laterals.offsets[synapse]), strongest)
    return strongest


@inlined
def _fuse(job: Concluding, board: Floats, depth: Floats) -> None:
    """The winning disparity and its lead over the mean; then the tuned, tuned-zero, near and far cells."""
    for shift in range(DISPARITIES):
        store(job.matches, shift * WIDTH, _pool(job.laterals, advance(board, shift * job.laterals.line), MATCH_POOL))
    best, winner = like(-2.0, board), like(0.0, board)
    mean = winner
    for shift in range(DISPARITIES):
        match = load(job.matches, shift * WIDTH)
        before = load(job.matches, abs(shift - 1) * WIDTH)
        after = load(job.matches, (DISPARITIES - 1 - abs(DISPARITIES - 2 - shift)) * WIDTH)
        peak = (after - before) * 0.5 / maximum(match * 2.0 - before - after, 1e-6)
        bid = match - COST_PER_PIXEL * abs(shift - MOST_DISPARITY)
        winner = where(bid > best, minimum(maximum(peak, -0.5), 0.5) + (shift - MOST_DISPARITY), winner)
        best = maximum(bid, best)
        mean += match * (1 / DISPARITIES)
    store(depth, 0, winner)
    store(depth, WIDTH, best - mean)
    tuned = maximum(best, 0.0)
    store(job.context, DISPARITY * WIDTH, tuned)
    store(job.context, (DISPARITY + 1) * WIDTH, maximum(load(job.matches, MOST_DISPARITY * WIDTH), 0.0))
    store(job.context, (DISPARITY + 2) * WIDTH, tuned * minimum(maximum(winner - 0.5, 0.0), 1.0))
    store(job.context, (DISPARITY + 3) * WIDTH, tuned * minimum(maximum(-winner - 0.5, 0.0), 1.0))


@inlined
def _receive(laterals: Laterals, board: Floats, end: int, far: Lanes, norm: Lanes, cells: Floats) -> None:
    first = FIRST_ORIENTED_POOL + end * ORIENTED_POOLS
    for pool in range(ORIENTED_POOLS):
        store(cells, pool * WIDTH, _pool(laterals, board, first + pool))
    ahead, behind, left, right, own, contour, near = load_each(cells, 0, WIDTH, ORIENTED_POOLS)
    weaker, stronger = minimum(ahead, behind), maximum(ahead, behind)
    pools = own, weaker, stronger, contour, minimum(left, right), maximum(left, right), near, far
    for cell in range(LATERAL_CELLS):
        store(cells, cell * WIDTH, pools[cell] / (pools[cell] + norm))


@inlined
def _gather(job: Concluding, slot: int, edges: Floats, divisor: Lanes, expected: Lanes, cells: Floats) -> None:
    """The cell behind each element. Disparity and laterals act only in so far as the minicolumn is driven."""
    drive = like(0.0, edges)
    for group in range(GROUPS):
        edge = load(edges, group * WIDTH)
        response = edge / (abs(edge) + divisor)
        store(cells, (AFFERENT + group) * WIDTH, abs(response))
        if group == 0 or group == MAGNO_GROUP:
            store(cells, (AFFERENT + GROUPS + group // MAGNO_GROUP) * WIDTH, response)
        drive += abs(edge)
    gate = drive / (drive + divisor * GROUPS)
    for element in range(DISPARITY, LATERAL):
        store(cells, element * WIDTH, load(job.context, element * WIDTH) * gate)
    # Laterals change smoothly from slot to slot. A jump between functional columns would be seen as a contour.
    share = gate * ((slot + 0.5) / SLOTS)
    for element in range(LATERAL, EXPECTATION):
        before, after = load_each(job.context, element * WIDTH, LATERAL_CELLS * WIDTH, 2)
        store(cells, element * WIDTH, before * (gate - share) + after * share)
    for element in range(EXPECTATION, ELEMENTS):
        store(cells, element * WIDTH, expected)


@inlined
def _clip(values: Lanes) -> Lanes:
    return minimum(maximum(values, -1.0), 1.0)


@inlined
def _step(box: Box, state: Floats, axis: int, first: int, last: int, place: Lanes) -> Lanes:
    """Move the elements of one axis, and give the state's new place along it."""
    pull, even = place * box.pulls[axis], like(0.0, state)
    odd, decay = even, like(box.decay, state)
    for at in range(first * WIDTH, last * WIDTH, 2 * WIDTH):
        one, other = _clip(load(state, at) * decay + pull), _clip(load(state, at + WIDTH) * decay + pull)
        store(state, at, one)
        store(state, at + WIDTH, other)
        even, odd = even + one, odd + other
    return (even + odd) * (1 / (last - first))


@inlined
def _start(box: Box, cells: Floats, state: Floats, first: int, last: int) -> Lanes:
    total = like(0.0, state)
    for at in range(first, last):
        value = _clip(load(cells, box.order[at] * WIDTH) * box.gains[at] + box.rests[at])
        store(state, at * WIDTH, value)
        total += value
    return total * (1 / (last - first))


@inlined
def _recall(box: Box, cells: Floats, state: Floats, percept: Floats) -> None:
    """A percept is the state's place along an axis, averaged over the steps, so that arriving early counts for more."""
    a = _start(box, cells, state, 0, FIRST_DIRECTION)
    b = _start(box, cells, state, FIRST_DIRECTION, FIRST_DEPTH)
    c = _start(box, cells, state, FIRST_DEPTH, ELEMENTS)
    presence = direction = depth = like(0.0, state)
    for _ in range(box.steps):
        a = _step(box, state, 0, 0, FIRST_DIRECTION, a)
        b = _step(box, state, 1, FIRST_DIRECTION, FIRST_DEPTH, b)
        c = _step(box, state, 2, FIRST_DEPTH, ELEMENTS, c)
        presence, direction, depth = presence + a, direction + b, depth + c
    store(percept, 0, presence * (1 / box.steps))
    store(percept, WIDTH, direction * (1 / box.steps))
    store(percept, 2 * WIDTH, depth * (1 / box.steps))


@RecordKernel
def v1_minicolumns(first: int, last: int, job: Concluding) -> None:
    laterals = job.laterals
    for row in range(first * SIDE, last * SIDE):
        top, column = row // SIDE // laterals.across * SIDE, row // SIDE % laterals.across
        board = advance(laterals.board, (top + row % SIDE) * laterals.row + column * WIDTH)
        far = _pool(laterals, board, FAR_POOL)
        norm = far + job.floor
        divisor = norm + _strongest(laterals, board, RIVAL_POOL) * job.rival_share
        _fuse(job, board, advance(job.depths, row * 2 * WIDTH))
        for angle in range(ANGLES):
            for end in range(2):
                heard = advance(job.context, (LATERAL + end * LATERAL_CELLS) * WIDTH)
                _receive(laterals, board, 2 * angle + end, far, norm, heard)
            stack = row * ANGLES + angle
            for minicolumn in range(stack * SLOTS, (stack + 1) * SLOTS):
                cells = advance(job.cells, (minicolumn - first * SIDE * ANGLES * SLOTS) * job.stride)
                edges = advance(job.complex_cells, minicolumn * GROUPS * WIDTH)
                _gather(job, minicolumn % SLOTS, edges, divisor, load(job.expectation, stack * WIDTH), cells)
                _recall(job.box, cells, job.state, advance(job.percepts, minicolumn * AXES * WIDTH))
