"""The spatial pooler's step. Each thread owns a range of columns."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import Member, RecordKernel, wait_for_all
from isocortex.engine.kernels.elementary import exp, without_negligible
from isocortex.engine.native.lanes import (
    WIDTH,
    Bytes,
    Floats,
    Ints,
    Longs,
    Shorts,
    Words,
    advance,
    bits,
    inlined,
    like,
    load,
    lowest_bit,
    maximum,
    minimum,
    store,
    where,
)
from isocortex.htm.kernels.inhibition import Grid, best_nearby, best_overall, gather_nearby, spread_out
from isocortex.htm.kernels.synapses import FULL

# Overlaps are counted in bytes, this many columns at a time, and emptied before they could overflow.
BATCH, MOST_IN_A_BYTE = 4 * WIDTH, 255
STEPS_BETWEEN_FLOORS = 50
LARGEST_EXPONENT = 40.0


class Dendrites(NamedTuple):
    """Two banded tables. A span is a first place, an end, and where place 0 would lie in the table."""

    connected: int
    # By column: the permanence for each input, which is negative where there is no synapse.
    column_spans: Longs
    permanences: Shorts
    # By input: a byte for each column, which is 1 if connected. `link_words` is the same memory.
    input_spans: Longs
    links: Bytes
    link_words: Words


class Homeostasis(NamedTuple):
    period: int
    strength: float
    density: float
    least_share: float
    boosts: Floats
    active_duty: Floats
    overlap_duty: Floats
    floors: Floats
    # One over the size of each column's neighbourhood.
    shares: Floats


class Pooling(NamedTuple):
    member: Member
    first: int
    end: int
    columns: int
    winner_count: int  # 0 for local inhibition
    threshold: float
    increment: int
    decrement: int
    dendrites: Dendrites
    homeostasis: Homeostasis
    grid: Grid
    tie_breaks: Floats
    scores: Floats
    # The rest is the thread's own.
    clock: Longs
    tallies: Bytes
    tally_words: Words
    overlaps: Ints
    changes: Shorts
    bumps: Shorts
    nearby: Floats
    input_starts: Longs
    inputs: Ints
    output_starts: Longs
    outputs: Ints


@inlined
def _count_overlaps(pool: Pooling, inputs: Ints, count: int) -> None:
    spans, tallies, overlaps = pool.dendrites.input_spans, pool.tallies, pool.overlaps
    for column in range(pool.first, pool.end):
        overlaps[column] = 0
    for group in range(0, count, MOST_IN_A_BYTE):
        for index in range(group, min(group + MOST_IN_A_BYTE, count)):
            span = advance(spans, 3 * inputs[index])
            row = advance(pool.dendrites.link_words, span[2] >> 2)
            for at in range(max(span[0], pool.first) >> 2, min(span[1], pool.end) >> 2, WIDTH):
                store(pool.tally_words, at, load(pool.tally_words, at) + load(row, at))
        for column in range(pool.first, pool.end):
            overlaps[column] += tallies[column]
            tallies[column] = 0


@inlined
def _adapt(dendrites: Dendrites, column: int, changes: Shorts) -> None:
    span, connected = advance(dendrites.column_spans, 3 * column), dendrites.connected
    row = advance(dendrites.permanences, span[2])
    for at in range(span[0], span[1], WIDTH):
        old = load(row, at)
        new = where(old < 0, old, minimum(maximum(old + load(changes, at), 0), FULL))
        store(row, at, new)
        crossed = bits(((old - connected) ^ (new - connected)) < 0)
        while crossed:
            dendrites.links[dendrites.input_spans[3 * (at + lowest_bit(crossed)) + 2] + column] ^= 1
            crossed &= crossed - 1


@inlined
def _learn(pool: Pooling, inputs: Ints, count: int, winners: Ints, won: int) -> None:
    home = pool.homeostasis
    pool.clock[0] += 1
    rate = 1.0 / min(pool.clock[0], home.period)
    for at in range(pool.first, pool.end, WIDTH):
        store(home.active_duty, at, without_negligible(load(home.active_duty, at) * (1.0 - rate)))
        duty = load(home.overlap_duty, at) * (1.0 - rate)
        duty = without_negligible(where(load(pool.scores, at) > 0.0, duty + rate, duty))
        store(home.overlap_duty, at, duty)
        starved = bits(duty < load(home.floors, at))
        while starved:
            if at + lowest_bit(starved) < pool.columns:
                _adapt(pool.dendrites, at + lowest_bit(starved), pool.bumps)
            starved &= starved - 1
    for index in range(count):
        pool.changes[inputs[index]] = pool.increment
    for index in range(won):
        home.active_duty[winners[index]] += rate
        _adapt(pool.dendrites, winners[index], pool.changes)
    for index in range(count):
        pool.changes[inputs[index]] = -pool.decrement


@inlined
def _regulate(pool: Pooling, first_row: int, end_row: int) -> None:
    """Boost the columns that win less than their neighbours, and set the overlap duty below which one starves."""
    home, is_local = pool.homeostasis, not pool.winner_count
    if home.strength:
        if is_local:
            spread_out(pool.grid, home.active_duty, first_row, end_row)
            gather_nearby(pool.grid, first_row, end_row, False, pool.nearby)
        for at in range(pool.first, pool.end, WIDTH):
            usual = load(pool.nearby, at) * load(home.shares, at) if is_local else like(home.density, home.boosts)
            lead = (usual - load(home.active_duty, at)) * home.strength
            store(home.boosts, at, exp(minimum(maximum(lead, -LARGEST_EXPONENT), LARGEST_EXPONENT)))
    if pool.clock[0] % STEPS_BETWEEN_FLOORS == 0:
        busiest = 0.0
        if is_local:
            spread_out(pool.grid, home.overlap_duty, first_row, end_row)
            gather_nearby(pool.grid, first_row, end_row, True, pool.nearby)
        else:
            for column in range(pool.columns):
                busiest = max(busiest, home.overlap_duty[column])
        for column in range(pool.first, min(pool.end, pool.columns)):
            home.floors[column] = home.least_share * (pool.nearby[column] if is_local else busiest)


@RecordKernel
def pool_records(records: int, learn: int, pool: Pooling) -> None:
    """Each thread lists the winners among its own columns."""
    first_row, end_row = pool.first // pool.grid.width, min(pool.end // pool.grid.width, pool.grid.rows)
    for record in range(records):
        inputs = advance(pool.inputs, pool.input_starts[record])
        count = pool.input_starts[record + 1] - pool.input_starts[record]
        _count_overlaps(pool, inputs, count)
        for at in range(pool.first, pool.end, WIDTH):
            overlap = like(load(pool.overlaps, at), pool.scores)
            score = (overlap + load(pool.tie_breaks, at)) * load(pool.homeostasis.boosts, at)
            store(pool.scores, at, where(overlap >= pool.threshold, score, 0.0))
        wait_for_all(pool.member)

        winners, won = advance(pool.outputs, pool.output_starts[record]), 0
        if pool.winner_count:
            for index in range(best_overall(pool.scores, pool.columns, pool.winner_count, winners)):
                winners[won] = winners[index]
                won += pool.first <= winners[index] < pool.end
        else:
            spread_out(pool.grid, pool.scores, first_row, end_row)
            won = best_nearby(pool.grid, first_row, end_row, winners)
        pool.output_starts[record + 1] = pool.output_starts[record] + won
        if learn:
            _learn(pool, inputs, count, winners, won)
        wait_for_all(pool.member)
        if learn:
            _regulate(pool, first_row, end_row)
