"""Weighted sums of signals: every small transform, slice, filter and fan-in of a model.

Rows that follow one pattern form a run, which is computed sixteen rows at a time. The rest are listed singly.
"""

from isocortex.engine.kernels.control import FAULT, NOT_FINITE
from isocortex.engine.kernels.elementary import NEGLIGIBLE_DOUBLE, without_negligible
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Ints,
    Lanes,
    Longs,
    advance,
    bits,
    inlined,
    like,
    load,
    store,
    store_first,
)

# A run is its first target, its length, and five bounds around four kinds of term.
# Along a run, a term's source advances or stays, and its weight varies or not.
RUN_FIELDS = 7


@inlined
def _sixteen_rows(values: Doubles, run: Ints, terms: Ints, weights: Doubles, common: float, row: int) -> Lanes:
    sums = like(common, values)
    for term in range(run[3], run[4]):
        sums += load(weights, terms[2 * term + 1] + row) * values[terms[2 * term]]
    for term in range(run[4], run[5]):
        sums += load(values, terms[2 * term] + row) * weights[terms[2 * term + 1]]
    for term in range(run[5], run[6]):
        sums += load(values, terms[2 * term] + row) * load(weights, terms[2 * term + 1] + row)
    return without_negligible(sums)


@Kernel
def sums(
    step: int,
    scratch: int,
    control: Longs,
    values: Doubles,
    run_count: int,
    runs: Ints,
    terms: Ints,  # per term: its first source, and where its weights start
    run_weights: Doubles,
    row_count: int,
    rows: Ints,  # per row: its first entry and its target; one more row closes the last
    sources: Ints,
    row_weights: Doubles,
) -> None:
    not_finite = 0
    for which in range(run_count):
        run = advance(runs, which * RUN_FIELDS)
        target, length = advance(values, run[0]), run[1]
        common = 0.0
        for term in range(run[2], run[3]):
            common += values[terms[2 * term]] * run_weights[terms[2 * term + 1]]
        for row in range(0, length, WIDTH):
            result = _sixteen_rows(values, run, terms, run_weights, common, row)
            if row + WIDTH <= length:
                not_finite |= bits(result - result != 0.0)
                store(target, row, result)
            else:
                not_finite |= bits(result - result != 0.0) & ((1 << (length - row)) - 1)
                store_first(target, row, result, length - row)
    for row in range(row_count):
        even, odd = 0.0, 0.0
        entry, end = rows[2 * row] + 0, rows[2 * row + 2]
        while entry + 1 < end:
            even += values[sources[entry]] * row_weights[entry]
            odd += values[sources[entry + 1]] * row_weights[entry + 1]
            entry += 2
        if entry < end:
            even += values[sources[entry]] * row_weights[entry]
        even += odd
        not_finite |= even - even != 0.0
        values[rows[2 * row + 1]] = 0.0 if abs(even) < NEGLIGIBLE_DOUBLE else even
    if not_finite and not control[FAULT]:
        control[FAULT] = NOT_FINITE
