"""Matrix products that visit only the non-zero inputs, as spikes mostly are zero.

Weights lie in panels: for each input, one row of 16 or 64 neighbouring outputs.
"""

from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Ints,
    Lanes,
    Reals,
    bits,
    count_bits,
    inlined,
    like,
    load,
    lowest_bit,
    store,
    store_first,
)

WORD = 64
WIDE = 4 * WIDTH


@inlined
def nonzero_bits(values: Reals, start: int) -> int:
    """One bit for each of 64 values."""
    word = 0
    for part in range(0, WORD, WIDTH):
        word |= bits(load(values, start + part) != 0.0) << part
    return word


@inlined
def append_positions(active: Ints, count: int, start: int, word: int) -> int:
    """List the set bits, eight at a time and past the end, because a branch per bit would mispredict."""
    end = count + count_bits(word)
    while count < end:
        for slot in range(8):
            active[count + slot] = start + lowest_bit(word)
            word &= word - 1
        count += 8
    return end


@inlined
def add_narrow(sums: tuple, panel: Reals, values: Reals, active: Ints, listed: bool, begin: int, end: int) -> tuple:
    """Add rows of a 16-wide panel; two sums hide the latency of addition."""
    even, odd = sums
    for at in range(begin, end - 1, 2):
        first = active[at] if listed else at
        second = active[at + 1] if listed else at + 1
        even += load(panel, first * WIDTH) * values[first]
        odd += load(panel, second * WIDTH) * values[second]
    if (end - begin) & 1:
        last = active[end - 1] if listed else end - 1
        even += load(panel, last * WIDTH) * values[last]
    return even, odd


@inlined
def add_pair(
    sums: tuple, panels: Reals, apart: int, values: Reals, active: Ints, listed: bool, begin: int, end: int
) -> tuple:
    """Add rows of two 16-wide panels."""
    first, second = sums
    for at in range(begin, end):
        row = active[at] if listed else at
        value = like(values[row], panels)
        first += load(panels, row * WIDTH) * value
        second += load(panels, row * WIDTH + apart) * value
    return first, second


@inlined
def add_wide(sums: tuple, panel: Reals, values: Reals, active: Ints, listed: bool, begin: int, end: int) -> tuple:
    """Add rows of a 64-wide panel."""
    first, second, third, fourth = sums
    for at in range(begin, end):
        row = active[at] if listed else at
        value = like(values[row], panel)
        first += load(panel, row * WIDE) * value
        second += load(panel, row * WIDE + WIDTH) * value
        third += load(panel, row * WIDE + 2 * WIDTH) * value
        fourth += load(panel, row * WIDE + 3 * WIDTH) * value
    return first, second, third, fourth


@inlined
def store_up_to(outputs: Doubles, start: int, values: Lanes, count: int) -> None:
    # Masked stores are slow without AVX-512.
    if count >= WIDTH:
        store(outputs, start, values)
    else:
        store_first(outputs, start, values, count)
