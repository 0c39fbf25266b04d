"""Step a block of spiking cells or spike sources."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from isocortex.engine.kernels.control import FAULT, SEED
from isocortex.engine.kernels.elementary import first_draw, small_uniform, step_key
from isocortex.engine.kernels.exchange import FIRST_STEP, ROW_OF_STEP, TABLE
from isocortex.engine.kernels.membranes import MEMBRANES
from isocortex.engine.kernels.neurons import Stepped, Values
from isocortex.engine.kernels.receptors import PARTS
from isocortex.engine.kernels.spike_log import append_lanes, append_spike, close_step, log_end
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Ints,
    Lanes,
    Longs,
    Reals,
    Words,
    advance,
    bits,
    call,
    doubles_at,
    inlined,
    like,
    load,
    load_each,
    load_first,
    longs_at,
    store,
    store_each,
    where,
)

# No membrane comes near this many millivolts unless its integration has failed.
DIVERGED = 1e6
# Poisson counts are found this many thresholds at a time, so that the loop's end is easy to predict.
TAILS_AT_ONCE = 8
# The head of a table from `spiking.pack_rows`.
VARIES, ROW_LENGTH = range(2)


def input_count(parts: tuple[str, ...]) -> int:
    return sum(not PARTS[part].triggered for part in parts)


@functools.cache
def _compose(membrane: str, parts: tuple[str, ...]) -> Callable:
    """One function for a whole cell. Each part takes its share of the state, coefficients and inputs from the front."""
    if not parts:
        finish = MEMBRANES[membrane].step

        @inlined
        def last(state: Values, coefficients: Values, inputs: Values, drive: Values, draw: Lanes) -> Stepped:
            return finish(state, coefficients, drive, draw)

        return last

    advance_part, own_state, names, triggered = PARTS[parts[0]]
    own_coefficients, rest = len(names), _compose(membrane, parts[1:])

    @inlined
    def synaptic(state: Values, coefficients: Values, inputs: Values, drive: Values, draw: Lanes) -> Stepped:
        own, drive = advance_part(state[:own_state], coefficients[:own_coefficients], inputs[0], drive)
        spikes, others = rest(state[own_state:], coefficients[own_coefficients:], inputs[1:], drive, draw)
        return spikes, own + others

    @inlined
    def spike_triggered(state: Values, coefficients: Values, inputs: Values, drive: Values, draw: Lanes) -> Stepped:
        own, drive = advance_part(state[:1], coefficients[:own_coefficients], like(0.0, state[0]), drive)
        spikes, others = rest(state[1:], coefficients[own_coefficients:], inputs, drive, draw)
        return spikes, (own[0] + coefficients[0] * spikes,) + others  # noqa: RUF005

    return spike_triggered if triggered else synaptic


@inlined
def _present(left: int) -> int:
    """A bit for each lane that holds a cell."""
    return (1 << min(left, WIDTH)) - 1


class Composed(NamedTuple):
    step: Callable
    name: str
    inputs: int
    potential: int  # its place in the state
    state_count: int
    coefficient_count: int


def composed(membrane: str, parts: tuple[str, ...]) -> Composed:
    name = "_".join(("cells", membrane, *("".join(word[:3] for word in part.split("_")) for part in parts)))
    potential = sum(PARTS[part].state_count for part in parts)
    coefficients = sum(len(PARTS[part].coefficients) for part in parts) + len(MEMBRANES[membrane].coefficients)
    state_count = potential + len(MEMBRANES[membrane].state)
    return Composed(_compose(membrane, parts), name, input_count(parts), potential, state_count, coefficients)


@inlined
def driven_by(current: Lanes) -> Values:
    # Adding to minus zero changes nothing, so the compiler drops it.
    nothing = like(-0.0, current)
    return nothing, nothing, nothing, current, current, current, nothing


@functools.cache
def cells_kernel(membrane: str, parts: tuple[str, ...]) -> Kernel:
    cell, name, inputs, potential, state_count, coefficient_count = composed(membrane, parts)

    @inlined
    def sweep(block: tuple, arrays: tuple, random: tuple, varies: bool, has_currents: bool, has_ring: bool) -> tuple:
        """Gives the end of the log, and whether any cell diverged."""
        header, step, first, end, stride, apart = block
        scratch, state, coefficients, arriving, currents = arrays
        nothing, logged, diverged = like(-0.0, state), log_end(header, step - 1), 0
        store(scratch, 0, nothing)
        arrived = load_each(scratch, 0, 0, inputs)
        constants = load_each(coefficients, WIDTH, int(coefficients[ROW_LENGTH]), coefficient_count)
        for at in range(first, end, WIDTH):
            if varies:
                constants = load_each(coefficients, WIDTH + at, stride, coefficient_count)
            current = like(load(currents, at), state) if has_currents else nothing
            if has_ring:
                arrived = load_each(arriving, at, apart, inputs)
                for receptor in range(inputs):
                    store(arriving, at + receptor * apart, like(0.0, state))
            before = load_each(state, at, stride, state_count)
            spikes, after = cell(before, constants, arrived, driven_by(current), first_draw(random[0], random[1] + at))
            store_each(state, at, stride, after)
            lost, fired = ~bits(abs(after[potential]) < DIVERGED) & ((1 << WIDTH) - 1), bits(spikes > 0.0)
            if fired | lost:
                diverged |= lost & _present(end - at)
                store(scratch, 0, spikes)
                logged = append_lanes(header, logged, step, at, fired & _present(end - at), scratch)
        return logged, diverged

    def cells(
        step: int,
        scratch: Reals,
        control: Longs,
        header: Longs,
        streams: Words,  # per lane: the stream, then the lane's number
        first: int,
        end: int,
        stride: int,  # between rows of state, and between slots of the ring
        state: Reals,
        coefficients: Reals,
        has_ring: int,
        ring: Reals,  # input by receptor, slot and cell
        slots: int,
        has_currents: int,
        currents: Doubles,
        blame: int,
    ) -> None:
        block = header, step, first, end, stride, slots * stride
        arrays = scratch, state, coefficients, advance(ring, step % slots * stride), currents
        random = step_key(like(control[SEED], streams), load(streams, 0), step), load(streams, WIDTH)
        # The common cases get loops of their own, with no branches and few pointers.
        if coefficients[VARIES] != 0.0 or has_currents:
            logged, diverged = sweep(
                block, arrays, random, coefficients[VARIES] != 0.0, has_currents != 0, has_ring != 0
            )
        elif has_ring:
            logged, diverged = sweep(block, arrays, random, False, False, True)
        else:
            logged, diverged = sweep(block, arrays, random, False, False, False)
        close_step(control, header, step, logged)
        if diverged:
            control[FAULT] = blame

    return Kernel(cells, name, (membrane, parts))


def step_own_cell(enter: Callable) -> Callable:
    """`enter(address, record, step)` reaches a user's function. The result is 1 for a spike, and -1 for a failure."""

    @inlined
    def step_cell(
        address: int, step: int, record: Doubles, fields: int, arriving: Reals, inputs: int, apart: int
    ) -> int:
        for receptor in range(inputs):
            record[receptor], arriving[receptor * apart] = arriving[receptor * apart], 0.0
        spiked, total = enter(address, record, float(step)), 0.0
        for field in range(fields):
            total += record[field]
        return -1 if total - total != 0.0 else spiked

    return step_cell


_step_own_cell = step_own_cell(call)


@Kernel
def own_cells(
    step: int,
    scratch: int,
    control: Longs,
    header: Longs,
    function: int,
    first: int,
    end: int,
    stride: int,
    records: Doubles,
    fields: int,
    ring: Reals,
    slots: int,
    inputs: int,
    has_currents: int,
    currents: Doubles,
    blame: int,
) -> None:
    arriving, logged = advance(ring, step % slots * stride), log_end(header, step - 1)
    for cell in range(first, end):
        record = advance(records, cell * fields)
        record[inputs] = currents[cell] if has_currents else 0.0
        spiked = _step_own_cell(function, step, record, fields, advance(arriving, cell), inputs, slots * stride)
        if spiked < 0:
            control[FAULT] = blame
        if spiked > 0:
            logged = append_spike(header, logged, step, cell)
    close_step(control, header, step, logged)


@Kernel
def poisson(
    step: int,
    scratch: Reals,
    control: Longs,
    streams: Words,
    first: int,
    end: int,
    stride: int,
    tails: Reals,
    window: Doubles,
    header: Longs,
    folded: int,  # the spikes go, one to one, straight into a target's ring
    ring: Reals,
    slots: int,
    delay: int,
    weights: Reals,
    weights_vary: int,
    first_weighted: int,  # the cell that has the first weight
) -> None:
    key, numbers = step_key(like(control[SEED], streams), load(streams, 0), step), load(streams, WIDTH)
    logged = 0 if folded else log_end(header, step - 1)
    arriving = advance(ring, (step + delay) % slots * stride)
    rates_vary, windows_vary = tails[VARIES] != 0.0, window[VARIES] != 0.0
    apart = int(tails[ROW_LENGTH])
    if not (windows_vary or window[WIDTH] <= step <= window[WIDTH + int(window[ROW_LENGTH])]):
        end = first
    for at in range(first, end, WIDTH):
        rows, draw = (
            advance(tails, WIDTH + at * rates_vary),
            small_uniform(first_draw(key, numbers + at), like(0.0, tails)),
        )
        if windows_vary:
            draw = where((load(window, WIDTH + at) <= step) & (load(window, WIDTH + stride + at) >= step), draw, 2.0)
        fired = bits(draw < load(rows, 0)) & _present(end - at)
        if not fired:
            continue
        count = like(0.0, tails)
        while bits(draw < load(rows, 0)):
            for row in range(TAILS_AT_ONCE):
                count = where(draw < load(rows, row * apart), count + 1.0, count)
            rows = advance(rows, TAILS_AT_ONCE * apart)
        if folded:
            weight = load_first(weights, at - first_weighted, end - at) if weights_vary else like(weights[0], count)
            store(arriving, at, load(arriving, at) + count * weight)
        else:
            store(scratch, 0, count)
            logged = append_lanes(header, logged, step, at, fired, scratch)
    if not folded:
        close_step(control, header, step, logged)


@Kernel
def scheduled(step: int, scratch: int, control: Longs, header: Longs, shared: Longs) -> None:
    ends, row, logged = longs_at(shared[ROW_OF_STEP]), step - shared[FIRST_STEP], log_end(header, step - 1)
    for entry in range(ends[row - 1] if row else 0, ends[row]):
        logged = append_spike(header, logged, step, int(doubles_at(shared[TABLE])[entry]))
    close_step(control, header, step, logged)


@Kernel
def sample(
    step: int, scratch: int, values: Reals, places: Ints, out: Doubles, count: int, period: int, phase: int
) -> None:
    if period == 1 or (step + phase) % period == 0:
        for index in range(count):
            out[index] = values[places[index]]
