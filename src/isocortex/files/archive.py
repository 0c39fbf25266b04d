"""Saved models and checkpoints: an .npz file of arrays with a versioned JSON header. Nothing is pickled."""

import json
import os
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from isocortex.errors import FileError
from isocortex.files.atomic import replacing
from isocortex.memory import require_memory

HEADER = "header.json"
# What zipfile, json and NumPy's reader raise between them on damaged bytes.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    KeyError,
    MemoryError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_archive(
    path: str | os.PathLike[str], kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write atomically. `kind` says what the file holds and `version` which format of that kind it follows."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        text = json.dumps({"kind": kind, "version": version, **header}, separators=(",", ":"))
        archive.writestr(zipfile.ZipInfo(HEADER), text, zipfile.ZIP_DEFLATED, 1)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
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
        require_memory(sum(member.file_size for member in archive.infolist()), f"Reading {path}")
        try:
            header = json.loads(archive.read(HEADER))
            found, newer = header["kind"], header["version"] > version
            arrays = _read_arrays(archive) if found == kind and not newer else {}
        except DAMAGE as error:
            raise FileError(f"{damaged} ({error}).") from error
    if found != kind:
        raise FileError(f"{path} holds a {found}, not a {kind}.")
    if newer:
        raise FileError(f"{path} is in format {header['version']}, from a newer Isocortex. Upgrade to read it.")
    return header, arrays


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
