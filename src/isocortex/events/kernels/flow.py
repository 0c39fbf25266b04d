"""Barlow and Levick's motion detectors, as in Giulioni et al. 2016."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import (
    Doubles,
    Floats,
    Longs,
    advance,
    as_ints,
    count_bits,
    inlined,
    longs_at,
    prefetch,
)
from isocortex.events.kernels.addresses import unpacked

# A cell's words. Those up to HEARD come in pairs, for OFF and ON edges.
FIRED, TRAVEL_X, TRAVEL_Y, HEARD, PIXELS, CELL_WORDS = 0, 2, 4, 6, 7, 8
# PIXELS holds three sets: those that saw the present OFF edge, the present ON edge, and whose last event was ON.
PIXEL_BITS, SET_BITS, WHOLE_SET = 4, 16, 0xFFFF
# The addresses of the input and the output, the time of the first event, and the number of results.
INPUT, OUTPUT, ZERO, FOUND = range(4)
LONG_AGO, AHEAD = -1e18, 12


class Detectors(NamedTuple):
    """Cells have a border that never fires."""

    status: Longs
    # A column's and a row's entries add up to a place in `cells`, and below it the pixel's number in its cell.
    columns: Longs
    rows: Longs
    row: int
    cells: Doubles
    threshold: int
    window: float
    agreement: float
    # Pixels per second, for one microsecond from cell to cell.
    speed: float
    # Where two floats become one word.
    velocity: Floats


@inlined
def _travel(own: Doubles, step: int, now: float, longest: float) -> tuple[float, int]:
    """Along one axis: the signed count of the counter that this cell stops, and the step to its start cell."""
    before, after = now - own[-step], now - own[step]
    count = min(before, after)
    if count >= longest:
        return 0.0, 0
    return (count, -step) if before <= after else (-count, step)


@inlined
def _is_edge(model: Detectors, cell: Doubles, pixel: int, p: int, now: float) -> bool:
    """A cell fires once for each edge, when enough of its pixels have seen it.

    A new edge begins after a silence, or when a pixel that saw the last one has seen the opposite since.
    """
    sets = int(cell[PIXELS]) if now - cell[HEARD] < model.window else 0
    seen, shift = sets >> SET_BITS * p & WHOLE_SET, SET_BITS * p
    has_turned = (sets >> 2 * SET_BITS ^ -p) & pixel
    before = 0 if has_turned & seen else seen
    cell[HEARD], cell[PIXELS] = now, sets ^ (seen ^ (before | pixel)) << shift ^ has_turned << 2 * SET_BITS
    return (count_bits(before) == model.threshold - 1) & (before & pixel == 0)


@RecordKernel
def detect_motion(count: int, unused: int, model: Detectors) -> None:
    events, vectors, found = longs_at(model.status[INPUT]), longs_at(model.status[OUTPUT]), 0
    zero = model.status[ZERO] = events[0] if model.status[ZERO] < 0 else model.status[ZERO]
    for at in range(count):
        x, y, _, _ = unpacked(events[2 * min(at + AHEAD, count - 1) + 1])
        prefetch(model.cells, (model.rows[y] + model.columns[x]) >> PIXEL_BITS)
        x, y, p, _ = unpacked(events[2 * at + 1])
        place, now = model.rows[y] + model.columns[x], float(events[2 * at] - zero)
        cell = advance(model.cells, place >> PIXEL_BITS)
        if not _is_edge(model, cell, 1 << (place & SET_BITS - 1), p, now):
            continue
        own = advance(cell, p)
        # Null-direction inhibition: a neighbour that fired nearer to this cell's last edge than to now saw that one.
        longest = min(model.window, (now - own[FIRED]) / 2)
        across, to_column = _travel(own, CELL_WORDS, now, longest)
        down, to_row = _travel(own, model.row, now, longest)
        own[FIRED], own[TRAVEL_X], own[TRAVEL_Y] = now, across, down
        start = advance(own, to_column if abs(across) >= abs(down) else to_row)
        sum_x, sum_y = across + start[TRAVEL_X], down + start[TRAVEL_Y]
        norm = sum_x * sum_x + sum_y * sum_y
        scale = 2 * model.speed / norm
        vectors[3 * found], vectors[3 * found + 1] = events[2 * at], events[2 * at + 1]
        model.velocity[0], model.velocity[1] = sum_x * scale, sum_y * scale
        vectors[3 * found + 2] = (as_ints(model.velocity)[0] & 0xFFFFFFFF) | as_ints(model.velocity)[1] << 32
        found += (across - start[TRAVEL_X]) ** 2 + (down - start[TRAVEL_Y]) ** 2 < model.agreement * norm
    model.status[FOUND] = found
