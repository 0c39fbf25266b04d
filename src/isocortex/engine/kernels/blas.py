"""SciPy's BLAS and LAPACK, as addresses that kernels can call. Fortran takes every argument by reference."""

import ctypes
import functools

import numpy as np

GEMM, SYRK, POTRF, POTRS, PLAIN, TRANSPOSED, LOWER, ONE, ZERO, MINUS_ONE = range(10)
_LETTERS, _NUMBERS = np.frombuffer(b"NTL", np.uint8), np.array([1.0, 0.0, -1.0])


@functools.cache
def blas() -> np.ndarray:
    from scipy.linalg import cython_blas, cython_lapack

    api, capsule = ctypes.pythonapi, ctypes.py_object
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, capsule)(("PyCapsule_GetName", api))
    address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, capsule, ctypes.c_char_p)(("PyCapsule_GetPointer", api))
    routines = cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__
    capsules = [routines[name] for name in ("dgemm", "dsyrk", "dpotrf", "dpotrs")]
    constants = [array[index:].ctypes.data for array in (_LETTERS, _NUMBERS) for index in range(3)]
    return np.array([address_in(routine, name_of(routine)) for routine in capsules] + constants, np.int64)
