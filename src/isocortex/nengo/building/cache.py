"""Solved decoders on disk, found by a digest of every number that went into them.

Functions are evaluated each time and their values are part of the key, so no edit can meet a stale entry.
"""

import contextlib
import hashlib
import json
import math
import sqlite3
import zlib
from collections.abc import Mapping
from typing import Any, Self

import nengo
import numpy as np
from nengo.params import FrozenObject
from nengo.utils.cache import human2bytes

from isocortex.nengo.stock import is_nengos
from isocortex.settings import cache_folder

# Change this whenever the same inputs would be solved differently.
METHOD = f"1 {nengo.__version__}"
WRITE_BYTES = 16 << 20
LOCK_SECONDS = 2.0


def digest(recipe: str, *arrays: np.ndarray) -> bytes:
    state = hashlib.sha256(f"{METHOD} {recipe} {[(array.shape, array.dtype.char) for array in arrays]}".encode())
    for array in arrays:
        state.update(np.ascontiguousarray(array).data)
    return state.digest()


def describe(value: Any, foreign: bool = False) -> str | None:
    """Text that fixes a parameter value wholly. One that holds a user's own code gives None, unless `foreign`."""
    if value is None or isinstance(value, str | bool):
        return repr(value)
    if isinstance(value, int | float | np.number):
        return repr(float(value))
    if isinstance(value, np.ndarray):
        return hashlib.sha256(repr(value.shape).encode() + value.astype(float).tobytes()).hexdigest()[:32]
    name = type(value).__name__
    if isinstance(value, FrozenObject) and (foreign or is_nengos(type(value))):
        value = {key: getattr(value, key) for key in value._paramdict}
    if isinstance(value, dict):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    if not isinstance(value, list | tuple):
        return name if foreign else None
    parts = [describe(part, foreign) for part in value]
    return None if None in parts else f"{name}({','.join(map(str, parts))})"


class DecoderCache:
    """Follows Nengo's `decoder_cache` settings. A cache that is locked, damaged or read-only only costs time."""

    def __init__(self) -> None:
        settings = nengo.rc["decoder_cache"]
        self.enabled, self._readonly = settings.getboolean("enabled"), settings.getboolean("readonly")
        self._limit = human2bytes(settings["size"])
        self._path = cache_folder() / "decoders.sqlite"
        self._database: sqlite3.Connection | None = None
        self._unwritten: list[tuple[bytes, str, bytes, int]] = []
        self._unwritten_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._write()
        if self._database:
            self._database.close()

    def get(self, key: bytes) -> dict[str, Any] | None:
        row = None
        with self._tolerating_failure():
            if self.enabled:
                row = self._open().execute("select shapes, data, checksum from solved where key = ?", (key,)).fetchone()
        if row is None or _checksum(key, row[0], row[1]) != row[2]:
            return None
        values, found, first = np.frombuffer(row[1]), {}, 0
        for name, (shape, dtype) in json.loads(row[0]).items():
            found[name] = values[first : first + math.prod(shape)].reshape(shape).astype(dtype)[()]
            first += math.prod(shape)
        return found

    def put(self, key: bytes, values: Mapping[str, Any]) -> None:
        if (
            not self.enabled
            or self._readonly
            or not all(isinstance(v, np.ndarray | np.number | int | float) for v in values.values())
        ):
            return
        arrays = {name: np.asarray(value) for name, value in values.items()}
        shapes = json.dumps({name: (array.shape, array.dtype.char) for name, array in arrays.items()})
        data = b"".join([array.astype(float).tobytes() for array in arrays.values()])
        self._unwritten.append((key, shapes, data, _checksum(key, shapes, data)))
        self._unwritten_bytes += len(data)
        if self._unwritten_bytes > WRITE_BYTES:
            self._write()

    def _open(self) -> sqlite3.Connection:
        if self._database is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, LOCK_SECONDS)
            self._database.execute("pragma synchronous = off")
            self._database.execute("create table if not exists solved (key blob unique, shapes, data, checksum)")
        return self._database

    def _write(self) -> None:
        rows, self._unwritten, self._unwritten_bytes = self._unwritten, [], 0
        if not (rows and self.enabled):
            return
        with self._tolerating_failure(), self._open() as database:
            database.executemany("insert or replace into solved values (?, ?, ?, ?)", rows)
            pages, free, page_size = (
                database.execute(f"pragma {name}").fetchone()[0]
                for name in ("page_count", "freelist_count", "page_size")
            )
            if (used := (pages - free) * page_size) > self._limit:
                (count,) = database.execute("select count(*) from solved").fetchone()
                oldest = math.ceil(count * (1 - 0.8 * self._limit / used))
                database.execute(
                    "delete from solved where rowid in (select rowid from solved order by rowid limit ?)", (oldest,)
                )

    @contextlib.contextmanager
    def _tolerating_failure(self) -> Any:
        try:
            yield
        except (sqlite3.OperationalError, OSError):
            self.enabled = False
        except sqlite3.DatabaseError:
            self.enabled = False
            with contextlib.suppress(OSError):
                self._path.unlink()


def _checksum(key: bytes, shapes: Any, data: Any) -> int:
    return zlib.crc32(data, zlib.crc32(key + str(shapes).encode())) if isinstance(data, bytes) else -1
