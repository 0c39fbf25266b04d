"""Make, merge and search tables of links."""

from typing import NamedTuple

from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Bytes, Ints, Longs, inlined, prefetch

TARGET_BITS, AHEAD = 32, 12


class Table(NamedTuple):
    """How often each source was seen with each target. A source's row is sorted by target."""

    starts: Longs
    targets: Ints
    counts: Ints


@inlined
def first_from(targets: Ints, start: int, end: int, target: int) -> int:
    """The first place in this stretch whose target is not lower."""
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (targets[start + half - 1] < target)
        size -= half
    return start + 1 if size and targets[start] < target else start


@inlined
def find(table: Table, source: int, target: int) -> int:
    """The link's place, or -1. Negative symbols have no links."""
    if source < 0 or target < 0:
        return -1
    end = table.starts[source + 1]
    place = first_from(table.targets, table.starts[source], end, target)
    return place if place < end and table.targets[place] == target else -1


@inlined
def count_of(table: Table, source: int, target: int) -> int:
    place = find(table, source, target)
    return table.counts[place] if place >= 0 else 0


class Pairing(NamedTuple):
    """`slots` is a hash table of the places in `pairs`, or -1. It is several times quicker than searching rows."""

    pairs: Table
    mask: int
    slots: Ints
    symbols: Ints
    phrases: Ints


@inlined
def _slot(job: Pairing, first: int, second: int) -> int:
    return (first << TARGET_BITS | second) * 0x2545F4914F6CDD1D >> 30 & job.mask


@RecordKernel
def hash_pairs(sources: int, unused: int, job: Pairing) -> None:
    for source in range(sources):
        for place in range(job.pairs.starts[source], job.pairs.starts[source + 1]):
            slot = _slot(job, source, job.pairs.targets[place])
            while job.slots[slot] >= 0:
                slot = (slot + 1) & job.mask
            job.slots[slot] = place


@RecordKernel
def name_phrases(first: int, last: int, job: Pairing) -> None:
    pairs, symbols = job.pairs, job.symbols
    for at in range(first, last):
        soon, later = min(at + AHEAD, last - 1), min(at + 2 * AHEAD, last - 1)
        prefetch(job.slots, _slot(job, symbols[later], symbols[later + 1]))
        prefetch(pairs.targets, job.slots[_slot(job, symbols[soon], symbols[soon + 1])])
        low, high = pairs.starts[symbols[at]], pairs.starts[symbols[at] + 1]
        slot = _slot(job, symbols[at], symbols[at + 1])
        place = job.slots[slot]
        while place >= 0 and not (low <= place < high and pairs.targets[place] == symbols[at + 1]):
            slot = (slot + 1) & job.mask
            place = job.slots[slot]
        job.phrases[at] = place


class Linking(NamedTuple):
    """A symbol whose `skipped` is set makes no links. The masks are 0 for a side that has none such."""

    starts: Longs
    sources: Ints
    targets: Ints
    skipped: Bytes
    source_mask: int
    target_mask: int
    # How far a target lies after its source, and how many more places it covers.
    nearest: int
    furthest: int
    overhang: int
    kept: Longs
    keys: Longs
    total: Longs


@RecordKernel
def list_links(sequences: int, writes: int, job: Linking) -> None:
    total = 0
    for sequence in range(sequences):
        start, end, kept = job.starts[sequence], job.starts[sequence + 1], 0
        for at in range(start, end - job.overhang):
            job.kept[kept] = at
            kept += 1 - job.skipped[job.targets[at] & job.target_mask] * (job.target_mask & 1)
        low = high = 0
        for at in range(start, end - job.nearest):
            if job.source_mask and job.skipped[job.sources[at]]:
                continue
            while low < kept and job.kept[low] < at + job.nearest:
                low += 1
            while high < kept and job.kept[high] <= at + job.furthest:
                high += 1
            if writes:
                for index in range(low, high):
                    job.keys[total + index - low] = job.sources[at] << TARGET_BITS | job.targets[job.kept[index]]
            total += max(0, high - low)
    job.total[0] = total


class Tally(NamedTuple):
    """Row sizes are left in `table.starts`, one place on."""

    keys: Longs
    table: Table


@RecordKernel
def tally(count: int, unused: int, job: Tally) -> None:
    place, previous, table = -1, -1, job.table
    for at in range(count):
        key = job.keys[at]
        is_new = key != previous
        place += is_new
        table.targets[place] = key
        table.counts[place] += 1
        table.starts[(key >> TARGET_BITS) + 1] += is_new
        previous = key


class Part(NamedTuple):
    """For each merged source its row here, or -1; and the merged number of each target, in the same order."""

    table: Table
    rows: Ints
    targets: Ints


class Merging(NamedTuple):
    first: Part
    second: Part
    merged: Table


@inlined
def _row(part: Part, source: int) -> tuple[int, int]:
    row = part.rows[source]
    return (part.table.starts[row], part.table.starts[row + 1]) if row >= 0 else (0, 0)


@RecordKernel
def merge_tables(sources: int, unused: int, job: Merging) -> None:
    first, second, merged, place, beyond = job.first, job.second, job.merged, 0, 1 << TARGET_BITS
    for source in range(sources):
        (left, left_end), (right, right_end) = _row(first, source), _row(second, source)
        while left < left_end or right < right_end:
            one = first.targets[first.table.targets[left]] if left < left_end else beyond
            other = second.targets[second.table.targets[right]] if right < right_end else beyond
            count = first.table.counts[left] if one <= other else 0
            merged.counts[place] = count + (second.table.counts[right] if other <= one else 0)
            merged.targets[place] = min(one, other)
            left, right, place = left + (one <= other), right + (other <= one), place + 1
        merged.starts[source + 1] = place
