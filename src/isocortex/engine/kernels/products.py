"""Products of two signals, from which learning rules are built. All in float64, so that tiny steps add up."""

from isocortex.engine.kernels.active import store_up_to
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import WIDTH, Doubles, advance, like, load, load_first, total


@Kernel
def elementwise(step: int, scratch: int, left: Doubles, right: Doubles, divide: int, out: Doubles, count: int) -> None:
    for at in range(0, count, WIDTH):
        first, second = load(left, at), load(right, at)
        store_up_to(out, at, first / second if divide else first * second, count - at)


@Kernel
def matrix_vector(
    step: int, scratch: int, matrix: Doubles, vector: Doubles, out: Doubles, rows: int, columns: int
) -> None:
    whole = columns - (columns & (WIDTH - 1))
    for row in range(rows):
        line = advance(matrix, row * columns)
        sums = like(0.0, matrix)
        for at in range(0, whole, WIDTH):
            sums += load(line, at) * load(vector, at)
        if whole < columns:
            sums += load_first(line, whole, columns - whole) * load_first(vector, whole, columns - whole)
        out[row] = total(sums)


@Kernel
def outer(
    step: int,
    scratch: int,
    target: Doubles,
    source: Doubles,
    in_place: int,
    keep: Doubles,
    left: Doubles,
    right: Doubles,
    rows: int,
    columns: int,
) -> None:
    """target[i, j] = keep[i] * source[i, j] + left[i] * right[j]"""
    for row in range(rows):
        kept, factor = keep[row], left[row]
        if in_place and kept == 1.0 and factor == 0.0:
            continue
        old, new = advance(source, row * columns), advance(target, row * columns)
        for at in range(0, columns, WIDTH):
            store_up_to(new, at, load(old, at) * kept + load(right, at) * factor, columns - at)
