"""Step spiking cells and spike sources, one to a thread. Their input is summed in float64."""

import functools
from collections.abc import Callable, Mapping

from isocortex.engine.cuda.kernel import DeviceKernel, device_kernel
from isocortex.engine.cuda.kernels.blocks import fail, items, leads
from isocortex.engine.cuda.kernels.spike_log import append_spikes, open_step, take_places
from isocortex.engine.cuda.words import THREADS, add_to, as_doubles, get, get_each, pointer_at, put_each
from isocortex.engine.kernels.cells import DIVERGED, ROW_LENGTH, VARIES, composed, driven_by, step_own_cell
from isocortex.engine.kernels.control import SEED
from isocortex.engine.kernels.elementary import first_draw, small_uniform, step_key
from isocortex.engine.kernels.exchange import FIRST_STEP, ROW_OF_STEP, TABLE
from isocortex.engine.kernels.neurons import Values
from isocortex.engine.kernels.spike_log import CELL_BITS, LOG, log_end
from isocortex.engine.native.lanes import WIDTH, Doubles, Longs, Reals, Words, advance, inlined, like, total


def _cell_count(given: Mapping) -> int:
    return given["end"]


@functools.cache
def _taker(count: int) -> Callable:
    """A function that takes this many receptors' input, in the precision of `template`, and clears it."""
    if not count:
        return inlined(lambda arriving, apart, template: ())
    rest = _taker(count - 1)

    @inlined
    def take(arriving: Doubles, apart: int, template: Reals) -> Values:
        own, arriving[0] = like(arriving[0], template), 0.0
        return (own,) + rest(advance(arriving, apart), apart, template)  # noqa: RUF005

    return take


@functools.cache
def cells_kernel(membrane: str, parts: tuple[str, ...]) -> DeviceKernel:
    cell, name, inputs, potential, state_count, coefficient_count = composed(membrane, parts)
    take = _taker(inputs)

    def cells(
        step: int,
        share: int,
        control: Longs,
        header: Longs,
        streams: Words,
        end: int,
        stride: int,
        state: Reals,
        coefficients: Reals,
        ring: Reals,
        slots: int,
        has_currents: int,
        currents: Doubles,
        blame: int,
    ) -> None:
        arriving, varies = advance(as_doubles(ring), step % slots * stride), coefficients[VARIES] != 0.0
        key = step_key(like(control[SEED], streams), get(streams, 0), step)
        for at in items(share, end):
            before = get_each(state, at, stride, state_count)
            constants = get_each(coefficients, WIDTH + at * varies, int(coefficients[ROW_LENGTH]), coefficient_count)
            drive = driven_by(like(currents[at] if has_currents else -0.0, state))
            arrived = take(advance(arriving, at), slots * stride, state)
            spikes, after = cell(before, constants, arrived, drive, first_draw(key, like(at, streams)))
            put_each(state, at, stride, after)
            if abs(total(after[potential])) < DIVERGED:
                append_spikes(control, header, step, at, int(total(spikes)))
            else:
                fail(control, step, blame)
        open_step(share, header, step)

    return DeviceKernel(cells, _cell_count, name)


def own_cells_kernel(function: Callable) -> DeviceKernel:
    """`function(record, step)` is a user's, as `native.user_code` describes it."""
    step_cell = step_own_cell(inlined(lambda address, record, number: function(record, number)))

    def own_cells(
        step: int,
        share: int,
        control: Longs,
        header: Longs,
        end: int,
        stride: int,
        records: Doubles,
        fields: int,
        ring: Doubles,
        slots: int,
        inputs: int,
        has_currents: int,
        currents: Doubles,
        blame: int,
    ) -> None:
        for at in items(share, end):
            record, arriving = advance(records, at * fields), advance(ring, step % slots * stride + at)
            record[inputs] = currents[at] if has_currents else 0.0
            spikes = step_cell(0, step, record, fields, arriving, inputs, slots * stride)
            if spikes < 0:
                fail(control, step, blame)
            append_spikes(control, header, step, at, spikes)
        open_step(share, header, step)

    return DeviceKernel(own_cells, _cell_count, cached=False)


@device_kernel(_cell_count)
def poisson(
    step: int,
    share: int,
    control: Longs,
    streams: Words,
    end: int,
    stride: int,
    tails: Reals,
    window: Doubles,
    header: Longs,
    folded: int,
    ring: Reals,
    slots: int,
    delay: int,
    weights: Reals,
    weights_vary: int,
) -> None:
    key = step_key(like(control[SEED], streams), get(streams, 0), step)
    rates_vary, windows_vary = tails[VARIES] != 0.0, window[VARIES] != 0.0
    for at in items(share, end):
        draw, count = total(small_uniform(first_draw(key, like(at, streams)), like(0.0, tails))), 0
        if window[WIDTH + at * windows_vary] <= step <= window[WIDTH + int(window[ROW_LENGTH]) + at * windows_vary]:
            while draw < tails[WIDTH + at * rates_vary + count * int(tails[ROW_LENGTH])]:
                count += 1
        if not folded:
            append_spikes(control, header, step, at, count)
        elif count:
            added = total(like(count, weights) * get(weights, at * weights_vary))
            add_to(as_doubles(ring), (step + delay) % slots * stride + at, added)
    if not folded:
        open_step(share, header, step)


@device_kernel(lambda given: THREADS)
def scheduled(step: int, share: int, control: Longs, header: Longs, shared: Longs) -> None:
    ends, row = pointer_at(shared[ROW_OF_STEP], shared), step - shared[FIRST_STEP]
    first, cells = ends[row - 1] if row else 0, as_doubles(pointer_at(shared[TABLE], shared))
    places = advance(pointer_at(header[LOG], header), log_end(header, step - 1))
    for index in items(share, ends[row] - first):
        places[index] = (step << CELL_BITS) | int(cells[first + index])
    if leads(share):
        take_places(control, header, step, ends[row] - first)
    open_step(share, header, step)
