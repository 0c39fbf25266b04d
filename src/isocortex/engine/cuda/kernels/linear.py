"""Sums and products of signals. A team of threads shares each long sum."""

from isocortex.engine.cuda.kernel import device_kernel
from isocortex.engine.cuda.kernels.blocks import fail, items, team_sum, tiles
from isocortex.engine.cuda.words import THREADS, shared_memory, thread, threads
from isocortex.engine.kernels.control import NOT_FINITE
from isocortex.engine.kernels.elementary import NEGLIGIBLE_DOUBLE
from isocortex.engine.native.lanes import Doubles, Ints, Longs, Reals, like, total

ROW_TEAM = 64


@device_kernel(lambda given: given["count"] << given["team_bits"])
def sums(
    step: int,
    share: int,
    control: Longs,
    values: Doubles,
    count: int,
    team_bits: int,
    starts: Longs,
    targets: Ints,
    sources: Ints,
    weights: Doubles,
) -> None:
    partials, each, member = shared_memory(values, THREADS), threads() >> team_bits, thread() & ((1 << team_bits) - 1)
    for tile in tiles(share, ((count << team_bits) + threads() - 1) // threads()):
        row, value = tile * each + (thread() >> team_bits), 0.0
        if row < count:
            entry, end = starts[row] + member, starts[row + 1]
            while entry < end:
                value += values[sources[entry]] * weights[entry]
                entry += 1 << team_bits
        value = team_sum(partials, value, member == 0, 1, 1 << team_bits)
        if row < count and member == 0:
            values[targets[row]] = 0.0 if abs(value) < NEGLIGIBLE_DOUBLE else value
            if value - value != 0.0:
                fail(control, step, NOT_FINITE)


@device_kernel(lambda given: given["count"] * given["team"])
def windowed(
    step: int,
    share: int,
    inputs: Doubles,
    windows: int,
    spans: Ints,
    weights: Reals,
    width: int,
    team: int,
    outputs: Doubles,
    count: int,
) -> None:
    """Neighbouring threads take neighbouring outputs, and so neighbouring weights."""
    partials, each = shared_memory(weights, THREADS), threads() // team
    member, own = divmod(thread(), each)
    for tile in tiles(share, (count + each - 1) // each):
        output, value = tile * each + own, total(like(0.0, weights))
        place, column = divmod(output, width)
        for window in range(place * windows, (place + 1) * windows if output < count else 0):
            begin, end = spans[3 * window], spans[3 * window + 1]
            row = spans[3 * window + 2] - begin
            for at in range(begin + member, end, team):
                value += weights[(row + at) * width + column] * total(like(inputs[at], weights))
        value = team_sum(partials, value, member == 0, each, team)
        if output < count and member == 0:
            outputs[output] = value


@device_kernel(lambda given: given["count"])
def elementwise(step: int, share: int, left: Doubles, right: Doubles, divide: int, out: Doubles, count: int) -> None:
    for at in items(share, count):
        out[at] = left[at] / right[at] if divide else left[at] * right[at]


@device_kernel(lambda given: given["rows"] * ROW_TEAM)
def matrix_vector(
    step: int, share: int, matrix: Doubles, vector: Doubles, out: Doubles, rows: int, columns: int
) -> None:
    partials, team = shared_memory(matrix, THREADS), min(ROW_TEAM, threads())
    each, member = threads() // team, thread() % team
    for tile in tiles(share, (rows + each - 1) // each):
        row, value = tile * each + thread() // team, 0.0
        for at in range(member, columns if row < rows else 0, team):
            value += matrix[row * columns + at] * vector[at]
        value = team_sum(partials, value, member == 0, 1, team)
        if row < rows and member == 0:
            out[row] = value


@device_kernel(lambda given: given["rows"] * given["columns"])
def outer(
    step: int,
    share: int,
    target: Doubles,
    source: Doubles,
    keep: Doubles,
    left: Doubles,
    right: Doubles,
    rows: int,
    columns: int,
) -> None:
    for at in items(share, rows * columns):
        row, column = divmod(at, columns)
        target[at] = source[at] * keep[row] + right[column] * left[row]
