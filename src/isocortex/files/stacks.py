"""An .npz file of arrays that gain a row at a time. The rows wait on disk, so they need not fit in memory."""

import contextlib
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from isocortex.files.atomic import replacing

Rows = Mapping[str, np.ndarray]


@dataclass
class Stack:
    file: IO[bytes]
    dtype: np.dtype
    row_shape: tuple[int, ...]
    count: int = 0


@contextlib.contextmanager
def stacking(path: Path) -> Iterator[Callable[[Rows], None]]:
    """Yields a function that joins arrays, along their first axis, to those of the same names given before."""
    stacks: dict[str, Stack] = {}
    with replacing(path) as file, contextlib.ExitStack() as waiting:

        def add(arrays: Rows) -> None:
            for name, rows in arrays.items():
                if name not in stacks:
                    spool = waiting.enter_context(tempfile.TemporaryFile(dir=path.parent))
                    stacks[name] = Stack(spool, rows.dtype, rows.shape[1:])
                stack = stacks[name]
                if rows.shape[1:] != stack.row_shape:
                    raise ValueError(f"The rows of {name} were {stack.row_shape}, and are now {rows.shape[1:]}.")
                stack.file.write(rows.astype(stack.dtype, casting="safe", copy=False).tobytes())
                stack.count += len(rows)

        yield add
        with zipfile.ZipFile(file, "w") as archive:
            for name, stack in stacks.items():
                header = {"descr": stack.dtype.str, "fortran_order": False, "shape": (stack.count, *stack.row_shape)}
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    stack.file.seek(0)
                    shutil.copyfileobj(stack.file, member)
                stack.file.close()
