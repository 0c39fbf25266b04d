"""Brain-state-in-a-box recall, in float32 and in 16-bit fixed point.

Six states that share a matrix step together, so that each weight is loaded once for all of them, and each gives up its
seat to the next as soon as it has settled. Matrices are stored in panels of WIDTH outputs.
"""

import functools
import math
from typing import Any, NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Floats,
    Ints,
    Lanes,
    Longs,
    Shorts,
    advance,
    as_ints,
    bits,
    count_bits,
    inlined,
    like,
    load,
    maximum,
    minimum,
    pair_products,
    store,
    total,
)

SEATS = 6
ALL_LANES = (1 << WIDTH) - 1
FRACTION_BITS = 14
ONE = 1 << FRACTION_BITS


class Heat(NamedTuple):
    """An entry is a state on a matrix. Entries with the same matrix are neighbours."""

    size: int
    padded: int
    # If this is not zero, a matrix is the product of two, with this many values between them.
    rank: int
    steps: int
    # In a recall, each of the columns has a group of states.
    columns: int
    group: int
    # In a race, the entries are listed, and each ends at this sum of squares.
    finish: float
    states: Longs
    matrices: Longs
    times: Floats
    # Counts the states that started outside the box.
    strays: Longs
    # For each seat.
    entries: Longs
    ages: Longs
    energies: Doubles
    finishes: Doubles


class InFloats(NamedTuple):
    heat: Heat
    weights: Floats
    given: Floats
    recalled: Floats
    now: Floats
    sums: Floats
    drives: Floats
    hidden: Floats
    persistence: float
    # What is left of the decay, when it could not be added to the weights.
    decay: float


class InShorts(NamedTuple):
    """Weights come in pairs of neighbouring inputs. They and the persistence have `shift` bits of fraction."""

    heat: Heat
    weights: Ints
    given: Shorts
    recalled: Shorts
    now: Shorts
    sums: Ints
    drives: Ints
    hidden: Floats
    persistence: int
    shift: int


def _multiplier(product: Any) -> Any:
    @inlined
    def multiply(weights: Any, inputs: Any, count: int, used: int, sums: Any, outputs: int, seats: int) -> None:
        for panel in range(0, outputs, WIDTH):
            rows, a = advance(weights, panel * count), like(0, sums)
            b = c = d = e = f = a
            if seats == 1:
                for at in range(0, used, 4):
                    a += product(load(rows, at * WIDTH), inputs[at])
                    b += product(load(rows, (at + 1) * WIDTH), inputs[at + 1])
                    c += product(load(rows, (at + 2) * WIDTH), inputs[at + 2])
                    d += product(load(rows, (at + 3) * WIDTH), inputs[at + 3])
                store(sums, panel, (a + b) + (c + d))
                continue
            for at in range(used):
                row = load(rows, at * WIDTH)
                a += product(row, inputs[at])
                b += product(row, inputs[at + count])
                c += product(row, inputs[at + 2 * count])
                d += product(row, inputs[at + 3 * count])
                e += product(row, inputs[at + 4 * count])
                f += product(row, inputs[at + 5 * count])
            store(sums, panel, a)
            store(sums, panel + outputs, b)
            store(sums, panel + 2 * outputs, c)
            store(sums, panel + 3 * outputs, d)
            store(sums, panel + 4 * outputs, e)
            store(sums, panel + 5 * outputs, f)

    return multiply


@inlined
def _product(row: Lanes, value: float) -> Lanes:
    return row * value


_multiply_floats, _multiply_pairs = _multiplier(_product), _multiplier(pair_products)


@inlined
def _excite_floats(job: InFloats, matrix: int, seats: int, size: int) -> None:
    rank = (job.heat.rank + WIDTH - 1) // WIDTH * WIDTH
    if rank:
        weights = advance(job.weights, 2 * matrix * size * rank)
        _multiply_floats(weights, job.now, size, size, job.hidden, rank, seats)
        _multiply_floats(advance(weights, size * rank), job.hidden, rank, job.heat.rank, job.sums, size, seats)
    else:
        _multiply_floats(advance(job.weights, matrix * size * size), job.now, size, size, job.sums, size, seats)


@inlined
def _excite_shorts(job: InShorts, matrix: int, seats: int, size: int) -> None:
    pairs = size // 2
    _multiply_pairs(advance(job.weights, matrix * size * pairs), as_ints(job.now), pairs, pairs, job.sums, size, seats)


@inlined
def _squash_floats(job: InFloats, at: int, old: Lanes) -> Lanes:
    return minimum(maximum(load(job.sums, at) + load(job.drives, at) + old * job.decay, -1.0), 1.0)


@inlined
def _squash_shorts(job: InShorts, at: int, old: Lanes) -> Lanes:
    wall = ONE << job.shift
    inside = minimum(maximum(load(job.sums, at) + load(job.drives, at), -wall), wall)
    # The shift is of unsigned numbers, and rounds to the nearest.
    return like(((inside + (wall + (1 << job.shift >> 1))) >> job.shift) - ONE, job.now)


@functools.cache
def kernel_for(kind: Any, is_race: bool, known_size: int) -> RecordKernel:
    """Small states are compiled for their padded size, since their loops cost as much as their sums. Others give 0."""
    excite, squash = (_excite_floats, _squash_floats) if kind is InFloats else (_excite_shorts, _squash_shorts)
    wall = 1 if kind is InFloats else ONE

    @inlined
    def width(heat: Heat) -> int:
        return known_size if known_size else heat.padded

    @inlined
    def seat_entry(job: Any, seat: int, entry: int) -> None:
        heat, squares, inside = job.heat, like(0.0, job.hidden), ALL_LANES
        given, first = advance(job.given, _row(heat, entry, is_race) * width(heat)), seat * width(heat)
        for at in range(0, width(heat), WIDTH):
            values = load(given, at)
            store(job.now, first + at, values)
            store(job.drives, first + at, like(values, job.drives) * job.persistence)
            inside &= bits((values <= wall) & (values >= -wall))
            if is_race:
                squares += like(values, job.hidden) * like(values, job.hidden)
        heat.entries[seat], heat.ages[seat], heat.energies[seat], heat.finishes[seat] = (
            entry,
            0,
            total(squares),
            math.inf,
        )
        heat.strays[0] += inside != ALL_LANES

    @inlined
    def race_step(job: Any, seat: int) -> bool:
        """Move a state, and say whether it is done."""
        heat, squares = job.heat, like(0.0, job.hidden)
        for at in range(seat * width(heat), (seat + 1) * width(heat), WIDTH):
            new = squash(job, at, load(job.now, at))
            store(job.now, at, new)
            squares += like(new, job.hidden) * like(new, job.hidden)
        before, energy = heat.energies[seat], total(squares)
        if energy >= heat.finish:
            # Within a step, a state is taken to grow at a constant rate.
            part = math.log(heat.finish / before) / math.log(energy / before) if before < heat.finish else 0.0
            heat.finishes[seat] = heat.ages[seat] + part
        heat.ages[seat], heat.energies[seat] = heat.ages[seat] + 1, energy
        return heat.ages[seat] == heat.steps or energy >= heat.finish

    @inlined
    def recall_step(job: Any, seat: int) -> bool:
        heat, moved, on_walls = job.heat, 0, 0
        for at in range(seat * width(heat), (seat + 1) * width(heat), WIDTH):
            old = load(job.now, at)
            new = squash(job, at, old)
            store(job.now, at, new)
            moved |= bits(new != old)
            on_walls += count_bits(bits(maximum(new, 0 - new) >= wall))
        age = heat.ages[seat] = heat.ages[seat] + 1
        # Without a branch, which could not be foreseen. As a float32, so late a time is infinite.
        heat.finishes[seat] = min(heat.finishes[seat], age + 1e300 * (heat.size - on_walls))
        return (age == heat.steps) | (moved == 0)

    step = race_step if is_race else recall_step

    def recall(first: int, last: int, job: kind) -> None:
        heat, waiting = job.heat, first
        most = 1 if not is_race and heat.group == 1 else SEATS
        while waiting < last:
            matrix, end = heat.matrices[waiting] if is_race else waiting // heat.group, waiting
            if is_race:
                while end < last and heat.matrices[end] == matrix:
                    end += 1
            else:
                end = min(last, (matrix + 1) * heat.group)
            running = seats = min(most, end - waiting)
            for seat in range(seats):
                seat_entry(job, seat, waiting + seat)
            waiting += seats
            while running:
                excite(job, matrix, most, width(heat))
                for seat in range(seats):
                    if heat.entries[seat] >= 0 and step(job, seat):
                        entry = heat.entries[seat]
                        row = _row(heat, entry, is_race)
                        heat.times[entry if is_race else row] = heat.finishes[seat]
                        for at in range(0, 0 if is_race else width(heat), WIDTH):
                            store(job.recalled, row * width(heat) + at, load(job.now, seat * width(heat) + at))
                        if waiting < end:
                            seat_entry(job, seat, waiting)
                            waiting += 1
                        else:
                            heat.entries[seat], running = -1, running - 1

    return RecordKernel(recall, f"{'race' if is_race else 'recall'}_{kind.__name__}_{known_size}")


@inlined
def _row(heat: Heat, entry: int, is_race: bool) -> int:
    """Where an entry's state is."""
    if is_race:
        return heat.states[entry]
    return entry if heat.columns == 1 else entry % heat.group * heat.columns + entry // heat.group
