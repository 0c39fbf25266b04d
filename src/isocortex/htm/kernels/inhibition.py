"""Choose the winning columns, and take means and maxima over each column's neighbourhood."""

from typing import NamedTuple

from isocortex.engine.native.lanes import (
    WIDTH,
    Floats,
    Ints,
    advance,
    as_ints,
    bits,
    count_bits,
    inlined,
    like,
    load,
    lowest_bit,
    maximum,
    store,
    total,
    where,
)

ALL_LANES = (1 << WIDTH) - 1


class Grid(NamedTuple):
    """Columns in rows. `padded` has a margin of `radius` zeros beside each row, and is `stride` wide."""

    rows: int
    width: int
    radius: int
    stride: int
    padded: Floats
    line: Floats
    # Per column: how many may win in its neighbourhood.
    quotas: Floats


@inlined
def _count_from(keys: Ints, length: int, least: int) -> int:
    counts = like(0, keys)
    for at in range(0, length, WIDTH):
        counts = where(load(keys, at) >= least, counts + 1, counts)
    return total(counts)


@inlined
def best_overall(scores: Floats, length: int, wanted: int, winners: Ints) -> int:
    """List the highest positive scores; the lower column wins a tie. Positive floats order as their bits do."""
    keys, highest = as_ints(scores), like(0, as_ints(scores))
    for at in range(0, length, WIDTH):
        highest = maximum(highest, load(keys, at))
    store(winners, 0, highest)
    low, high = 1, 0
    for lane in range(WIDTH):
        high = max(high, winners[lane] + 1)
    # At least `wanted` reach `low`, unless it is 1, and fewer reach `high`. The cut is seldom an octave down.
    above, middle = 0, max(high - (1 << 23), 1)
    while high - low > 1:
        count = _count_from(keys, length, middle)
        if count == wanted:
            low, high, above = middle, middle, count
        elif count > wanted:
            low = middle
        else:
            high, above = middle, count
        middle = (low + high) >> 1
    found, tied = 0, wanted - above
    for at in range(0, length, WIDTH):
        word = bits(load(keys, at) >= low)
        while word:
            column = at + lowest_bit(word)
            word &= word - 1
            is_tied = keys[column] < high
            winners[found] = column
            found += not is_tied or tied > 0
            tied -= is_tied
    return found


@inlined
def spread_out(grid: Grid, values: Floats, first_row: int, end_row: int) -> None:
    """Copy in the rows that these rows' neighbourhoods reach."""
    for row in range(max(first_row - grid.radius, 0), min(end_row + grid.radius, grid.rows)):
        source, target = advance(values, row * grid.width), advance(grid.padded, row * grid.stride + grid.radius)
        for at in range(grid.width):
            target[at] = source[at]


@inlined
def best_nearby(grid: Grid, first_row: int, end_row: int, winners: Ints) -> int:
    """List the columns with a positive score that fewer than their quota of neighbours exceed."""
    found = 0
    for row in range(first_row, end_row):
        for left in range(0, grid.width, WIDTH):
            own = load(grid.padded, row * grid.stride + grid.radius + left)
            room = where(own > 0.0, load(grid.quotas, row * grid.width + left), 0.0)
            contenders = bits(room > 0.0) & (ALL_LANES >> max(left + WIDTH - grid.width, 0))
            near = max(row - grid.radius, 0)
            while contenders and near < min(row + grid.radius + 1, grid.rows):
                others, beaten = advance(grid.padded, near * grid.stride + left), like(0, as_ints(grid.padded))
                for shift in range(2 * grid.radius + 1):
                    beaten = where(load(others, shift) > own, beaten + 1, beaten)
                room = room - like(beaten, grid.padded)
                contenders &= bits(room > 0.0)
                near += 1
            for _ in range(count_bits(contenders)):
                winners[found] = row * grid.width + left + lowest_bit(contenders)
                contenders &= contenders - 1
                found += 1
    return found


@inlined
def gather_nearby(grid: Grid, first_row: int, end_row: int, highest: bool, results: Floats) -> None:
    """The sum, or else the highest, of the values around each column. None is negative."""
    for row in range(first_row, end_row):
        for at in range(0, grid.stride, WIDTH):
            down = like(0.0, results)
            for near in range(max(row - grid.radius, 0), min(row + grid.radius + 1, grid.rows)):
                values = load(grid.padded, near * grid.stride + at)
                down = maximum(down, values) if highest else down + values
            store(grid.line, at, down)
        for left in range(0, grid.width, WIDTH):
            across = like(0.0, results)
            for shift in range(2 * grid.radius + 1):
                values = load(grid.line, left + shift)
                across = maximum(across, values) if highest else across + values
            store(results, row * grid.width + left, across)
