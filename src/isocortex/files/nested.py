"""Nested Python values as JSON and a few pooled arrays, for an archive. Nothing is pickled.

A JSON list is a tag and its parts; numbers, text, booleans and None stand as they are.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from isocortex.errors import StateError

CONTAINERS: dict[str, Callable] = {"list": list, "tuple": tuple}


class Packer:
    """`parts_of` gives a tag and a list of parts for a value of any other type, or None to refuse it."""

    def __init__(self, parts_of: Callable[[Any], tuple[str, list] | None] = lambda value: None) -> None:
        self._parts_of = parts_of
        self._pools: defaultdict[str, list[np.ndarray]] = defaultdict(list)
        self._sizes: defaultdict[str, int] = defaultdict(int)

    def pack(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
            pool, first = value.dtype.name, self._sizes[value.dtype.name]
            self._pools[pool].append(np.ravel(value))
            self._sizes[pool] += value.size
            return ["array" if isinstance(value, np.ndarray) else "scalar", pool, first, *value.shape]
        if type(value) in (list, tuple):
            return [type(value).__name__, *map(self.pack, value)]
        if type(value) is dict:
            return ["dict", *(self.pack(part) for item in value.items() for part in item)]
        if (described := self._parts_of(value)) is None:
            raise StateError(
                f"A value of type {type(value).__name__} cannot be saved. "
                "Use numbers, text, NumPy arrays, lists, tuples and dicts."
            )
        return [described[0], *map(self.pack, described[1])]

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: np.concatenate(pool) for name, pool in self._pools.items()}


def unpack(packed: Any, arrays: Mapping[str, np.ndarray], makers: Mapping[str, Callable] | None = None) -> Any:
    """`makers` rebuild the other types from their parts, by tag."""
    if type(packed) is not list:
        return packed
    tag, *parts = packed
    if tag in ("array", "scalar"):
        pool, first, *shape = parts
        array = arrays[pool][first : first + math.prod(shape)].reshape(shape)
        return array if tag == "array" else array[()]
    parts = [unpack(part, arrays, makers) for part in parts]
    if tag == "dict":
        return dict(zip(parts[::2], parts[1::2], strict=True))
    return CONTAINERS[tag](parts) if tag in CONTAINERS else (makers or {})[tag](*parts)
