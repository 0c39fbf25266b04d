"""Carry spikes to their targets. A block takes a spike, and its threads the synapses."""

import functools
from collections.abc import Callable, Mapping

from isocortex.engine.cuda.kernel import SHARE_BITS, DeviceKernel, device_kernel
from isocortex.engine.cuda.kernels.blocks import fail, leads, tiles
from isocortex.engine.cuda.kernels.spike_log import spikes_in
from isocortex.engine.cuda.words import THREADS, add_to, as_doubles, thread, threads
from isocortex.engine.kernels.delivery import reach_of, row_of, weights_between
from isocortex.engine.kernels.plastic_synapses import add_to_trace, meeting, plastic_function, timing_of
from isocortex.engine.kernels.plasticity import RULES, Rule
from isocortex.engine.kernels.spike_log import CELL_MASK
from isocortex.engine.native.lanes import Ints, Longs, Reals, advance, inlined, like, total

# A call gets a block for each of the spikes that a busy step would have: this share of its cells, up to a limit.
BUSY_SHARE, MOST_BLOCKS = 1 / 256, 512


def _demand(cells: int) -> float:
    return THREADS * min(BUSY_SHARE * cells, MOST_BLOCKS)


@device_kernel(lambda given: _demand(given["source_count"]))
def deliver_rows(
    step: int,
    share: int,
    headers: Longs,
    lag: int,
    since: int,
    until: int,
    first_source: int,
    source_count: int,
    cuts: Longs,
    entries: Ints,
    weights: Reals,
    weights_vary: int,
    ring: Reals,
    slots: int,
    stride: int,
) -> None:
    spikes, count = spikes_in(headers, step - lag)
    for index in tiles(share, count if since <= step - lag <= until else 0):
        now, ring_size = step % slots * stride, slots * stride
        begin, end = row_of(cuts, spikes[index], first_source, source_count)
        for at in range(begin + thread(), end, threads()):
            place = now + entries[at]
            add_to(as_doubles(ring), place - ring_size if place >= ring_size else place, weights[at * weights_vary])


@device_kernel(lambda given: _demand(4 * given["end"]))
def deliver_kernel(
    step: int,
    share: int,
    headers: Longs,
    lag: int,
    since: int,
    until: int,
    kernel: Reals,
    shape: Ints,
    ring: Reals,
    slots: int,
    stride: int,
) -> None:
    spikes, count = spikes_in(headers, step - lag)
    for index in tiles(share, count if since <= step - lag <= until else 0):
        source, top, bottom, left, right = reach_of(shape, spikes[index])
        filters, across = shape[3] + 0, max(right - left, 0)
        for at in range(thread(), max(bottom - top, 0) * across * filters, threads()):
            pixel, channel = divmod(at, filters)
            weights, cell = weights_between(kernel, shape, source, top + pixel // across, left + pixel % across)
            add_to(as_doubles(ring), step % slots * stride + cell + channel, weights[channel])


def _walk(rule: Rule, presynaptic: bool) -> Callable:
    meet, paired = meeting(rule, presynaptic), rule.paired

    @inlined
    def handle(moment: tuple, index: tuple, tables: tuple, own: tuple, spike: tuple, first: int, stride: int) -> None:
        """One cell's spikes in one step, for the synapses that this thread takes of their row."""
        control, step, key, arriving, blame = moment
        _, _, _, _, first_cell, cell_count, starts, synapses = index
        group, time, cell, spike_count = spike
        row = group * cell_count + cell - first_cell
        for repeats in range(spike_count if first_cell <= cell < first_cell + cell_count else 0):
            for entry in range(starts[row] + first, starts[row + 1], stride):
                passed = meet(tables, advance(synapses, 3 * entry), cell, repeats, time, key)
                if passed - passed != 0.0:
                    fail(control, step, blame)
                elif presynaptic:
                    add_to(
                        as_doubles(arriving[0]), arriving[1] + synapses[3 * entry + 1], total(like(passed, arriving[0]))
                    )
            if paired:
                for trace in range(own[0][2 * row] + first, own[0][2 * row + 1], stride):
                    add_to_trace(own, trace, time)

    @inlined
    def in_order(moment: tuple, headers: Longs, index: tuple, tables: tuple, own: tuple) -> None:
        """Totals make each synapse depend on those before it, so one thread takes the spikes in order of cell."""
        for group in range(index[2]):
            emitted, time = timing_of(index[3], group, moment[1])
            spikes, count = spikes_in(headers, emitted)
            done, last = 0 if index[0] <= emitted <= index[1] else count, -1
            while done < count:
                cell, repeats = CELL_MASK + 1, 0
                for at in range(count):
                    each = spikes[at] & CELL_MASK
                    if each == cell:
                        repeats += 1
                    elif each > last and each < cell:
                        cell, repeats = each, 1
                handle(moment, index, tables, own, (group, time, cell, repeats), 0, 1)
                done, last = done + repeats, cell

    @inlined
    def walk(share: int, moment: tuple, headers: Longs, index: tuple, tables: tuple, own: tuple) -> None:
        if tables[5] or tables[6]:
            if leads(share):
                in_order(moment, headers, index, tables, own)
            return
        blocks_each = max((share >> SHARE_BITS) // index[2], 1)
        for tile in tiles(share, index[2] * blocks_each):
            group, first = divmod(tile, blocks_each)
            emitted, time = timing_of(index[3], group, moment[1])
            spikes, count = spikes_in(headers, emitted)
            for at in range(first, count if index[0] <= emitted <= index[1] else 0, blocks_each):
                # A cell's spikes must meet a synapse one after another, so the block that has the first takes all.
                if at == 0 or spikes[at] != spikes[at - 1]:
                    end = at + 1
                    while end < count and spikes[end] == spikes[at]:
                        end += 1
                    spike = group, time, spikes[at] & CELL_MASK, end - at
                    handle(moment, index, tables, own, spike, thread(), threads())

    return walk


def _plastic_demand(given: Mapping) -> float:
    return _demand(max(given["cell_count"], 1 / BUSY_SHARE) * given["group_count"])


@functools.cache
def plastic_kernel(rule: str, presynaptic: bool) -> DeviceKernel:
    name = f"{rule}_{'before' if presynaptic else 'after'}"
    return DeviceKernel(plastic_function(_walk(RULES[rule], presynaptic)), _plastic_demand, name)


def own_plastic_kernel(rule: Rule, presynaptic: bool) -> DeviceKernel:
    return DeviceKernel(plastic_function(_walk(rule, presynaptic)), _plastic_demand, cached=False)
