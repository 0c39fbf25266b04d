"""Compile a function that a user has asked to have compiled, so that kernels can call it on one record.

The result is `int64 function(double *record, double step)`, which gives -1 if the user's function raises.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from isocortex.errors import OptionError

SIGNATURE = types.int64(types.voidptr, types.float64)


class OwnFunction(NamedTuple):
    """`around` takes the function, as some device runs it, and gives one of the record, its values and the step."""

    function: Callable
    record: np.dtype
    around: Callable[[Callable], Callable]


# By the address of their code for the CPU, so that another device can compile them for itself.
COMPILED: dict[Any, OwnFunction] = {}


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


def _for_the_cpu(own: OwnFunction, compiled: Any) -> Any:
    around, record, count = (
        numba.njit(error_model="numpy")(own.around(compiled)),
        own.record,
        len(own.record.names or ()),
    )

    def attempt(pointer: Any, number: float) -> int:
        try:
            return around(numba.carray(pointer, 1, record)[0], numba.carray(pointer, count, np.float64), number)
        except Exception:
            return -1

    function = numba.cfunc(SIGNATURE, error_model="numpy")(attempt)
    COMPILED[function.address] = own
    return function


def compile_cell(function: Callable, fields: list[str], dt: float) -> Any:
    """`function(cell, dt)` or `function(cell, dt, t)` says whether the cell spikes. `t` is the step's start."""
    record, timed = _record(fields), len(inspect.signature(function).parameters) > 2
    compiled = _jitted(function, record, 1 + timed)
    if compiled.nopython_signatures[0].return_type != types.boolean:
        raise OptionError(f"{function.__name__} must return True for a spike and False otherwise, on every path.")

    def around(step: Callable) -> Callable:
        if timed:
            return lambda cell, values, number: 1 if step(cell, dt, (number - 1.0) * dt) else 0
        return lambda cell, values, number: 1 if step(cell, dt) else 0

    return _for_the_cpu(OwnFunction(compiled.py_func, record, around), compiled)


def compile_event(function: Callable, fields: list[str], dt: float, passes_on: bool) -> Any:
    """`function(synapse, t)`. What is passed on, the result or else the weight, is left in the second field."""
    record = _record(fields)
    compiled = _jitted(function, record, 1)
    gives_value = passes_on and not _gives_nothing(compiled)

    def around(handle: Callable) -> Callable:
        def event(synapse: Any, values: Any, number: float) -> int:
            result = handle(synapse, number * dt)
            values[1] = result if gives_value else values[0]
            return 0

        return event

    return _for_the_cpu(OwnFunction(compiled.py_func, record, around), compiled)
