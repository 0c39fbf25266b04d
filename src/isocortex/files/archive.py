"""Saved models and checkpoints: an .npz file of arrays with a versioned JSON header. Nothing is pickled."""

import json
import math
import mmap
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
import xxhash

from isocortex.errors import FileError, TooLargeError
from isocortex.files.atomic import replacing
from isocortex.memory import require_memory

HEADER = "header.json"
ALIGNMENT = 64
# A zip member's local header: its fixed part, the field for 64-bit sizes, and the field that readers skip as padding.
LOCAL_HEADER, WIDE_SIZES, PADDING_FIELD = struct.Struct("<26xHH"), 20, 0xD935
# What zipfile, json and NumPy's reader raise between them on damaged bytes.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    tokenize.TokenError,
    EOFError,
    KeyError,
    MemoryError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_archive(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    header: Mapping[str, Any],
    arrays: Mapping[str, np.ndarray],
    mapped: bool = False,
) -> None:
    """Write atomically. `kind` says what the file holds and `version` which format of that kind it follows.

    A `mapped` file will be read in place. It carries checksums that are much quicker to verify than the zip's own.
    """
    if mapped:
        header = {**header, "checksums": {name: _checksum(array) for name, array in arrays.items()}}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        text = json.dumps({"kind": kind, "version": version, **header}, separators=(",", ":"))
        archive.writestr(zipfile.ZipInfo(HEADER), text, zipfile.ZIP_DEFLATED, 1)
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            if mapped:
                gap = -(file.tell() + LOCAL_HEADER.size + len(entry.filename.encode()) + WIDE_SIZES + 4) % ALIGNMENT
                entry.extra = struct.pack("<HH", PADDING_FIELD, gap) + bytes(gap)
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_archive(path: str | os.PathLike[str], kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Read the header and arrays of a file of this `kind`, in format `version` or an earlier one."""
    try:
        file = open(path, "rb")  # noqa: PTH123, SIM115
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    damaged = f"{path} is truncated, damaged or not an Isocortex {kind}"
    with file:
        try:
            archive = zipfile.ZipFile(file)
        except DAMAGE as error:
            raise FileError(f"{damaged}.") from error
        try:
            require_memory(archive.getinfo(HEADER).file_size, f"Reading {path}")
            header, arrays = json.loads(archive.read(HEADER)), {}
            found, newer = header["kind"], header["version"] > version
            if found == kind and not newer and "checksums" in header:
                arrays = _map_arrays(file, archive, header.pop("checksums"))
            elif found == kind and not newer:
                require_memory(sum(member.file_size for member in archive.infolist()), f"Reading {path}")
                arrays = _read_arrays(archive)
        except TooLargeError:
            raise
        except DAMAGE as error:
            raise FileError(f"{damaged} ({error}).") from error
    if found != kind:
        raise FileError(f"{path} holds a {found}, not a {kind}.")
    if newer:
        raise FileError(f"{path} is in format {header['version']}, from a newer Isocortex. Upgrade to read it.")
    return header, arrays


@contextmanager
def opened(path: str | os.PathLike[str], kind: str, version: int) -> Iterator[tuple[dict, dict[str, np.ndarray]]]:
    """A file's header and arrays. If they turn out not to make a model, the file is blamed."""
    state = read_archive(path, kind, version)
    try:
        yield state
    except (AttributeError, LookupError, TypeError, ValueError, zlib.error) as error:
        raise FileError(f"{path} is damaged: it is not a whole {kind} ({error}).") from error


def _read_arrays(archive: zipfile.ZipFile) -> dict[str, np.ndarray]:
    arrays = {}
    for name in archive.namelist():
        if name != HEADER:
            with archive.open(name) as member:
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
                # Reading to the end is what makes zipfile verify the checksum.
                if member.read(1):
                    raise ValueError(f"{name} is longer than its header says")
    return arrays


def _map_arrays(file: BinaryIO, archive: zipfile.ZipFile, checksums: dict[str, str]) -> dict[str, np.ndarray]:
    memory, arrays = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), {}
    for name, checksum in checksums.items():
        start = archive.getinfo(f"{name}.npy").header_offset
        file.seek(start + LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack_from(memory, start)))
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        arrays[name] = np.frombuffer(memory, dtype, math.prod(shape), file.tell()).reshape(shape)
        if _checksum(arrays[name]) != checksum:
            raise ValueError(f"{name} fails its checksum")
    return arrays


def _checksum(array: np.ndarray) -> str:
    return f"{array.dtype.str} {array.shape} {xxhash.xxh3_64_hexdigest(array.data)}"
