"""Least-squares decoders for a batch of populations in one call, which holds no GIL and keeps each table in cache."""

import ctypes
import functools

import numpy as np

from isocortex.engine.kernels.active import store_up_to
from isocortex.engine.kernels.neurons import MODELS
from isocortex.engine.native.kernel import Kernel
from isocortex.engine.native.lanes import (
    WIDTH,
    Doubles,
    Ints,
    Longs,
    advance,
    bits,
    call,
    doubles_at,
    inlined,
    like,
    load,
    load_each,
    load_first,
    maximum,
    store,
    total,
)

# A job is five sizes in `counts`, two numbers in `scalars`, and seven addresses.
POINTS, NEURONS, DIMENSIONS, TARGETS, STATUS, COUNT_FIELDS = range(6)
SCALE, REGULARISATION, SCALAR_FIELDS = range(3)
ADDRESSES = ("points", "encoders", "gain", "bias", "targets", "decoders", "errors")
ADDRESS_FIELDS = len(ADDRESSES)
SILENT = -1000
GEMM, SYRK, POSV, PLAIN, TRANSPOSED, LOWER, ONE, ZERO, MINUS_ONE = range(9)
_LETTERS, _NUMBERS = np.frombuffer(b"NTL", np.uint8), np.array([1.0, 0.0, -1.0])


@functools.cache
def blas() -> np.ndarray:
    """The addresses of SciPy's BLAS routines, and of the constants that Fortran takes by reference."""
    from scipy.linalg import cython_blas, cython_lapack

    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    opened = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsules = cython_blas.__pyx_capi__["dgemm"], cython_blas.__pyx_capi__["dsyrk"], cython_lapack.__pyx_capi__["dposv"]
    constants = [array[index:].ctypes.data for array in (_LETTERS, _NUMBERS) for index in range(3)]
    return np.array([opened(capsule, name(capsule)) for capsule in capsules] + constants, np.int64)


@inlined
def _solve(api: Longs, count: Ints, table: Doubles, gram: Doubles, ridge: float, job: Longs) -> None:
    """To Fortran, `table` is neurons by points and the targets are points by outputs."""
    m, n, k = advance(count, POINTS), advance(count, NEURONS), advance(count, TARGETS)
    targets, decoders, errors = doubles_at(job[4]), doubles_at(job[5]), doubles_at(job[6])
    call(api[SYRK], api[LOWER], api[PLAIN], n, m, api[ONE], table, n, api[ZERO], gram, n)
    for neuron in range(n[0]):
        gram[neuron * (n[0] + 1)] += ridge
    call(api[GEMM], api[PLAIN], api[PLAIN], n, k, m, api[ONE], table, n, targets, m, api[ZERO], decoders, n)
    call(api[POSV], api[LOWER], n, k, gram, n, decoders, n, advance(count, STATUS))
    call(api[GEMM], api[TRANSPOSED], api[PLAIN], m, k, n, api[ONE], table, n, decoders, n, api[MINUS_ONE], targets, m)
    for output in range(k[0]):
        squares = like(0.0, table)
        for at in range(0, m[0], WIDTH):
            residual = load_first(targets, output * m[0] + at, m[0] - at)
            squares += residual * residual
        errors[output] = total(squares) / m[0]


@functools.cache
def ridge_kernel(model: str) -> Kernel:
    """For a model with no state. The targets are overwritten, and `errors` are mean squares."""
    neuron, parameter_count = MODELS[model].step, len(MODELS[model].parameters)

    def ridge(
        step: int,
        scratch: int,
        api: Longs,
        parameters: Doubles,
        jobs: int,
        counts: Ints,
        scalars: Doubles,
        addresses: Longs,
        table: Doubles,
        gram: Doubles,
    ) -> None:
        constants = load_each(parameters, 0, WIDTH, parameter_count)
        for index in range(jobs):
            count, scalar = advance(counts, index * COUNT_FIELDS), advance(scalars, index * SCALAR_FIELDS)
            job = advance(addresses, index * ADDRESS_FIELDS)
            m, n, d = advance(count, POINTS), advance(count, NEURONS), advance(count, DIMENSIONS)
            scale, gain, bias = advance(scalar, SCALE), doubles_at(job[2]), doubles_at(job[3])
            call(api[GEMM], api[TRANSPOSED], api[PLAIN], n, m, d, scale, job[1], d, job[0], d, api[ZERO], table, n)
            size, peaks, active = n[0] + 0, like(-np.inf, table), 0
            for row in range(m[0]):
                line = advance(table, row * size)
                for at in range(0, size, WIDTH):
                    left = size - at
                    if left >= WIDTH:
                        current = load(gain, at) * load(line, at) + load(bias, at)
                    else:
                        current = load_first(gain, at, left) * load_first(line, at, left) + load_first(bias, at, left)
                    store_up_to(line, at, neuron(current, (), constants, 0)[0], left)
            whole = m[0] * size - WIDTH
            for at in range(0, whole, WIDTH):
                peaks = maximum(peaks, load(table, at))
                active |= bits(load(table, at) != 0.0)
            store(gram, 0, peaks)
            peak = gram[0]
            for lane in range(WIDTH):
                last = table[max(whole + lane, 0)]
                peak, active = max(peak, gram[lane], last), active | (last != 0.0)
            if active:
                sigma = scalar[REGULARISATION] * peak
                _solve(api, count, table, gram, m[0] * sigma * sigma, job)
            else:
                count[STATUS] = SILENT

    return Kernel(ridge, f"ridge_{model}")
