"""Non-negative least squares, by block principal pivoting (Kim and Park, 2011).

All variables that break a condition change sides at once; if that stops helping, only the last one does.
"""

from isocortex.engine.kernels.blas import GEMM, LOWER, MINUS_ONE, ONE, PLAIN, POTRF, POTRS, ZERO
from isocortex.engine.native.lanes import Doubles, Ints, Longs, advance, as_ints, call, inlined

MOST_ROUNDS = 200
PATIENCE = 3
# Solving by the squared matrix loses digits, which further passes over the true residual win back.
PASSES = 3
NEGLIGIBLE_SLOPE = 1e-13


def work_values(size: int) -> int:
    return size * size + 5 * size + 8


@inlined
def _slopes(
    api: Longs, n: Ints, one: Ints, matrix: Doubles, b: Doubles, x: Doubles, residual: Doubles, slopes: Doubles
) -> None:
    for index in range(n[0]):
        residual[index] = b[index]
    call(api[GEMM], api[PLAIN], api[PLAIN], n, one, n, api[MINUS_ONE], matrix, n, x, n, api[ONE], residual, n)
    call(api[GEMM], api[PLAIN], api[PLAIN], n, one, n, api[ONE], matrix, n, residual, n, api[ZERO], slopes, n)


@inlined
def minimise(api: Longs, n: Ints, matrix: Doubles, square: Doubles, b: Doubles, x: Doubles, work: Doubles) -> float:
    """Find the x >= 0 that brings a symmetric matrix @ x nearest to b. Gives the squared distance, or -1."""
    size = n[0] + 0
    residual, slopes, change = work, advance(work, size), advance(work, 2 * size)
    is_free, free = as_ints(advance(work, 3 * size)), as_ints(advance(work, 4 * size))
    count, factor = as_ints(advance(work, 5 * size)), advance(work, 5 * size + 8)
    one, status = advance(count, 1), advance(count, 2)
    one[0], length = 1, 0.0
    for index in range(size):
        is_free[index] = b[index] > 0.0
        length += b[index] * b[index]
    fewest, patience = size + 1, PATIENCE
    for _ in range(MOST_ROUNDS):
        used = 0
        for index in range(size):
            x[index], free[used] = 0.0, index
            used += is_free[index]
        for column in range(used):
            for row in range(column, used):
                factor[column * size + row] = square[free[column] * size + free[row]]
        count[0] = used
        call(api[POTRF], api[LOWER], count, factor, n, status)
        if status[0]:
            return -1.0
        _slopes(api, n, one, matrix, b, x, residual, slopes)
        for _ in range(PASSES):
            for row in range(used):
                change[row] = slopes[free[row]]
            call(api[POTRS], api[LOWER], count, one, factor, n, change, n, status)
            for row in range(used):
                x[free[row]] += change[row]
            _slopes(api, n, one, matrix, b, x, residual, slopes)

        wrong, last, distance = 0, 0, 0.0
        for index in range(size):
            floor = NEGLIGIBLE_SLOPE * NEGLIGIBLE_SLOPE * length * square[index * (size + 1)]
            rises = slopes[index] > 0.0 and slopes[index] * slopes[index] > floor
            free[index] = x[index] < 0.0 if is_free[index] else rises
            wrong, last = wrong + free[index], index if free[index] else last
            distance += residual[index] * residual[index]
        if not wrong:
            return distance
        fewest, patience = min(fewest, wrong), PATIENCE if wrong < fewest else patience - 1
        for index in range(0 if patience >= 0 else last, size):
            is_free[index] ^= free[index]
    return -1.0
