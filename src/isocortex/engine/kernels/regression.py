"""Least-squares decoders for a batch of populations in one call, which holds no GIL and keeps each table in cache.

To Fortran, the table of activities is neurons by points, and the targets are points by outputs.
"""

import functools

import numpy as np

from isocortex.engine.kernels import nonnegative
from isocortex.engine.kernels.active import store_up_to
from isocortex.engine.kernels.blas import GEMM, LOWER, MINUS_ONE, ONE, PLAIN, POTRF, POTRS, SYRK, TRANSPOSED, ZERO
from isocortex.engine.kernels.neurons import MODELS
from isocortex.engine.kernels.nonnegative import minimise
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Ints,
    Longs,
    advance,
    call,
    doubles_at,
    inlined,
    like,
    load,
    load_each,
    load_first,
    maximum,
    store,
    store_each,
    total,
    where,
)

# A job is some counts, two scalars, and the addresses of its arrays. A status other than 0 means that it failed.
POINT_COUNT, NEURON_COUNT, DIMENSION_COUNT, TARGET_COUNT, BY_SHARE, STATUS, COUNT_FIELDS = range(7)
SCALE, REGULARISATION, SCALAR_FIELDS = range(3)
POINTS, ENCODERS, GAIN, BIAS, TARGETS, DECODERS, ERRORS, ADDRESS_FIELDS = range(8)
GRAM_POINTS = 96


def work_values(points: int, neurons: int, targets: int, signed: bool) -> int:
    extra = 0 if signed else neurons * neurons + neurons + points * targets + nonnegative.work_values(neurons)
    return neurons * neurons + extra + 9 * WIDTH


@inlined
def _peak(table: Doubles, count: int, spare: Doubles) -> float:
    peaks = like(-np.inf, table)
    for at in range(0, count - WIDTH, WIDTH):
        peaks = maximum(peaks, load(table, at))
    store(spare, 0, peaks)
    peak = spare[0]
    for lane in range(WIDTH):
        peak = max(peak, spare[lane], table[max(count - 1 - lane, 0)])
    return peak


@inlined
def _gram(table: Doubles, points: int, size: int, gram: Doubles) -> None:
    """What BLAS's syrk gives, with no copying. It needs the 32 registers of AVX-512 for its eight sums."""
    sums = advance(gram, size * size + WIDTH)
    for at in range(size * size):
        gram[at] = 0.0
    for first in range(0, points, GRAM_POINTS):
        for column in range(0, size, WIDTH):
            for row in range(0, min(column + WIDTH, size), 8):
                a = b = c = d = e = f = g = h = like(0.0, table)
                for point in range(first, min(first + GRAM_POINTS, points)):
                    rates, some = load(table, point * size + column), advance(table, point * size + row)
                    a, b, c, d = a + rates * some[0], b + rates * some[1], c + rates * some[2], d + rates * some[3]
                    e, f, g, h = e + rates * some[4], f + rates * some[5], g + rates * some[6], h + rates * some[7]
                store_each(sums, 0, WIDTH, (a, b, c, d, e, f, g, h))
                for index in range(min(8, size - row)):
                    at = (row + index) * size + column
                    store_up_to(gram, at, load(gram, at) + load(sums, index * WIDTH), size - column)


@inlined
def _solve_signed(api: Longs, count: Ints, table: Doubles, gram: Doubles, noise: float, job: Longs) -> None:
    m, n, k = advance(count, POINT_COUNT), advance(count, NEURON_COUNT), advance(count, TARGET_COUNT)
    for neuron in range(n[0]):
        gram[neuron * (n[0] + 1)] += m[0] * noise * noise
    call(api[GEMM], api[PLAIN], api[PLAIN], n, k, m, api[ONE], table, n, job[TARGETS], m, api[ZERO], job[DECODERS], n)
    call(api[POTRF], api[LOWER], n, gram, n, advance(count, STATUS))
    if not count[STATUS]:
        call(api[POTRS], api[LOWER], n, k, gram, n, job[DECODERS], n, advance(count, STATUS))


@inlined
def _solve_nonnegative(api: Longs, count: Ints, table: Doubles, gram: Doubles, noise: float, job: Longs) -> None:
    """With BY_SHARE, each neuron's noise follows the share of the points at which it is active."""
    m, n, k = advance(count, POINT_COUNT), advance(count, NEURON_COUNT), advance(count, TARGET_COUNT)
    size, square = n[0] + 0, advance(gram, n[0] * n[0])
    b = advance(square, size * size)
    clipped = advance(b, size)
    for at in range(0, size, WIDTH):
        active = like(0.0, table)
        for row in range(m[0]):
            active = where(load(table, row * size + at) > 0.0, active + 1.0, active)
        store_up_to(b, at, active, size - at)
    for neuron in range(size):
        variance = b[neuron] * noise * noise if b[neuron] else m[0]
        gram[neuron * (size + 1)] += variance if count[BY_SHARE] else m[0] * noise * noise
        for other in range(neuron):
            gram[neuron * size + other] = gram[other * size + neuron]
    call(api[SYRK], api[LOWER], api[PLAIN], n, n, api[ONE], gram, n, api[ZERO], square, n)
    for at in range(m[0] * k[0]):
        clipped[at] = max(doubles_at(job[TARGETS])[at], 0.0)
    call(api[GEMM], api[PLAIN], api[PLAIN], n, k, m, api[ONE], table, n, clipped, m, api[ZERO], job[DECODERS], n)
    for output in range(k[0]):
        x = advance(doubles_at(job[DECODERS]), output * size)
        for neuron in range(size):
            b[neuron] = x[neuron]
        distance = minimise(api, n, gram, square, b, x, advance(clipped, m[0] * k[0]))
        doubles_at(job[ERRORS])[k[0] + output] = distance
        count[STATUS] |= distance < 0.0


@inlined
def _measure(api: Longs, count: Ints, table: Doubles, job: Longs) -> None:
    m, n, k = advance(count, POINT_COUNT), advance(count, NEURON_COUNT), advance(count, TARGET_COUNT)
    misses = doubles_at(job[TARGETS])
    call(
        api[GEMM], api[TRANSPOSED], api[PLAIN], m, k, n, api[ONE], table, n, job[DECODERS], n, api[MINUS_ONE], misses, m
    )
    for output in range(k[0]):
        squares = like(0.0, table)
        for at in range(0, m[0], WIDTH):
            miss = load_first(misses, output * m[0] + at, m[0] - at)
            squares += miss * miss
        doubles_at(job[ERRORS])[output] = total(squares) / m[0]


@functools.cache
def ridge_kernel(model: str, signed: bool) -> Kernel:
    """For a model with no state. The targets are overwritten.

    The errors are each output's mean square and, for non-negative decoders, its squared residual after those.
    """
    neuron, parameter_count = MODELS[model].step, len(MODELS[model].parameters)
    solve = _solve_signed if signed else _solve_nonnegative

    def ridge(
        step: int,
        scratch: int,
        api: Longs,
        parameters: Doubles,
        jobs: int,
        own_gram: int,
        counts: Ints,
        scalars: Doubles,
        addresses: Longs,
        table: Doubles,
        work: Doubles,
    ) -> None:
        constants = load_each(parameters, 0, WIDTH, parameter_count)
        for index in range(jobs):
            count, scalar = advance(counts, index * COUNT_FIELDS), advance(scalars, index * SCALAR_FIELDS)
            job = advance(addresses, index * ADDRESS_FIELDS)
            m, n, d = advance(count, POINT_COUNT), advance(count, NEURON_COUNT), advance(count, DIMENSION_COUNT)
            scale, gain, bias = advance(scalar, SCALE), doubles_at(job[GAIN]), doubles_at(job[BIAS])
            call(
                api[GEMM],
                api[TRANSPOSED],
                api[PLAIN],
                n,
                m,
                d,
                scale,
                job[ENCODERS],
                d,
                job[POINTS],
                d,
                api[ZERO],
                table,
                n,
            )
            size = n[0] + 0
            for row in range(m[0]):
                line = advance(table, row * size)
                for at in range(0, size, WIDTH):
                    left = size - at
                    if left >= WIDTH:
                        current = load(gain, at) * load(line, at) + load(bias, at)
                    else:
                        current = load_first(gain, at, left) * load_first(line, at, left) + load_first(bias, at, left)
                    store_up_to(line, at, neuron(current, (), constants, 0)[0], left)
            noise = scalar[REGULARISATION] * _peak(table, m[0] * size, work)
            count[STATUS] = noise == 0.0
            if noise:
                if own_gram:
                    _gram(table, m[0], size, work)
                else:
                    call(api[SYRK], api[LOWER], api[PLAIN], n, m, api[ONE], table, n, api[ZERO], work, n)
                solve(api, count, table, work, noise, job)
                _measure(api, count, table, job)

    return Kernel(ridge, f"ridge_{model}_{'signed' if signed else 'nonnegative'}")
