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
SYNAPSES_AHEAD = 128


@inlined
def timing_of(groups: Longs, group: int, step: int) -> tuple[int, float]:
    """The step whose spikes a group handles now, and the time at which they reached it."""
    return step - groups[group * GROUP_FIELDS + LAG], float(step - groups[group * GROUP_FIELDS + AGE])


@inlined
def _decayed(
    traces: Doubles, trace: int, rates: Doubles, table: Doubles, table_size: int, time: float, plain: bool
) -> float:
    """A trace is a value and its time. Where all have one rate, a table holds their decay until nothing is left."""
    elapsed = max(time - traces[2 * trace + 1], 0.0)
    decay = table[min(int(elapsed), table_size - 1)] if plain or table_size else math.exp(-elapsed * rates[trace])
    return traces[2 * trace] * decay


@inlined
def add_to_trace(own: tuple, trace: int, time: float) -> None:
    _, traces, rates, table, table_size = own
    traces[2 * trace] = _decayed(traces, trace, rates, table, table_size, time, False) + 1.0
    traces[2 * trace + 1] = time


def meeting(rule: Rule, presynaptic: bool, plain: bool = False) -> Callable:
    """What one spike does at one synapse. The function gives what is passed on, or else the weight.

    `plain` promises a paired rule with one set of parameters and with tables, which makes a far tighter loop.
    """
    before, after, _, _, paired = rule

    @inlined
    def meet(tables: tuple, entry: Ints, cell: int, repeats: int, time: float, key: int) -> float:
        state, state_stride, parameters, parameter_stride, totals, by_source, by_target, others = tables
        synapse, target, other, cue = entry[0], int(entry[1]), int(entry[2]), time
        own = advance(state, synapse * (1 if plain else state_stride))
        given = advance(parameters, 0 if plain else synapse * parameter_stride)
        total = advance(totals, cell * by_source + target * by_target)
        if paired:
            traces, rates, table, table_size = others
            cue = _decayed(traces, other, rates, table, table_size, time, plain)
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
def plastic_kernel(rule: str, presynaptic: bool, plain: bool) -> Kernel:
    meet, paired = meeting(RULES[rule], presynaptic, plain), RULES[rule].paired

    @inlined
    def fetch(index: tuple, group: int, spikes: Longs, spike: int, count: int, tables: tuple, state_too: bool) -> None:
        """Ask for the entries of a coming spike's row or, once those are here, for its synapses' state."""
        first_cell, cell_count, starts, synapses = index[4:]
        if 0 <= spike < count and 0 <= (spikes[spike] & CELL_MASK) - first_cell < cell_count:
            row = group * cell_count + (spikes[spike] & CELL_MASK) - first_cell
            first, end = starts[row], min(starts[row + 1], starts[row] + SYNAPSES_AHEAD)
            if not state_too:
                for at in range(3 * first, 3 * end, 16):
                    prefetch(synapses, at)
            # A source's synapses are neighbours, and a target's are scattered.
            for entry in range(first, end if state_too else first, 4 if presynaptic else 1):
                prefetch(tables[0], synapses[3 * entry] * (1 if plain else tables[1]))

    @inlined
    def walk(scratch: int, moment: tuple, headers: Longs, index: tuple, tables: tuple, own: tuple) -> None:
        control, step, key, ring, blame = moment
        since, until, group_count, groups, first_cell, cell_count, starts, synapses = index
        arriving, zero = advance(ring[0], ring[1]), 0.0
        for group in range(group_count):
            emitted, time = timing_of(groups, group, step)
            for block in range(headers[BLOCKS] if since <= emitted <= until else 0):
                spikes, count = spikes_of(headers, block, emitted)
                repeats = 0
                for spike in range(-2 if count else 0, count):
                    fetch(index, group, spikes, spike + 2, count, tables, False)
                    fetch(index, group, spikes, spike + 1, count, tables, True)
                    if spike < 0:
                        continue
                    repeats = repeats + 1 if spike and spikes[spike] == spikes[spike - 1] else 0
                    cell = spikes[spike] & CELL_MASK
                    if not first_cell <= cell < first_cell + cell_count:
                        continue
                    row = group * cell_count + cell - first_cell
                    for entry in range(starts[row], starts[row + 1]):
                        passed = meet(tables, advance(synapses, 3 * entry), cell, repeats, time, key)
                        if presynaptic:
                            arriving[synapses[3 * entry + 1]] += passed
                        zero += passed - passed
                    if paired:
                        for trace in range(own[0][2 * row], own[0][2 * row + 1]):
                            add_to_trace(own, trace, time)
        if zero != 0.0:
            control[FAULT] = blame

    name = f"{rule}_{'before' if presynaptic else 'after'}{'_plain' * plain}"
    return Kernel(plastic_function(walk), name, (rule, presynaptic))
