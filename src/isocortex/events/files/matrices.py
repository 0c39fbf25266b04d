"""Events saved from NumPy and MATLAB."""

import functools
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

from isocortex.errors import EventError
from isocortex.events.arrays import CHUNK, as_events, make_events
from isocortex.events.files.source import Source, damage_of
from isocortex.files.archive import DAMAGE
from isocortex.memory import require_memory


def write_npy(file: BinaryIO, chunks: Iterable[np.ndarray], dtype: np.dtype) -> int:
    """Give the number of rows. NumPy pads the header so that its length does not depend on it."""
    fields, count = {"descr": dtype.descr, "fortran_order": False}, 0
    np.lib.format.write_array_header_1_0(file, {**fields, "shape": (0,)})
    for chunk in chunks:
        count += file.write(np.ascontiguousarray(chunk).view(np.uint8).data) // dtype.itemsize
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, {**fields, "shape": (count,)})
    return count


def rows_of(opened: Callable[[], IO[bytes]]) -> Iterator[np.ndarray]:
    """The rows of a .npy file, some at a time."""
    with damage_of(DAMAGE), opened() as file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        shape, by_column, dtype = read_header(file)
        if dtype.hasobject or not shape or shape[1:] != (() if dtype.names else (4,)):
            raise EventError("It must hold a structured array, or four columns: t, x, y and p.")
        row = dtype.itemsize * (1 if dtype.names else 4)
        step = max(shape[0], 1) if by_column else CHUNK
        require_memory(3 * step * row, "Reading an array that is stored by column")
        for start in range(0, shape[0], step):
            count = min(step, shape[0] - start)
            block = np.frombuffer(bytearray(file.read(count * row)), dtype)
            yield block.reshape(count, *shape[1:], order="F" if by_column else "C")


def _events_of(opened: Callable[[], IO[bytes]]) -> Iterator[np.ndarray]:
    return (as_events(block) if block.dtype.names else make_events(*block.T) for block in rows_of(opened))


def open_npy(path: Path) -> Source:
    return _by_camera(functools.partial(_events_of, lambda: path.open("rb")))


def _by_camera(every: Callable[[], Iterator[np.ndarray]]) -> Source:
    """Events whose `c` is 0 or 1 are those of two cameras."""
    if max((events["c"].max(initial=0) for events in every()), default=0) != 1:
        return Source("NumPy", None, lambda _: every())
    return Source("NumPy", None, lambda camera: (events[events["c"] == camera] for events in every()), 2)


def open_npz(path: Path) -> Source:
    """One array of events; or two, named left and right; or the columns t, x, y and p."""
    with damage_of(DAMAGE), zipfile.ZipFile(path) as archive:
        sizes = {member.filename.removesuffix(".npy"): member.file_size for member in archive.infolist()}
    if set("txyp") <= set(sizes):
        require_memory(4 * sum(sizes.values()), f"Reading {path}")
        with damage_of(DAMAGE), np.load(path) as columns:
            events = make_events(*(columns[name] for name in "txypc" if name in sizes))
        return _by_camera(lambda: iter([events.copy()]))
    names = ["left", "right"] if {"left", "right"} <= set(sizes) else list(sizes)
    if len(names) != 1 and names != ["left", "right"]:
        raise EventError("It must hold one array of events, or two named left and right, or t, x, y and p.")

    def chunks(camera: int) -> Iterator[np.ndarray]:
        with zipfile.ZipFile(path) as archive:
            yield from _events_of(lambda: archive.open(f"{names[camera]}.npy"))

    return Source("NumPy", None, chunks, len(names))


def open_matlab(path: Path) -> Source:
    """Orchard's struct TD, whose pixels count from 1. Its polarities are -1 or 0, and 1; or else 1 and 2."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    with damage_of((*DAMAGE, MatReadError, IndexError, ArithmeticError, NameError)):
        struct: Any = loadmat(path, simplify_cells=True, variable_names=["TD"]).get("TD")
    if not (isinstance(struct, dict) and {"ts", "x", "y", "p"} <= set(struct)):
        raise EventError("It must hold a struct TD with the fields ts, x, y and p.")
    with damage_of(DAMAGE):
        t, x, y, p = (np.asarray(struct[name], float) for name in ("ts", "x", "y", "p"))
    events = make_events(t, x - 1, y - 1, p - 1 if p.max(initial=0) == 2 else p)
    return Source("MATLAB", None, lambda _: iter([events.copy()]))
