"""Coincidence detectors along epipolar lines, and disparity cells that cooperate and compete."""

import math
from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Floats,
    Ints,
    Longs,
    advance,
    as_ints,
    bits,
    count_bits,
    inlined,
    like,
    load,
    longs_at,
    lowest_bit,
    maximum,
    store,
    where,
)
from isocortex.events.kernels.addresses import packed, unpacked

INPUT, OUTPUT, EPOCH, FOUND, STATUS_WORDS = range(5)
LONG_AGO, NEGLIGIBLE, FINE_BITS, BATCH = -1e30, 1e-20, 8, 32
FORGOTTEN = 80
# A coincidence counts for 1 / (1 + STEEPNESS * gap / window), less what that is at the end of the window.
STEEPNESS = 8.0


class Matcher(NamedTuple):
    """Times are since an epoch. Instead of all support leaking, new support is scaled up by exp(time / memory)."""

    status: Longs
    width: int
    first_camera: int
    last_camera: int
    least: int
    lanes: int
    # A bit for each lane that is a disparity; and for each lane `softness`, or 0 if it is none.
    in_use: Longs
    scales: Floats
    # By row, polarity and camera: when each pixel last fired. Camera 0's rows are mirrored, so disparities run upward.
    lines: Longs
    fired_size: int
    fired: Floats
    softness: float
    # For each column, and each row and camera: where its own cell and the nearest other lie in `support`.
    columns: Longs
    rows: Longs
    support_size: int
    support: Floats
    epoch_length: int
    memory: float
    coarse_growth: Doubles
    fine_growth: Doubles
    threshold: float
    # For each event of a batch.
    sums: Floats
    best: Floats
    winners: Ints


@inlined
def _new_epoch(model: Matcher, time: int) -> None:
    passed, model.status[EPOCH] = time - model.status[EPOCH], time
    for at in range(0, model.fired_size, WIDTH):
        store(model.fired, at, load(model.fired, at) - passed)
    decay = math.exp(-passed / model.memory) if passed < FORGOTTEN * model.memory else 0.0
    for at in range(0, model.support_size, WIDTH):
        store(model.support, at, maximum(load(model.support, at) * decay - NEGLIGIBLE, 0.0))


@inlined
def _cooperate(model: Matcher, partners: Floats, now: int, x: int, row: int, slot: int) -> None:
    """Keep the pooled support of each disparity that has a coincidence now, and the greatest of all in each lane."""
    own_row, next_row = advance(model.support, model.rows[2 * row]), advance(model.support, model.rows[2 * row + 1])
    own, beside, sums = model.columns[2 * x], model.columns[2 * x + 1], advance(model.sums, slot * model.lanes)
    growth = model.coarse_growth[now >> FINE_BITS] * model.fine_growth[now & (1 << FINE_BITS) - 1]
    best, soon = like(model.threshold * growth + NEGLIGIBLE, sums), like(now, sums) + model.softness
    for lane in range(0, model.lanes, WIDTH):
        closeness = load(model.scales, lane) / (soon - load(partners, lane)) - 1 / (1 + STEEPNESS)
        support = load(own_row, own + lane) + maximum(closeness, 0.0) * growth
        store(own_row, own + lane, support)
        around = load(own_row, beside + lane) + load(next_row, own + lane) + load(next_row, beside + lane) + support
        store(sums, lane, where(closeness > 0.0, around, 0.0))
        best = maximum(best, around)
    store(model.best, slot * WIDTH, best)


@inlined
def _compete(model: Matcher, slot: int) -> int:
    """The lane of the one disparity that has both a coincidence and the most support, or -1."""
    # Positive floats are in the order of their bits.
    best, sums = as_ints(advance(model.best, slot * WIDTH)), as_ints(advance(model.sums, slot * model.lanes))
    highest, winner, winners = max(max(best[0], best[1]), max(best[2], best[3])), 0, 0
    for start in range(0, model.lanes, 4 * WIDTH):
        equal = 0
        for lane in range(0, 4 * WIDTH, WIDTH):
            equal |= bits(load(sums, start + lane) >= highest) << lane
        equal &= model.in_use[start // (4 * WIDTH)]
        winner, winners = winner + (start + lowest_bit(equal)) * (equal != 0), winners + count_bits(equal)
    return winner | (winners == 1) - 1


@inlined
def _settle(model: Matcher, size: int, settled: int) -> None:
    """Each step is taken for a batch of events in turn, so that the processor can overlap them."""
    for at in range(0, size * WIDTH, WIDTH):
        best = maximum(load(model.best, at), load(model.best, at + 4))
        store(model.best, at, maximum(best, maximum(load(model.best, at + 8), load(model.best, at + 12))))
    for slot in range(size):
        model.winners[settled + slot] = _compete(model, slot)


@RecordKernel
def find_winners(count: int, unused: int, model: Matcher) -> None:
    """One winner for each event of this thread's cameras."""
    events, slot, settled = longs_at(model.status[INPUT]), 0, 0
    for at in range(count):
        time = events[2 * at]
        x, y, p, camera = unpacked(events[2 * at + 1])
        if time - model.status[EPOCH] >= model.epoch_length:
            _new_epoch(model, time)
        now, line = time - model.status[EPOCH], model.lines[4 * y + 2 * p + camera]
        mirrored = model.width - 1 - x
        model.fired[line + (x if camera else mirrored)] = now
        if model.first_camera <= camera <= model.last_camera:
            start = model.lines[4 * y + 2 * p + 1 - camera] + (mirrored if camera else x) + model.least
            _cooperate(model, advance(model.fired, start), now, x, 2 * y + camera, slot)
            slot += 1
        if slot == BATCH or at == count - 1:
            _settle(model, slot, settled)
            slot, settled = 0, settled + slot


class Listing(NamedTuple):
    """Each camera's winners, which are the same array if one thread found all."""

    status: Longs
    least: int
    is_split: int
    first_winners: Ints
    second_winners: Ints
    # By row, column and camera: the time of the pixel's last winner, above 16 bits that hold its lane plus one.
    width: int
    claims: Longs
    claim_length: int


@RecordKernel
def list_matches(count: int, unused: int, listing: Listing) -> None:
    """A winner is inhibited if another has lately won on its partner's line of sight."""
    events, matches, found, seconds = longs_at(listing.status[INPUT]), longs_at(listing.status[OUTPUT]), 0, 0
    for at in range(count):
        x, y, p, camera = unpacked(events[2 * at + 1])
        is_second = camera & listing.is_split
        winner = listing.first_winners[at - seconds] * (1 - is_second) + listing.second_winners[seconds] * is_second
        disparity, has_won, pixel = listing.least + winner, winner >= 0, y * listing.width + x
        rival = listing.claims[2 * (pixel + has_won * disparity * (1 - 2 * camera)) + 1 - camera]
        claim, before = events[2 * at] << 16 | winner + 1, listing.claims[2 * pixel + camera]
        listing.claims[2 * pixel + camera] = before ^ (before ^ claim) & -int(has_won)
        is_stale = (claim | 0xFFFF) - rival >> 16 > listing.claim_length
        is_free = is_stale | (rival & 0xFFFF == 0) | (rival & 0xFFFF == winner + 1)
        matches[2 * found], matches[2 * found + 1] = events[2 * at], packed(x - camera * disparity, y, p, disparity)
        found, seconds = found + (has_won & is_free), seconds + is_second
    listing.status[FOUND] = found
