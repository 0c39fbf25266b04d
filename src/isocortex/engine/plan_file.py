"""Save a plan, with whatever a front end keeps beside it. Operations are stored field by field, in order."""

import dataclasses
import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from isocortex.engine import plan as parts
from isocortex.engine.plan import Plan, Variable, View
from isocortex.engine.sources import Missing
from isocortex.errors import FileError
from isocortex.files.archive import read_archive, write_archive
from isocortex.files.nested import Packer, unpack

KIND, VERSION = "built model", 2
STORED = (
    *(Plan, parts.Term, parts.Filter, parts.Neurons, parts.Windowed, parts.Product, parts.MatrixVector),
    *(parts.Outer, parts.Noise, parts.Feed, parts.Record, parts.Call, Missing),
)


def write_plan(
    path: str | os.PathLike[str],
    contents: Any,
    initial: Mapping[Variable, np.ndarray],
    parts_of: Callable[[Any], tuple[str, list] | None],
) -> None:
    """`contents` is any nest of values that holds a plan. `initial` replaces some variables' initial values."""
    numbers: dict[Variable, int] = {}

    def describe(value: Any) -> tuple[str, list] | None:
        if type(value) is View:
            picks = value.picks
            where = [picks.start, picks.stop, picks.step] if isinstance(picks, range) else [picks]
            return "View", [numbers.setdefault(value.variable, len(numbers)), *where]
        if type(value) is Variable:
            return "Variable", [numbers.setdefault(value, len(numbers))]
        if type(value) in STORED:
            return type(value).__name__, [getattr(value, field.name) for field in dataclasses.fields(value)]
        if sparse.issparse(value):
            listed = value.tocoo()
            return "Sparse", [listed.data, listed.row, listed.col, *map(int, listed.shape)]
        return parts_of(value)

    packer = Packer(describe)
    header = {"contents": packer.pack(contents)}
    header["variables"] = packer.pack([(int(v.size), initial.get(v, v.initial), v.summed, v.name) for v in numbers])
    write_archive(path, KIND, VERSION, header, packer.arrays())


def read_plan(path: str | os.PathLike[str], makers: Mapping[str, Callable]) -> Any:
    header, arrays = read_archive(path, KIND, VERSION)
    try:
        variables = [Variable(*fields) for fields in unpack(header["variables"], arrays)]
        own: dict[str, Callable] = {
            "View": lambda number, *where: View(variables[number], where[0] if len(where) == 1 else range(*where)),
            "Variable": variables.__getitem__,
            "Sparse": lambda data, rows, columns, *shape: sparse.coo_array((data, (rows, columns)), shape),
        }
        return unpack(header["contents"], arrays, {**makers, **own, **{kind.__name__: kind for kind in STORED}})
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise FileError(f"{path} is damaged: {error!r}.") from error
