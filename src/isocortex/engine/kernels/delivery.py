"""Add the weights of spikes to a block of target cells.

Each target's sum is taken in the order of source cells, however the cells are split into blocks.
"""

from isocortex.engine.kernels.spike_log import BLOCKS, CELL_MASK, spikes_of
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Ints,
    Lanes,
    Longs,
    Reals,
    advance,
    inlined,
    lanes_set,
    like,
    load_each,
    prefetch,
    store_each,
    where,
)

# A row's first lines are asked for this many spikes ahead. The processor then follows a long row by itself.
SPIKES_AHEAD = 2
PREFETCHED_ENTRIES = 8 * WIDTH
SPIKES_AT_ONCE = 128


@inlined
def row_of(cuts: Longs, entry: int, first_source: int, source_count: int) -> tuple[int, int]:
    row = (entry & CELL_MASK) - first_source
    return (cuts[2 * row], cuts[2 * row + 1]) if 0 <= row < source_count else (0, 0)


@Kernel
def deliver_rows(
    step: int,
    scratch: int,
    headers: Longs,
    lag: int,
    since: int,
    until: int,
    first_source: int,
    source_count: int,
    cuts: Longs,  # per source: where this block's entries begin and end
    entries: Ints,
    weights: Reals,
    weights_vary: int,
    delays_vary: int,
    ring: Reals,
    slots: int,
    stride: int,
) -> None:
    if not since <= step - lag <= until:
        return
    now, ring_size = step % slots * stride, slots * stride
    arriving = advance(ring, now)
    for block in range(headers[BLOCKS]):
        spikes, count = spikes_of(headers, block, step - lag)
        lead = min(SPIKES_AHEAD, count)
        for index in range(-lead, count):
            if index + lead < count:
                begin, end = row_of(cuts, spikes[index + lead], first_source, source_count)
                for at in range(begin, min(end, begin + PREFETCHED_ENTRIES), WIDTH):
                    prefetch(entries, at)
                    prefetch(weights, at * weights_vary)
            if index < 0:
                continue
            begin, end = row_of(cuts, spikes[index], first_source, source_count)
            if delays_vary:
                for at in range(begin, end):
                    place = now + entries[at]
                    ring[place - ring_size if place >= ring_size else place] += weights[at * weights_vary]
            elif weights_vary:
                for at in range(begin, end):
                    arriving[entries[at]] += weights[at]
            else:
                weight = weights[0]
                for at in range(begin, end):
                    arriving[entries[at]] += weight


@inlined
def _add_where(sums: tuple, word: int, weight: Lanes) -> tuple:
    a, b, c, d = sums
    a, b = where(lanes_set(word), a + weight, a), where(lanes_set(word >> WIDTH), b + weight, b)
    return a, b, where(lanes_set(word >> 2 * WIDTH), c + weight, c), where(lanes_set(word >> 3 * WIDTH), d + weight, d)


@inlined
def _add_to_all(sums: tuple, weight: Lanes) -> tuple:
    a, b, c, d = sums
    return a + weight, b + weight, c + weight, d + weight


@Kernel
def deliver_bits(
    step: int,
    scratch: Longs,
    headers: Longs,
    lag: int,
    since: int,
    until: int,
    first_source: int,
    source_count: int,
    rows: Longs,  # per source: one bit for each target from `first` on
    row_words: int,
    weights: Reals,
    first: int,
    ring: Reals,
    slots: int,
    stride: int,
) -> None:
    """For dense synapses of one weight. The sums stay in registers while many spikes are added to them."""
    if not since <= step - lag <= until:
        return
    arriving, weight = advance(ring, step % slots * stride + first), like(weights[0], ring)
    for block in range(headers[BLOCKS]):
        spikes, count = spikes_of(headers, block, step - lag)
        for batch in range(0, count, SPIKES_AT_ONCE):
            found = 0
            for index in range(batch, min(batch + SPIKES_AT_ONCE, count)):
                row = (spikes[index] & CELL_MASK) - first_source
                if 0 <= row < source_count:
                    scratch[found] = row * row_words
                    prefetch(rows, row * row_words)
                    found += 1
            for word in range(0, row_words if found else 0, 2):
                low, high = load_each(arriving, 64 * word, WIDTH, 4), load_each(arriving, 64 * word + 64, WIDTH, 4)
                for index in range(found):
                    at = scratch[index] + word
                    prefetch(rows, at + 16)
                    # Without AVX-512, turning bits into masks costs more than the sums, and all-to-all rows need none.
                    if rows[at] & rows[at + 1] == -1:
                        low, high = _add_to_all(low, weight), _add_to_all(high, weight)
                    else:
                        low, high = _add_where(low, rows[at], weight), _add_where(high, rows[at + 1], weight)
                store_each(arriving, 64 * word, WIDTH, low)
                store_each(arriving, 64 * word + 64, WIDTH, high)


@inlined
def reach_of(shape: Ints, spike: int) -> tuple[tuple[int, int, int], int, int, int, int]:
    """A convolution's source as padded row, column and channel; then the rows and columns of the targets it reaches."""
    pixel, channel = divmod(spike & CELL_MASK, shape[2] + 0)
    y, x = pixel // shape[4] + shape[9], pixel % shape[4] + shape[10]
    top, bottom = max((y - shape[0]) // shape[7] + 1, 0), min(y // shape[7] + 1, shape[5])
    return (y, x, channel), top, bottom, max((x - shape[1]) // shape[8] + 1, 0), min(x // shape[8] + 1, shape[6])


@inlined
def weights_between(kernel: Reals, shape: Ints, source: tuple, row: int, column: int) -> tuple[Reals, int]:
    """The weights onto the cells of one target pixel, and the first of those cells."""
    y, x, channel = source
    tap = (y - row * shape[7]) * shape[1] + x - column * shape[8]
    return advance(kernel, (tap * shape[2] + channel) * shape[3]), (row * shape[6] + column) * shape[3]


@Kernel
def deliver_kernel(
    step: int,
    scratch: int,
    headers: Longs,
    lag: int,
    since: int,
    until: int,
    kernel: Reals,
    shape: Ints,
    first: int,
    end: int,
    ring: Reals,
    slots: int,
    stride: int,
) -> None:
    """`shape` is the kernel's four sides, the source's width, then the target's sides, strides and padding."""
    if not since <= step - lag <= until:
        return
    filters, arriving = shape[3] + 0, advance(ring, step % slots * stride)
    for block in range(headers[BLOCKS]):
        spikes, count = spikes_of(headers, block, step - lag)
        for index in range(count):
            source, top, bottom, left, right = reach_of(shape, spikes[index])
            for row in range(top, bottom):
                for column in range(left, right):
                    weights, cell = weights_between(kernel, shape, source, row, column)
                    for target in range(max(cell, first), min(cell + filters, end)):
                        arriving[target] += weights[target - cell]
