"""Fire a few anchor cells in a resting network, and follow the spikes that result.

Few cells get enough input to fire, so a cell only notes what arrives, until the sum could matter. It then replays its
notes, and is stepped until it is back in a box of states that it cannot leave without input. There it sleeps.
"""

import math
from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Doubles, Ints, Longs, advance, inlined
from isocortex.models.column.kernels.cells import PEAK, half_steps, whole_step

# The columns of `constants`, `states`, `marks`, `spikes`, `arrivals` and `outcomes`.
A, B, C, D, V_REST, U_REST, V_LOW, V_HIGH, U_LOW, U_HIGH, PATIENCE, CONSTANTS = range(12)
V, U, ARRIVING, LEEWAY, STATES = range(5)
TRIAL, STEPPED, MODE, LAST_ARRIVAL, MARKS = range(5)
CELL, STEP, DEPTH, NEXT_SYNAPSE, SPIKE_FIELDS = range(5)
SENDER, SYNAPSE, ARRIVED, EARLIER, ARRIVAL_FIELDS = range(5)
SPIKE_COUNT, LINK_COUNT, PATH, OUTCOMES = range(4)
ASLEEP, AWAKE, NOTING, FORCED = range(4)
NEVER = 2**31 - 1


class Wiring(NamedTuple):
    """Each cell's synapses are in order of delay, and end with one whose delay is NEVER. Times are in steps."""

    constants: Doubles
    starts: Longs
    targets: Ints
    delays: Ints
    weights: Doubles
    # How much of its target's patience a spike uses up.
    loads: Doubles
    dt: float
    in_halves: int
    latency: int
    most_steps: int
    most_spikes: int


class Trials(NamedTuple):
    """Each trial has `anchors` cells and steps. The spikes and links of the last one are left to be read."""

    wiring: Wiring
    anchors: int
    anchor_cells: Ints
    anchor_steps: Ints
    outcomes: Ints
    spikes: Ints
    links: Ints
    trials_run: Longs
    states: Doubles
    marks: Longs
    arrivals: Ints
    replayed: Doubles
    awake: Ints
    travelling: Ints


@inlined
def _stepped(wiring: Wiring, given: Doubles, v: float, u: float, arriving: float) -> tuple[float, float]:
    if wiring.in_halves:
        return half_steps(v, u, given[A], given[B], arriving, wiring.dt)
    return whole_step(v, u, given[A], given[B], arriving, wiring.dt)


@inlined
def _leeway(job: Trials, cell: int, load: float) -> float:
    """What is left of a cell's patience in this trial, after this load."""
    mark, state = advance(job.marks, cell * MARKS), advance(job.states, cell * STATES)
    # Without a branch, which could not be foreseen.
    is_new, patience = mark[TRIAL] != job.trials_run[0], job.wiring.constants[cell * CONSTANTS + PATIENCE]
    leeway, mode, latest = state[LEEWAY], mark[MODE], mark[LAST_ARRIVAL]
    state[LEEWAY] = (patience if is_new else leeway) - load
    mark[TRIAL], mark[MODE], mark[LAST_ARRIVAL] = (
        job.trials_run[0],
        NOTING if is_new else mode,
        -1 if is_new else latest,
    )
    return state[LEEWAY]


@inlined
def _wake(job: Trials, cell: int, step: int, awake: int) -> int:
    """Bring a cell to the start of this step, and give the new number of those awake."""
    given, state = advance(job.wiring.constants, cell * CONSTANTS), advance(job.states, cell * STATES)
    mark = advance(job.marks, cell * MARKS)
    if mark[MODE] == AWAKE or mark[MODE] == FORCED:
        return awake
    v, u, since = state[V], state[U], mark[STEPPED] + 1
    if mark[MODE] == NOTING:
        v, u, since, at = given[V_REST], given[U_REST], step, mark[LAST_ARRIVAL]
        while at >= 0:
            arrival = advance(job.arrivals, at * ARRIVAL_FIELDS)
            since, at = arrival[ARRIVED], arrival[EARLIER]
            job.replayed[since] += job.wiring.weights[arrival[SYNAPSE]]
    for past in range(since, step):
        v, u = _stepped(job.wiring, given, v, u, job.replayed[past])
        job.replayed[past] = 0.0
    state[V], state[U], state[ARRIVING] = v, u, job.replayed[step]
    mark[MODE], job.replayed[step], job.awake[awake] = AWAKE, 0.0, cell
    return awake + 1


@inlined
def _fire(job: Trials, cell: int, step: int, number: int, links: int) -> int:
    """Log a spike, with a link from each that reached the cell lately. Give the new number of links."""
    mark, spike, depth = advance(job.marks, cell * MARKS), advance(job.spikes, number * SPIKE_FIELDS), 0
    at = mark[LAST_ARRIVAL]
    while at >= 0 and step - job.arrivals[at * ARRIVAL_FIELDS + ARRIVED] <= job.wiring.latency:
        sender = job.arrivals[at * ARRIVAL_FIELDS + SENDER]
        if job.wiring.weights[job.arrivals[at * ARRIVAL_FIELDS + SYNAPSE]] > 0:
            job.links[2 * links], job.links[2 * links + 1] = sender, number
            links, depth = links + 1, max(depth, job.spikes[sender * SPIKE_FIELDS + DEPTH])
        at = job.arrivals[at * ARRIVAL_FIELDS + EARLIER]
    spike[CELL], spike[STEP], spike[DEPTH], spike[NEXT_SYNAPSE] = cell, step, depth + 1, job.wiring.starts[cell]
    mark[LAST_ARRIVAL] = -1
    return links


@RecordKernel
def follow(first: int, last: int, job: Trials) -> None:
    wiring = job.wiring
    for trial in range(first, last):
        job.trials_run[0] += 1
        cells, steps = advance(job.anchor_cells, trial * job.anchors), advance(job.anchor_steps, trial * job.anchors)
        spikes = links = arrivals = awake = travelling = path = started = 0
        for step in range(wiring.most_steps):
            kept = 0
            for index in range(travelling):
                number = job.travelling[index]
                spike = advance(job.spikes, number * SPIKE_FIELDS)
                at, age = spike[NEXT_SYNAPSE] + 0, step - spike[STEP]
                while wiring.delays[at] == age:
                    target, arrival = wiring.targets[at], advance(job.arrivals, arrivals * ARRIVAL_FIELDS)
                    if _leeway(job, target, wiring.loads[at]) < 0:
                        awake = _wake(job, target, step, awake)
                        job.states[target * STATES + ARRIVING] += wiring.weights[at]
                    arrival[SENDER], arrival[SYNAPSE], arrival[ARRIVED] = number, at, step
                    arrival[EARLIER] = job.marks[target * MARKS + LAST_ARRIVAL]
                    job.marks[target * MARKS + LAST_ARRIVAL], arrivals, at = arrivals, arrivals + 1, at + 1
                spike[NEXT_SYNAPSE], job.travelling[kept] = at, number
                kept += wiring.delays[at] != NEVER
            travelling, kept = kept, 0
            for anchor in range(job.anchors):
                if steps[anchor] == step:
                    _leeway(job, cells[anchor], math.inf)
                    awake, started = _wake(job, cells[anchor], step, awake), started + 1
                    job.marks[cells[anchor] * MARKS + MODE] = FORCED
            for index in range(awake):
                cell = job.awake[index]
                given, state = advance(wiring.constants, cell * CONSTANTS), advance(job.states, cell * STATES)
                mark = advance(job.marks, cell * MARKS)
                v, u = _stepped(wiring, given, state[V], state[U], state[ARRIVING])
                if (v >= PEAK or mark[MODE] == FORCED) and spikes < wiring.most_spikes:
                    if mark[MODE] == FORCED:
                        mark[LAST_ARRIVAL] = -1
                    v, u, links = given[C], u + given[D], _fire(job, cell, step, spikes, links)
                    path = max(path, job.spikes[spikes * SPIKE_FIELDS + DEPTH])
                    job.travelling[travelling], travelling, spikes = spikes, travelling + 1, spikes + 1
                is_out = (v < given[V_LOW]) | (v > given[V_HIGH]) | (u < given[U_LOW]) | (u > given[U_HIGH])
                state[V], state[U], state[ARRIVING], mark[STEPPED], mark[MODE] = v, u, 0.0, step, is_out
                job.awake[kept] = cell
                kept += is_out
            awake = kept
            if spikes == wiring.most_spikes or (started == job.anchors and awake + travelling == 0):
                break
        outcome = advance(job.outcomes, trial * OUTCOMES)
        outcome[SPIKE_COUNT], outcome[LINK_COUNT], outcome[PATH] = spikes, links, path
