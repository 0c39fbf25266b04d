"""Sequences of binary patterns as text (Price 2011, A.3.3): one to a line, with a line of ";" between sequences."""

import os
import re
from pathlib import Path

import numpy as np

from isocortex.errors import FileError
from isocortex.memory import require_memory

MAX_BYTES = 4 << 30
BETWEEN_BITS = str.maketrans("", "", ' \t,;"\N{NO-BREAK SPACE}')


def read_patterns(path: str | os.PathLike[str]) -> list[np.ndarray]:
    """Each sequence as booleans, a row for each pattern. Spaces, commas and empty lines are ignored."""
    try:
        if (size := Path(path).stat().st_size) > MAX_BYTES:
            raise FileError(f"{path} is too large: the limit is {MAX_BYTES >> 30} GiB.")
        require_memory(4 * size, f"Reading {path}")
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            lines = file.read(MAX_BYTES).split("\n")
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    sequences: list[list[bytes]] = [[]]
    width = 0
    for number, line in enumerate(lines, 1):
        if not (bits := line.translate(BETWEEN_BITS)):
            sequences += [[]] * (line.count(";") == 1)
        elif stray := re.search("[^01]", bits):
            raise FileError(f"{path}, line {number}: a pattern holds only 0 and 1, not {stray[0]!r}.")
        elif len(bits) != (width := width or len(bits)):
            raise FileError(f"{path}, line {number}: the pattern has {len(bits):,} bits, but the first had {width:,}.")
        else:
            sequences[-1].append(bits.encode())
    if not width:
        raise FileError(f"{path} holds no patterns.")
    return [np.frombuffer(b"".join(rows), np.uint8).reshape(-1, width) == ord("1") for rows in sequences if rows]
