"""The state that users' own code keeps: found, saved through its hooks, or else noticed and refused.

An object that a function can reach is saved if it has `get_state` and `set_state`, or is a random generator.
Everything else that it can reach must be as it was when the simulation began.
"""

import collections
import functools
import pickle
import random
import sys
import types
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from nengo.base import NengoObject, ObjView
from nengo.builder import Model, Signal
from nengo.config import Config
from nengo.ensemble import Neurons
from nengo.network import Network
from nengo.params import Parameter

from isocortex.engine.plan import Saved
from isocortex.errors import StateError

MOST_OBJECTS = 200_000
ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, slice, type(Ellipsis)})
# Code, and the description of a model, hold no state of a run.
FIXED = (types.ModuleType, np.ufunc, np.dtype, ObjView, Neurons, Config, Model, Signal, Parameter, property)
NENGOS_ATTRIBUTES = frozenset({*vars(Network(add_to_container=False)), "_initialized", "_neurons"})
LIBRARIES = frozenset({"numpy", "scipy", "nengo", "nengo_spa", "isocortex", *sys.stdlib_module_names}) - {"__main__"}
GENERATORS = (np.random.Generator, random.Random)


def _is_library(value: Any) -> bool:
    module = str(getattr(value, "__module__", ""))
    return module.partition(".")[0] in LIBRARIES and ".tests" not in module


def _has_hooks(value: Any) -> bool:
    if isinstance(value, GENERATORS):
        return not isinstance(value, random.SystemRandom)
    holder = value if isinstance(value, types.FunctionType) else type(value)
    return hasattr(holder, "get_state") and hasattr(holder, "set_state")


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _reached_by(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:
            yield None
    yield from (function.__defaults__, function.__kwdefaults__, vars(function))
    if _is_library(function):
        return
    names = dict.fromkeys(_names(function.__code__))
    for value in [function.__globals__.get(name) for name in names]:
        yield value
        if value is np.random or (value is np and "random" in names):
            yield np.random.mtrand._rand
        elif value is random:
            yield random.random.__self__  # type: ignore[attr-defined]
        elif isinstance(value, types.ModuleType) and value.__name__.partition(".")[0] not in LIBRARIES:
            yield from (vars(value).get(name) for name in names)


class Survey:
    """All that a routine's code can reach. `checksum` covers what has no hook; it is None if some cannot be read."""

    def __init__(self, routine: Any, array_checksums: dict[int, tuple] | None = None) -> None:
        self.hooked: list[Any] = []
        self.checksum: int | None = 0
        self._arrays = {} if array_checksums is None else array_checksums
        seen = {id(value): value for value in routine.managed}
        pending = collections.deque(routine.code)
        while pending:
            value = pending.popleft()
            if type(value) in ATOMS:
                self._add(pickle.dumps(value))
            elif id(value) not in seen and not isinstance(value, FIXED) and not hasattr(type(value), "run_steps"):
                seen[id(value)] = value
                pending.extend(self._open(value))
            if len(seen) + len(pending) > MOST_OBJECTS:
                self.checksum = None
                return

    def _add(self, data: bytes) -> None:
        if self.checksum is not None:
            self.checksum = zlib.crc32(data, self.checksum)

    def _open(self, value: Any) -> Iterable[Any]:
        """Take in the value's own contents, and give the objects that it refers to."""
        if _has_hooks(value):
            self.hooked.append(value)
        elif isinstance(value, Network | NengoObject):
            # Users' subclasses, and users themselves, add attributes of their own.
            added = [item for name, item in vars(value).items() if name not in NENGOS_ATTRIBUTES]
            return type(value), *(added if type(value) is Network or not _is_library(type(value)) else ())
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            if id(value) not in self._arrays:
                # A file mapped for reading cannot be changed through the map, and may be huge.
                mapped = getattr(value, "mode", None) == "r"
                self._arrays[id(value)] = value, 0 if mapped else zlib.crc32(value.ravel("K").view(np.uint8).data)
            return self._arrays[id(value)][1], *value.shape
        elif isinstance(value, types.FunctionType):
            return _reached_by(value)
        elif isinstance(value, types.MethodType):
            return value.__self__, value.__func__
        elif isinstance(value, types.BuiltinFunctionType):
            return (value.__self__,)
        elif isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        elif isinstance(value, staticmethod | classmethod):
            return (value.__func__,)
        elif isinstance(value, type):
            members = [
                item for name, item in vars(value).items() if name == "__call__" or not name.startswith(("__", "_abc"))
            ]
            return () if _is_library(value) else (*members, *value.__bases__)
        elif type(value) in (list, tuple, collections.deque) and all(type(item) in ATOMS for item in value):
            self._add(pickle.dumps(value))
        elif type(value) in (list, tuple, collections.deque):
            return len(value), *value
        elif type(value) is dict:
            return list(value), list(value.values())
        elif not _is_plumbing(value):
            return self._reduced(value)
        return ()

    def _reduced(self, value: Any) -> Iterable[Any]:
        """What pickling would store, without doing it."""
        try:
            parts = value.__reduce_ex__(4)
        except Exception:
            self.checksum = None
            return ()
        if isinstance(parts, str):
            return ()
        return type(value), *parts[1:3], *(list(items) for items in parts[3:5] if items is not None)


def _is_plumbing(value: Any) -> bool:
    """Streams for output, loggers and the like, whose state cannot steer a simulation."""
    kind = type(value)
    if kind.__module__.partition(".")[0] in ("logging", "_thread", "threading", "numpy") and not isinstance(
        value, np.ndarray | np.generic
    ):
        return callable(value) or kind.__module__.partition(".")[0] != "numpy"
    return (
        value in (sys.stdout, sys.stderr) if hasattr(kind, "write") else isinstance(value, types.MemberDescriptorType)
    )


def get_hooked(routine: Any) -> Saved:
    states: list[Any] = []
    for holder in Survey(routine).hooked:
        if isinstance(holder, np.random.Generator):
            states.append(holder.bit_generator.state)
        else:
            states.append(holder.getstate() if isinstance(holder, random.Random) else holder.get_state())
    return {"hooks": states}


def set_hooked(routine: Any, saved: Saved) -> None:
    holders, states = Survey(routine).hooked, saved.get("hooks", [])
    if len(holders) != len(states):
        raise StateError(f"The saved code had {len(states)} objects with state of their own; this has {len(holders)}.")
    for holder, state in zip(holders, states, strict=True):
        if isinstance(holder, np.random.Generator):
            holder.bit_generator.state = state
        else:
            (holder.setstate if isinstance(holder, random.Random) else holder.set_state)(state)


class Watch:
    """Remembers how each routine's code began."""

    def __init__(self) -> None:
        self._began: dict[Any, int | None] = {}

    def begin(self, routines: Iterable[Any]) -> None:
        arrays: dict[int, tuple] = {}
        self._began = {r: self._began[r] if r in self._began else Survey(r, arrays).checksum for r in routines}

    def changed(self) -> list[Any]:
        """The routines with state that no hook would save, or that cannot be examined."""
        arrays: dict[int, tuple] = {}
        return [r for r, began in self._began.items() if began is None or Survey(r, arrays).checksum != began]
