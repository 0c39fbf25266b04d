"""Evaluate a plain arithmetic function at all points in a few calls, rather than in one call each.

This is done only where the function's bytecode shows that it has no effects and uses nothing but numbers, arrays and
NumPy's element-wise functions. It is then given a stand-in for all the points; where a branch would part them, it is
called again for each side.
"""

import builtins
import dis
import functools
import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

PURE_INSTRUCTIONS = (
    *("RESUME", "NOP", "CACHE", "PRECALL", "PUSH_NULL", "POP_TOP", "COPY", "SWAP", "EXTENDED_ARG", "NOT_TAKEN"),
    *("LOAD_FAST", "STORE_FAST", "LOAD_CONST", "LOAD_SMALL_INT", "RETURN_", "UNPACK_SEQUENCE", "TO_BOOL"),
    *("BINARY_", "UNARY_", "COMPARE_OP", "POP_JUMP_", "JUMP_FORWARD", "JUMP_IF_", "BUILD_LIST", "BUILD_TUPLE"),
    *("BUILD_SLICE", "CALL", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR", "LOAD_METHOD"),
)
PURE_BUILTINS = (abs, min, max, len)
MOST_CALLS = 32


class PartedError(Exception):
    """The points disagree about a condition."""


class Points(np.lib.mixins.NDArrayOperatorsMixin):
    """Behaves as one number or vector, and holds one for each point along its first axis."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any, **options: Any) -> "Points":
        if method != "__call__" or options or function.signature or function.nout != 1:
            return NotImplemented
        depth = max(x.values.ndim - 1 if isinstance(x, Points) else np.ndim(x) for x in operands)
        return Points(function(*(x.aligned(depth) if isinstance(x, Points) else x for x in operands)))

    def aligned(self, depth: int) -> np.ndarray:
        shape = self.values.shape
        return self.values.reshape(shape[0], *[1] * (depth + 1 - len(shape)), *shape[1:])

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("Many points cannot pass for one array.")

    def __getitem__(self, which: int | slice) -> "Points":
        if type(which) not in (int, slice):
            raise TypeError("Only plain indices are followed.")
        return Points(self.values[:, which])

    def __len__(self) -> int:
        return self.values.shape[1]

    def __iter__(self) -> Iterator["Points"]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        truth = self.values.reshape(len(self.values)).astype(bool)
        if truth.any() and not truth.all():
            raise PartedError(truth)
        return bool(truth[0])


@functools.lru_cache(256)
def _lookups(code: types.CodeType) -> list[tuple[str, str, list[str]]] | None:
    """Each name that the code loads, with how and with the attributes taken from it; None if it does anything else."""
    lookups: list[tuple[str, str, list[str]]] = []
    chained = False
    for instruction in dis.get_instructions(code):
        name = instruction.opname
        # In-place operators could change a constant array, and the rest of the CALL family are not plain calls.
        in_place = name == "BINARY_OP" and instruction.argrepr.endswith("=")
        if in_place or not name.startswith(PURE_INSTRUCTIONS) or name.startswith("CALL_"):
            return None
        if name in ("LOAD_ATTR", "LOAD_METHOD"):
            if not chained or instruction.is_jump_target:
                return None
            lookups[-1][2].append(instruction.argval)
            continue
        chained = name.startswith(("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_FAST")) or name == "STORE_FAST_LOAD_FAST"
        if chained:
            names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
            lookups += [(name, each, []) for each in names]
        if name == "CALL" and instruction.argval > 2:
            return None
    return lookups


def _is_inert(value: Any) -> bool:
    if type(value) in (list, tuple):
        return len(value) < 1000 and all(map(_is_inert, value))
    numeric = type(value) in (bool, int, float) or (isinstance(value, np.generic) and value.dtype.kind in "biuf")
    table = type(value) is np.ndarray and value.dtype.kind in "biuf"
    stock = isinstance(value, np.ufunc) and getattr(np, value.__name__, None) is value
    return numeric or table or stock or any(value is builtin for builtin in PURE_BUILTINS)


def is_plain_arithmetic(function: Callable) -> bool:
    bound = [function.__self__] if isinstance(function, types.MethodType) else []
    plain: Any = getattr(function, "__func__", function)
    if type(plain) is not types.FunctionType or (lookups := _lookups(plain.__code__)) is None:
        return False
    code, defaults = plain.__code__, plain.__defaults__ or ()
    given = dict(zip(code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount], defaults, strict=True))
    given |= (plain.__kwdefaults__ or {}) | dict(zip(code.co_varnames, bound, strict=False))
    given.pop(code.co_varnames[len(bound)] if code.co_argcount > len(bound) else "", None)
    try:
        given |= {
            name: cell.cell_contents for name, cell in zip(code.co_freevars, plain.__closure__ or (), strict=True)
        }
        for how, name, attributes in lookups:
            if how == "LOAD_GLOBAL":
                value = plain.__globals__[name] if name in plain.__globals__ else vars(builtins)[name]
            elif name in given:
                value = given[name]
            elif attributes:
                return False
            else:
                continue
            for attribute in attributes:
                value = inspect.getattr_static(value, attribute)
            if not _is_inert(value):
                return False
    except (AttributeError, KeyError, ValueError):
        return False
    return True


def evaluate_together(function: Callable, points: np.ndarray, size: int) -> np.ndarray | None:
    """The function's `size` values at each point, or None if it must be called point by point."""
    if not is_plain_arithmetic(function):
        return None
    targets, pending = np.empty((len(points), size)), [np.arange(len(points))]
    for _ in range(MOST_CALLS):
        rows = pending.pop()
        try:
            with np.errstate(all="raise", under="ignore"):
                value = function(Points(points[rows]))
            parts = value if isinstance(value, list | tuple) else [value]
            targets[rows] = np.hstack([_columns(part, len(rows)) for part in parts])
        except PartedError as parted:
            pending += [rows[parted.args[0]], rows[~parted.args[0]]]
        except Exception:
            # Calling it point by point will give the value, warning or error that the user would see in Nengo.
            return None
        if not pending:
            return targets
    return None


def _columns(value: Any, count: int) -> np.ndarray:
    values = value.values if isinstance(value, Points) else np.broadcast_to(value, (count, *np.shape(value)))
    if values.ndim > 2 or values.dtype.kind not in "biuf":
        raise TypeError("Not a number or a vector.")
    return values.reshape(count, -1)
