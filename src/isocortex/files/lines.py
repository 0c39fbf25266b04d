"""Lines of text from a file, or from standard input as they arrive."""

import gzip
import os
import queue
import sys
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

from isocortex.errors import FileError

LONGEST_LINE = 1 << 20
WAITING_LINES = 100_000


class Lines:
    """Bytes that are not UTF-8 pass as escapes, so that they can be written out again unchanged. A .gz is unpacked.

    `verbatim` lines keep their own ends and any byte-order mark, and must be UTF-8.
    """

    def __init__(self, path: str | os.PathLike[str] | None, verbatim: bool = False) -> None:
        self._advice = "Save it as UTF-8." if verbatim else "Save a workbook, or UTF-16 text, as CSV UTF-8."
        encoding, errors, ends = ("utf-8", "strict", "") if verbatim else ("utf-8-sig", "surrogateescape", None)
        self.name, self.count = "standard input" if path is None else str(path), 0
        self._ahead: deque[str] = deque()
        self._arrivals: queue.Queue[str | FileError] | None = None
        try:
            source = sys.stdin.fileno() if path is None else Path(path)
            opener: Any = gzip.open if self.name.lower().endswith(".gz") else partial(open, closefd=bool(path))
            self._file = opener(source, "rt", encoding=encoding, errors=errors, newline=ends)
        except OSError as error:
            raise FileError(f"Cannot read {self.name}: {error.strerror}.") from error
        if not self._file.seekable():
            self._arrivals = queue.Queue(WAITING_LINES)
            threading.Thread(target=self._listen, args=(self._arrivals,), name="isocortex", daemon=True).start()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if not self._ahead:
            self._fetch(None)
        if not self._ahead[0]:
            raise StopIteration
        self.count += 1
        return self._ahead.popleft()

    def has_more(self, seconds: float = 0.0) -> bool:
        """Whether a line is there, or comes within this time."""
        return bool((self._ahead or self._fetch(seconds)) and self._ahead[0])

    def peek(self, most: int, seconds: float | None) -> list[str]:
        """The coming lines, up to the end or to a pause this long. With None, it waits for one more."""
        while len(self._ahead) < most and not self.is_exhausted and self._fetch(seconds) and seconds is not None:
            pass
        return list(filter(None, self._ahead))

    def blocks(self, size: int, seconds: float) -> Iterator[str]:
        """Lines joined up to about `size` characters. A stream's are passed on after waiting `seconds` for more."""
        for first in self:
            lines, length, patience = [first], len(first), seconds
            while length < size:
                if not self.has_more():
                    start = time.monotonic()
                    if not self.has_more(max(0.0, patience)):
                        break
                    patience -= time.monotonic() - start
                lines.append(next(self))
                length += len(lines[-1])
            yield "".join(lines)

    @property
    def is_exhausted(self) -> bool:
        return bool(self._ahead) and not self._ahead[-1]

    def close(self) -> None:
        # A stream's listener may be blocked in it, and closes it at its end.
        if self._arrivals is None:
            self._file.close()

    def _fetch(self, seconds: float | None) -> bool:
        try:
            line = self._read() if self._arrivals is None else self._arrivals.get(timeout=seconds)
        except queue.Empty:
            return False
        if isinstance(line, FileError):
            raise line
        self._ahead.append(line)
        return True

    def _read(self) -> str | FileError:
        try:
            line = self._file.readline(LONGEST_LINE)
        except UnicodeDecodeError:
            line = "\0"
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return FileError(f"{self.name} is truncated, damaged or not compressed with gzip.")
        except OSError as error:
            return FileError(f"Cannot read {self.name}: {error.strerror}.")
        if "\0" in line:
            return FileError(f"{self.name} is not UTF-8 text. {self._advice}")
        if len(line) == LONGEST_LINE:
            return FileError(f"{self.name} has a line of over {LONGEST_LINE:,} characters, which is the limit.")
        return line

    def _listen(self, arrivals: "queue.Queue[str | FileError]") -> None:
        with self._file:
            line: str | FileError = "\n"
            while line and isinstance(line, str):
                arrivals.put(line := self._read())
