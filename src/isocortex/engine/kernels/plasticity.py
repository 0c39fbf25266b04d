"""Synapses with state. A rule is two functions of one synapse, for a spike before it and a spike after it.

Each takes the synapse's state, whose first value is the weight, its parameters, the time in steps, a random key, and
the total that the synapse counts toward. The first gives what is passed on. Rates are per step.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from isocortex.engine.kernels.control import FAULT, SEED
from isocortex.engine.kernels.spike_log import BLOCKS, CELL_BITS, CELL_MASK, spikes_of
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import Doubles, Ints, Longs, Reals, advance, call, inlined, prefetch

# A group of synapses with one timing: how long after a spike it is handled, and how long ago it reached them.
LAG, AGE, GROUP_FIELDS = range(3)
LOW_BITS = (1 << 53) - 1
SYNAPSES_AHEAD = 8


class Rule(NamedTuple):
    before: Callable[..., float]
    after: Callable[..., None]
    state: tuple[str, ...]
    parameters: tuple[str, ...]
    # In place of the time it is given the trace of the other side's spikes. Its first parameters are the traces' decay.
    paired: bool = False


@inlined
def _mixed(key: int) -> int:
    key = (key ^ ((key >> 32) & 0xFFFFFFFF)) * 0x2545F4914F6CDD1D
    key = (key ^ ((key >> 29) & 0x7FFFFFFFF)) * 0x5851F42D4C957F2D
    return key ^ ((key >> 32) & 0xFFFFFFFF)


@inlined
def _uniform(key: int, index: int) -> float:
    return (_mixed(_mixed(key) + index) & LOW_BITS) * 2.0**-53


@inlined
def _ignore(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> None:
    pass


@inlined
def _bernoulli(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    return s[0] if _uniform(key, 0) < p[0] else 0.0


@inlined
def _facilitate(s: Doubles, p: Doubles, time: float) -> float:
    """Advance the share of resources that a spike uses, and give the time since the last."""
    elapsed = time - s[1]
    s[1], s[2] = time, p[0] + (1.0 - p[0]) * s[2] * math.exp(-elapsed * p[2]) * (p[2] > 0.0)
    return elapsed


@inlined
def _tsodyks(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    """Tsodyks, Uziel and Markram (2000): resources are recovered, active or inactive."""
    elapsed = _facilitate(s, p, time)
    recovering, inactivating = math.exp(-elapsed * p[1]), math.exp(-elapsed * p[3])
    inactive = s[4] * recovering + s[3] * p[3] * (recovering - inactivating) / (p[3] - p[1])
    active = s[3] * inactivating
    used = s[2] * (1.0 - active - inactive)
    s[3], s[4] = active + used, inactive
    return s[0] * used


@inlined
def _quantal(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    """Fuhrmann et al. (2002): each of a few sites recovers and releases at random."""
    stays_empty, sites = math.exp(-_facilitate(s, p, time) * p[1]), int(p[3])
    empty = released = 0
    for site in range(sites):
        if site < s[3] and _uniform(key, site) < stays_empty:
            empty += 1
        elif _uniform(key, sites + site) < s[2]:
            released += 1
    s[3] = empty + released
    return s[0] * released


@inlined
def _trace(s: Doubles, at: int, rate: float, time: float) -> float:
    return s[at] * math.exp((s[at + 1] - time) * rate)


@inlined
def _bounded(weight: float, p: Doubles) -> float:
    return min(max(weight, min(p[2], p[3])), max(p[2], p[3]))


@inlined
def _power(base: float, exponent: float) -> float:
    return 1.0 if exponent == 0.0 else base if exponent == 1.0 else max(base, 0.0) ** exponent


@inlined
def _depress(s: Doubles, p: Doubles, trace: float, key: int, total: Doubles) -> float:
    """Pair-based STDP over all pairs, with the weight dependence of Gütig et al. (2003)."""
    s[0] = _bounded(s[0] - p[5] * p[3] * _power((s[0] - p[2]) / p[3], p[7]) * trace, p)
    return s[0]


@inlined
def _potentiate(s: Doubles, p: Doubles, trace: float, key: int, total: Doubles) -> None:
    s[0] = _bounded(s[0] + p[4] * p[3] * _power((p[3] - s[0]) / p[3], p[6]) * trace, p)


@inlined
def _balance_before(s: Doubles, p: Doubles, trace: float, key: int, total: Doubles) -> float:
    """Vogels et al. (2011)."""
    s[0] = _bounded(s[0] + p[4] * (trace - p[5]), p)
    return s[0]


@inlined
def _balance_after(s: Doubles, p: Doubles, trace: float, key: int, total: Doubles) -> None:
    s[0] = _bounded(s[0] + p[4] * trace, p)


@inlined
def _note_post(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> None:
    s[1] = time


@inlined
def _compensate(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    """Huyck's rule: learning slows as the cell's total weight nears its target. A spike takes the old weight."""
    weight, share, room = s[0], s[0] / p[3], 10.0 ** min(max(p[2] - total[0] / p[3], -300.0), 300.0)
    change = min(1.0, (1.0 - share) * room) if time - s[1] < p[0] else -min(1.0, share / room)
    s[0] = min(max(share + p[1] * change, 0.0), 1.0) * p[3]
    total[0] += s[0] - weight
    return weight


@inlined
def _bind(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    """Short-term potentiation: firing together adds to the weight, and the addition fades."""
    added = _trace(s, 2, p[3], time)
    s[2], s[3] = min(added + p[1], p[2] - s[0]) if time - s[1] < p[0] else added, time
    return s[0] + added


@inlined
def _own_before(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> float:
    """A user's compiled functions, at the addresses that the parameters hold. They fail by giving -1."""
    return math.nan if call(int(p[0]), s, time) else s[1]


@inlined
def _own_after(s: Doubles, p: Doubles, time: float, key: int, total: Doubles) -> None:
    if call(int(p[1]), s, time):
        s[0] = math.nan


_USE = ("weight", "last", "u")
_RESOURCES = ("U", "recovery", "unfacilitation")
_PAIRS = ("pre_decay", "post_decay", "w_min", "w_max")

RULES = {
    "bernoulli": Rule(_bernoulli, _ignore, ("weight",), ("p",)),
    "tsodyks": Rule(_tsodyks, _ignore, (*_USE, "active", "inactive"), (*_RESOURCES, "inactivation")),
    "quantal": Rule(_quantal, _ignore, (*_USE, "empty"), (*_RESOURCES, "n")),
    "stdp": Rule(_depress, _potentiate, ("weight",), (*_PAIRS, "A_plus", "A_minus", "mu_plus", "mu_minus"), True),
    "vogels": Rule(_balance_before, _balance_after, ("weight",), (*_PAIRS, "eta", "depression"), True),
    "compensatory": Rule(_compensate, _note_post, ("weight", "last_post"), ("window", "rate", "target", "w_max")),
    "binding": Rule(
        _bind, _note_post, ("weight", "last_post", "added", "last"), ("window", "increment", "w_max", "decay")
    ),
    "own": Rule(_own_before, _own_after, ("weight", "passed"), ("before", "after")),
}


@inlined
def _decayed(traces: Doubles, trace: int, rates: Doubles, table: Doubles, table_size: int, time: float) -> float:
    """A trace is a value and its time. Where all have one rate, a table holds their decay over recent times."""
    elapsed = time - traces[2 * trace + 1]
    decay = table[int(elapsed)] if 0.0 <= elapsed < table_size else math.exp(-elapsed * rates[trace])
    return traces[2 * trace] * decay


@functools.cache
def plastic_kernel(rule: str, presynaptic: bool) -> Kernel:
    before, after, _, _, paired = RULES[rule]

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
        arriving, step_key = advance(ring, step % slots * stride), _mixed(_mixed(control[SEED] + (stream << 32)) + step)
        for group in range(group_count):
            emitted, time = step - groups[group * GROUP_FIELDS + LAG], float(step - groups[group * GROUP_FIELDS + AGE])
            for block in range(headers[BLOCKS] if since <= emitted <= until else 0):
                spikes, count = spikes_of(headers, block, emitted)
                repeats = 0
                for index in range(min(count, SYNAPSES_AHEAD)):
                    if 0 <= (spikes[index] & CELL_MASK) - first_cell < cell_count:
                        row = group * cell_count + (spikes[index] & CELL_MASK) - first_cell
                        for at in range(3 * starts[row], 3 * min(starts[row + 1], starts[row] + 64), 16):
                            prefetch(synapses, at)
                for index in range(count):
                    repeats = repeats + 1 if index and spikes[index] == spikes[index - 1] else 0
                    cell = spikes[index] & CELL_MASK
                    if not first_cell <= cell < first_cell + cell_count:
                        continue
                    row = group * cell_count + cell - first_cell
                    first, end = starts[row], starts[row + 1]
                    for entry in range(first, min(first + SYNAPSES_AHEAD, end)):
                        prefetch(state, synapses[3 * entry] * state_stride)
                    for entry in range(first, end):
                        prefetch(state, synapses[3 * min(entry + SYNAPSES_AHEAD, end - 1)] * state_stride)
                        synapse, target, other = synapses[3 * entry], synapses[3 * entry + 1], synapses[3 * entry + 2]
                        own, given = (
                            advance(state, synapse * state_stride),
                            advance(parameters, synapse * parameter_stride),
                        )
                        total = advance(totals, cell * totals_by_source + target * totals_by_target)
                        key, cue = step_key + (cell << CELL_BITS | target) + _mixed(repeats << 32 | other), time
                        if paired:
                            cue = _decayed(other_traces, other, other_rates, table, table_size, time)
                            # Spikes that meet at the synapse do not pair.
                            if presynaptic and other_traces[2 * other + 1] == time and cue >= 1.0:
                                cue -= 1.0
                        if presynaptic:
                            passed = before(own, given, cue, key, total)
                            arriving[target] += passed
                        else:
                            after(own, given, cue, key, total)
                            passed = own[0]
                        if passed - passed != 0.0:
                            control[FAULT] = blame
                    if paired:
                        for trace in range(trace_cuts[2 * row], trace_cuts[2 * row + 1]):
                            traces[2 * trace] = _decayed(traces, trace, rates, own_table, own_table_size, time) + 1.0
                            traces[2 * trace + 1] = time

    return Kernel(plastic, f"{rule}_{'before' if presynaptic else 'after'}")
