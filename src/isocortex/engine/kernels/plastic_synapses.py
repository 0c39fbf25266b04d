"""Bring spikes to the synapses that have a rule. Only the walk over spikes and synapses is the CPU's own."""

import functools
import math
from collections.abc import Callable

from isocortex.engine.kernels.control import FAULT, SEED
from isocortex.engine.kernels.plasticity import RULES, Rule, mixed
from isocortex.engine.kernels.spike_log import BLOCKS, CELL_BITS, CELL_MASK, spikes_of
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import Doubles, Ints, Longs, Reals, advance, inlined, prefetch

# A group of synapses with one timing: how long after a spike it is handled, and how long ago it reached them.
LAG, AGE, GROUP_FIELDS = range(3)
SYNAPSES_AHEAD = 8


@inlined
def timing_of(groups: Longs, group: int, step: int) -> tuple[int, float]:
    """The step whose spikes a group handles now, and the time at which they reached it."""
    return step - groups[group * GROUP_FIELDS + LAG], float(step - groups[group * GROUP_FIELDS + AGE])


@inlined
def _decayed(traces: Doubles, trace: int, rates: Doubles, table: Doubles, table_size: int, time: float) -> float:
    """A trace is a value and its time. Where all have one rate, a table holds their decay over recent times."""
    elapsed = time - traces[2 * trace + 1]
    decay = table[int(elapsed)] if 0.0 <= elapsed < table_size else math.exp(-elapsed * rates[trace])
    return traces[2 * trace] * decay


@inlined
def add_to_trace(own: tuple, trace: int, time: float) -> None:
    _, traces, rates, table, table_size = own
    traces[2 * trace] = _decayed(traces, trace, rates, table, table_size, time) + 1.0
    traces[2 * trace + 1] = time


def meeting(rule: Rule, presynaptic: bool) -> Callable:
    """What one spike does at one synapse. The function gives what is passed on, or else the weight."""
    before, after, _, _, paired = rule

    @inlined
    def meet(tables: tuple, entry: Ints, cell: int, repeats: int, time: float, key: int) -> float:
        state, state_stride, parameters, parameter_stride, totals, by_source, by_target, others = tables
        synapse, target, other, cue = entry[0], int(entry[1]), int(entry[2]), time
        own, given = advance(state, synapse * state_stride), advance(parameters, synapse * parameter_stride)
        total = advance(totals, cell * by_source + target * by_target)
        if paired:
            traces, rates, table, table_size = others
            cue = _decayed(traces, other, rates, table, table_size, time)
            # Spikes that meet at the synapse do not pair.
            if presynaptic and traces[2 * other + 1] == time and cue >= 1.0:
                cue -= 1.0
        key = key + (int(cell) << CELL_BITS | target) + mixed(repeats << 32 | other)
        if presynaptic:
            return before(own, given, cue, key, total)
        after(own, given, cue, key, total)
        return own[0]

    return meet


def plastic_function(walk: Callable) -> Callable:
    """A kernel that sorts its many arguments into tuples, for a device's `walk`."""

    def plastic(
        step: int,
        scratch: int,
        control: Longs,
        headers: Longs,
        since: int,
        until: int,
        group_count: int,
        groups: Longs,
        first_cell: int,
        cell_count: int,
        starts: Longs,  # by group and spiking cell, into `synapses`
        synapses: Ints,  # per entry: the synapse, its target, and its trace on the other side or its place among equals
        trace_cuts: Longs,  # likewise: where this side's traces begin and end
        traces: Doubles,
        rates: Doubles,
        other_traces: Doubles,
        other_rates: Doubles,
        table: Doubles,
        table_size: int,
        own_table: Doubles,
        own_table_size: int,
        state: Doubles,
        state_stride: int,
        parameters: Doubles,
        parameter_stride: int,
        totals: Doubles,
        totals_by_source: int,
        totals_by_target: int,
        stream: int,
        ring: Reals,
        slots: int,
        stride: int,
        blame: int,
    ) -> None:
        key, others = (
            mixed(mixed(int(control[SEED]) + (stream << 32)) + step),
            (other_traces, other_rates, table, table_size),
        )
        walk(
            scratch,
            (control, step, key, (ring, step % slots * stride), blame),
            headers,
            (since, until, group_count, groups, first_cell, cell_count, starts, synapses),
            (state, state_stride, parameters, parameter_stride, totals, totals_by_source, totals_by_target, others),
            (trace_cuts, traces, rates, own_table, own_table_size),
        )

    return plastic


@functools.cache
def plastic_kernel(rule: str, presynaptic: bool) -> Kernel:
    meet, paired = meeting(RULES[rule], presynaptic), RULES[rule].paired

    @inlined
    def walk(scratch: int, moment: tuple, headers: Longs, index: tuple, tables: tuple, own: tuple) -> None:
        control, step, key, ring, blame = moment
        since, until, group_count, groups, first_cell, cell_count, starts, synapses = index
        arriving, state, state_stride = advance(ring[0], ring[1]), tables[0], tables[1]
        for group in range(group_count):
            emitted, time = timing_of(groups, group, step)
            for block in range(headers[BLOCKS] if since <= emitted <= until else 0):
                spikes, count = spikes_of(headers, block, emitted)
                repeats = 0
                for spike in range(min(count, SYNAPSES_AHEAD)):
                    if 0 <= (spikes[spike] & CELL_MASK) - first_cell < cell_count:
                        row = group * cell_count + (spikes[spike] & CELL_MASK) - first_cell
                        for at in range(3 * starts[row], 3 * min(starts[row + 1], starts[row] + 64), 16):
                            prefetch(synapses, at)
                for spike in range(count):
                    repeats = repeats + 1 if spike and spikes[spike] == spikes[spike - 1] else 0
                    cell = spikes[spike] & CELL_MASK
                    if not first_cell <= cell < first_cell + cell_count:
                        continue
                    row = group * cell_count + cell - first_cell
                    first, end = starts[row], starts[row + 1]
                    for entry in range(first, min(first + SYNAPSES_AHEAD, end)):
                        prefetch(state, synapses[3 * entry] * state_stride)
                    for entry in range(first, end):
                        prefetch(state, synapses[3 * min(entry + SYNAPSES_AHEAD, end - 1)] * state_stride)
                        passed = meet(tables, advance(synapses, 3 * entry), cell, repeats, time, key)
                        if presynaptic:
                            arriving[synapses[3 * entry + 1]] += passed
                        if passed - passed != 0.0:
                            control[FAULT] = blame
                    if paired:
                        for trace in range(own[0][2 * row], own[0][2 * row + 1]):
                            add_to_trace(own, trace, time)

    return Kernel(plastic_function(walk), f"{rule}_{'before' if presynaptic else 'after'}", (rule, presynaptic))
