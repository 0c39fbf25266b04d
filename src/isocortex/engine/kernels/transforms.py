"""Large constant linear maps: dense matrices, convolutions and sparse matrices."""

from isocortex.engine.kernels.active import (
    WIDE,
    WORD,
    add_narrow,
    add_pair,
    add_wide,
    append_positions,
    nonzero_bits,
    store_up_to,
)
from isocortex.engine.kernels.elementary import without_negligible
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Ints,
    Longs,
    Reals,
    advance,
    as_ints,
    bits,
    count_bits,
    inlined,
    like,
    load,
    load_first,
    lowest_bit,
    store,
)


def scratch_values(input_count: int) -> int:
    """In 64-bit words."""
    return input_count + 4 * WORD


@inlined
def _take_inputs(inputs: Doubles, count: int, values: Reals) -> bool:
    """Convert the inputs, and say whether any differs from the last step's."""
    changed = 0
    for at in range(0, count, WIDTH):
        value = load(inputs, at) if at + WIDTH <= count else load_first(inputs, at, count - at)
        narrowed = without_negligible(like(value, values))
        changed |= bits(narrowed != load(values, at))
        store(values, at, narrowed)
    return changed != 0


@inlined
def _rank(words: Longs, position: int) -> int:
    """How many inputs before this position are active."""
    entry = 2 * (position >> 6)
    return words[entry + 1] + count_bits(words[entry] & ((1 << (position & 63)) - 1))


@Kernel
def windowed_product(
    step: int,
    scratch: Longs,
    inputs: Doubles,
    input_count: int,
    values: Reals,  # the inputs as last seen, padded with a word of zeros
    places: int,
    windows: int,  # per place
    spans: Ints,  # per window: first input, end of inputs, and first row of the weights
    weights: Reals,
    weight_rows: int,
    width: int,
    outputs: Doubles,
    output_stride: int,
) -> None:
    """Each place's outputs are a sum over windows of the input. A dense matrix is one place with one window."""
    if not _take_inputs(inputs, input_count, values):
        return
    word_count = (input_count >> 6) + 1
    found = 0
    for entry in range(word_count):
        scratch[2 * entry] = nonzero_bits(values, entry * WORD)
        scratch[2 * entry + 1] = found
        found += count_bits(scratch[2 * entry])
    active = as_ints(advance(scratch, 2 * word_count))
    listed = 3 * found < 2 * input_count
    if listed:
        for entry in range(word_count):
            append_positions(active, scratch[2 * entry + 1], entry * WORD, scratch[2 * entry])

    zero = like(0.0, weights)
    first = 0
    while first < width:
        wide = width - first >= WIDE
        paired, panel_width = not wide and width - first > WIDTH, WIDE if wide else WIDTH
        for place in range(places):
            quarters, halves = (zero, zero, zero, zero), (zero, zero)
            for window in range(place * windows, (place + 1) * windows):
                begin, end = spans[3 * window] + 0, spans[3 * window + 1] + 0
                panel = advance(weights, first * weight_rows + (spans[3 * window + 2] - begin) * panel_width)
                if listed:
                    begin, end = _rank(scratch, begin), _rank(scratch, end)
                if wide:
                    quarters = add_wide(quarters, panel, values, active, listed, begin, end)
                elif paired:
                    halves = add_pair(halves, panel, WIDTH * weight_rows, values, active, listed, begin, end)
                else:
                    halves = add_narrow(halves, panel, values, active, listed, begin, end)
            at = place * output_stride + first
            if wide:
                store(outputs, at, quarters[0])
                store(outputs, at + WIDTH, quarters[1])
                store(outputs, at + 2 * WIDTH, quarters[2])
                store(outputs, at + 3 * WIDTH, quarters[3])
            elif paired:
                store(outputs, at, halves[0])
                store_up_to(outputs, at + WIDTH, halves[1], width - first - WIDTH)
            else:
                store_up_to(outputs, at, halves[0] + halves[1], width - first)
        first += 2 * WIDTH if paired else panel_width


@Kernel
def deliver(
    step: int,
    scratch: int,
    inputs: Doubles,
    input_count: int,
    starts: Longs,
    targets: Ints,
    weights: Reals,
    outputs: Doubles,
    output_count: int,
) -> None:
    """Add each active input's row of a sparse matrix to the outputs."""
    for at in range(output_count):
        outputs[at] = 0.0
    for at in range(0, input_count, WIDTH):
        word = bits(load_first(inputs, at, input_count - at) != 0.0)
        while word:
            source = at + lowest_bit(word)
            word &= word - 1
            value = inputs[source]
            for entry in range(starts[source], starts[source + 1]):
                outputs[targets[entry]] += value * weights[entry]
