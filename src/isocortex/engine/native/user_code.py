"""Compile a function that a user has asked to have compiled, so that kernels can call it on one record.

The result is `int64 function(double *record, double step)`, which gives -1 if the user's function raises.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from isocortex.errors import OptionError

SIGNATURE = types.int64(types.voidptr, types.float64)


def _jitted(function: Callable, record: np.dtype, numbers: int) -> Any:
    """For a record and this many numbers."""
    compiled = numba.njit(error_model="numpy")(getattr(function, "py_func", function))
    try:
        compiled.compile((numba.from_dtype(record), *[types.float64] * numbers))
    except Exception as error:
        names = ", ".join(record.names or ())
        raise OptionError(f"{function.__name__} cannot be compiled. Its record has {names}.\n{error}") from None
    return compiled


def _gives_nothing(compiled: Any) -> bool:
    return compiled.nopython_signatures[0].return_type == types.none


def _record(fields: list[str]) -> np.dtype:
    return np.dtype([(name, np.float64) for name in fields])


def compile_cell(function: Callable, fields: list[str], dt: float) -> Any:
    """`function(cell, dt)` or `function(cell, dt, t)` says whether the cell spikes. `t` is the step's start."""
    record, timed = _record(fields), len(inspect.signature(function).parameters) > 2
    compiled = _jitted(function, record, 1 + timed)
    if compiled.nopython_signatures[0].return_type != types.boolean:
        raise OptionError(f"{function.__name__} must return True for a spike and False otherwise, on every path.")

    def step(pointer: Any, number: float) -> int:
        cell = numba.carray(pointer, 1, record)[0]
        try:
            return 1 if (compiled(cell, dt, (number - 1.0) * dt) if timed else compiled(cell, dt)) else 0
        except Exception:
            return -1

    return numba.cfunc(SIGNATURE, error_model="numpy")(step)


def compile_event(function: Callable, fields: list[str], dt: float, passes_on: bool) -> Any:
    """`function(synapse, t)`. What is passed on, the result or else the weight, is left in the second field."""
    record = _record(fields)
    compiled = _jitted(function, record, 1)
    gives_value = passes_on and not _gives_nothing(compiled)

    def event(pointer: Any, number: float) -> int:
        values = numba.carray(pointer, 2, np.float64)
        try:
            result = compiled(numba.carray(pointer, 1, record)[0], number * dt)
            values[1] = result if gives_value else values[0]
        except Exception:
            return -1
        return 0

    return numba.cfunc(SIGNATURE, error_model="numpy")(event)
