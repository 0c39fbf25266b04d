"""IDX, the array format of MNIST, plain or gzipped."""

import gzip
import io
import math
import os
import struct
import zlib
from pathlib import Path

import numpy as np

from isocortex.errors import FileError
from isocortex.memory import require_memory

MAX_BYTES = 1 << 30
MAX_DIMENSIONS = 4
CHUNK_BYTES = 1 << 20
GZIP_MAGIC = b"\x1f\x8b"
DEFLATE_BEST_RATIO = 1032
ELEMENT_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def may_be_idx(start: bytes) -> bool:
    """Whether a file that begins with these four bytes is IDX, or gzip that could hold it."""
    return start.startswith(GZIP_MAGIC) or _is_idx_magic(start)


def read_idx(path: str | os.PathLike[str]) -> np.ndarray:
    """Read the whole array, in the element type of the file."""
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if file.peek(2).startswith(GZIP_MAGIC):
                return _parse(gzip.GzipFile(fileobj=file), size * DEFLATE_BEST_RATIO, path)
            return _parse(file, size, path)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise FileError(f"{path} is a truncated or damaged gzip file.") from error
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error


def read_idx_images(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a stack of grey images, shaped (count, height, width)."""
    array = read_idx(path)
    if array.ndim == 1:
        raise FileError(f"{path} holds {len(array):,} labels, not images. Give the matching images file.")
    if array.ndim == 4 and array.shape[-1] != 1:
        raise FileError(f"{path} holds an array of shape {array.shape}, not grey images (count, height, width).")
    if array.size == 0:
        raise FileError(f"{path} holds no images.")
    if not np.isfinite([array.min(), array.max()]).all():
        raise FileError(f"{path} holds pixels that are NaN or infinite.")
    return array[np.newaxis] if array.ndim == 2 else array.reshape(array.shape[:3])


def _is_idx_magic(magic: bytes) -> bool:
    return len(magic) == 4 and magic[:2] == b"\0\0" and magic[2] in ELEMENT_TYPES and 1 <= magic[3] <= MAX_DIMENSIONS


def _parse(stream: io.BufferedIOBase, most_bytes: int, path: str | os.PathLike[str]) -> np.ndarray:
    magic = stream.read(4)
    if not _is_idx_magic(magic):
        raise FileError(f"{path} does not hold IDX data.")
    dtype, dimensions = np.dtype(ELEMENT_TYPES[magic[2]]), magic[3]
    lengths = stream.read(4 * dimensions)
    if len(lengths) < 4 * dimensions:
        raise FileError(f"{path} is truncated: it ends inside its header.")
    shape = struct.unpack(f">{dimensions}I", lengths)
    size = math.prod(shape) * dtype.itemsize
    promise = f"its header promises {' x '.join(f'{length:,}' for length in shape)} values"
    truncated = FileError(f"{path} is truncated or damaged: {promise}, but it holds fewer.")
    if size > most_bytes:
        raise truncated
    # NumPy refuses huge lengths even beside a zero one.
    if math.prod(filter(None, shape)) * dtype.itemsize > MAX_BYTES:
        raise FileError(f"{path} is too large: {promise}, and the limit is {MAX_BYTES >> 30} GiB. Split the file.")
    require_memory(size, f"Reading {path}")

    data = np.empty(size, np.uint8)
    # In chunks, because gzip would otherwise hold a second copy of the whole.
    for start in range(0, size, CHUNK_BYTES):
        chunk = data[start : start + CHUNK_BYTES]
        if stream.readinto(chunk.data) < len(chunk):
            raise truncated
    # Reading to the end is also what makes gzip verify its checksum.
    if stream.read(1):
        raise FileError(f"{path} is damaged: {promise}, but it holds more.")
    return data.view(dtype).reshape(shape)
