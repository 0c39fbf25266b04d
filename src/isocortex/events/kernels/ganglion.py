"""Leaky integrate-and-fire cells driven by alpha currents, solved exactly from one event to the next."""

import math
from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.kernels.elementary import exp
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Longs,
    advance,
    inlined,
    load,
    longs_at,
    maximum,
    store,
    total,
    where,
)
from isocortex.events.kernels.addresses import packed, unpacked

NEVER, FADED = 2**63 - 1, -200.0
INPUT, NEXT, UNTIL, FOUND, IS_DONE, STATUS_WORDS = range(6)
# A cell's times: that of its state, the earliest at which it could fire, and the end of its refractory period.
SINCE, CHECK, READY, TIME_WORDS = range(4)


class Cells(NamedTuple):
    """Each current has a lane. After s microseconds it is (level + slope * s) * exp(-rate * s).

    The last lane's rate is the membrane's, and its level is the voltage.
    """

    status: Longs
    width: int
    height: int
    spacing: int
    rates: Doubles
    # 1 / (membrane's rate - rate), and 0 in lanes with no current. Then 1 / (e * rate), the peak of a unit slope.
    lags: Doubles
    peaks: Doubles
    # By lane and polarity, what an event adds to the slope.
    kicks: Doubles
    # By lane: how far a current reaches, and its weight at each distance along an axis.
    radii: Longs
    profile_length: int
    profiles: Doubles
    refractory: int
    # By cell: its levels, then its slopes. `ahead` is room for one more such pair.
    states: Doubles
    ahead: Doubles
    times: Longs
    room: int
    spikes: Longs


@inlined
def _advance_state(cells: Cells, cell: int, time: int, into: Doubles) -> None:
    state, span = advance(cells.states, 2 * WIDTH * cell), time - cells.times[TIME_WORDS * cell + SINCE]
    level, slope, lag, voltage = load(state, 0), load(state, WIDTH), load(cells.lags, 0), state[WIDTH - 1]
    exponent = load(cells.rates, 0) * -span
    decay = where(exponent > FADED, exp(exponent), 0.0)
    store(into, 0, decay)
    membrane, forced = into[WIDTH - 1], (level - slope * lag) * lag
    gained = total(forced * (decay - membrane) + slope * lag * span * decay) * cells.rates[WIDTH - 1]
    store(into, 0, (level + slope * span) * decay)
    store(into, WIDTH, slope * decay)
    into[WIDTH - 1] = voltage * membrane + gained


@inlined
def _plan(cells: Cells, cell: int, state: Doubles, time: int) -> None:
    """The voltage follows the currents, so their greatest possible sum bounds how soon it can reach 1."""
    highest = maximum(load(state, 0), 0.0) + maximum(load(state, WIDTH), 0.0) * load(cells.peaks, 0)
    drive, voltage = total(where(abs(load(cells.lags, 0)) > 0.0, highest, 0.0)), state[WIDTH - 1]
    times = advance(cells.times, TIME_WORDS * cell)
    if voltage >= 1:
        times[CHECK] = max(time + 1, times[READY])
    elif drive > 1:
        wait = min((1 - voltage) / (drive - voltage) / cells.rates[WIDTH - 1], 1e15)
        times[CHECK] = max(time + max(math.floor(wait), 1), times[READY])
    else:
        times[CHECK] = NEVER


@inlined
def _catch_up(cells: Cells, x: int, y: int, until: int) -> bool:
    """Emit a cell's spikes up to this time, unless there is no room. A look ahead leaves its state as it is."""
    cell, status = y * cells.width + x, cells.status
    times, state = advance(cells.times, TIME_WORDS * cell), advance(cells.states, 2 * WIDTH * cell)
    while times[CHECK] <= until:
        if status[FOUND] == cells.room:
            return False
        time = times[CHECK]
        _advance_state(cells, cell, time, cells.ahead)
        if cells.ahead[WIDTH - 1] >= 1:
            cells.ahead[WIDTH - 1], times[SINCE], times[READY] = 0.0, time, time + cells.refractory
            store(state, 0, load(cells.ahead, 0))
            store(state, WIDTH, load(cells.ahead, WIDTH))
            cells.spikes[2 * status[FOUND]], cells.spikes[2 * status[FOUND] + 1] = time, packed(x, y, 1, 0)
            status[FOUND] += 1
        _plan(cells, cell, cells.ahead, time)
    return True


@inlined
def _receive(cells: Cells, time: int, address: int) -> bool:
    x, y, p, lane = unpacked(address)
    spacing, radius, kick = cells.spacing, cells.radii[lane], cells.kicks[2 * lane + p]
    x, y, profile = x - spacing // 2, y - spacing // 2, advance(cells.profiles, lane * cells.profile_length)
    left, right = max(-((radius - x) // spacing), 0), min((x + radius) // spacing + 1, cells.width)
    top, bottom = max(-((radius - y) // spacing), 0), min((y + radius) // spacing + 1, cells.height)
    for row in range(top, bottom):
        for column in range(left, right):
            if not _catch_up(cells, column, row, time):
                return False
    for row in range(top, bottom):
        for column in range(left, right):
            cell = row * cells.width + column
            state = advance(cells.states, 2 * WIDTH * cell)
            _advance_state(cells, cell, time, state)
            state[WIDTH + lane] += kick * profile[abs(column * spacing - x)] * profile[abs(row * spacing - y)]
            cells.times[TIME_WORDS * cell + SINCE] = time
            _plan(cells, cell, state, time)
    return True


@RecordKernel
def drive_cells(count: int, unused: int, cells: Cells) -> None:
    """An event's channel is the lane of its current. It returns without IS_DONE when `spikes` is full."""
    status, events = cells.status, longs_at(cells.status[INPUT])
    while status[NEXT] < count:
        if not _receive(cells, events[2 * status[NEXT]], events[2 * status[NEXT] + 1]):
            return
        status[NEXT] += 1
    for y in range(cells.height):
        for x in range(cells.width):
            if not _catch_up(cells, x, y, status[UNTIL]):
                return
    status[IS_DONE] = 1


class Probe(NamedTuple):
    cells: Cells
    time: int
    voltages: Doubles


@RecordKernel
def read_voltages(count: int, unused: int, probe: Probe) -> None:
    for cell in range(count):
        _advance_state(probe.cells, cell, probe.time, probe.cells.ahead)
        probe.voltages[cell] = probe.cells.ahead[WIDTH - 1]
