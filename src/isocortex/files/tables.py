"""Tables of text, as people and spreadsheets save them, read a batch of rows at a time."""

import csv
import itertools
import os
import reprlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from isocortex.errors import FileError, OptionError
from isocortex.files.cells import READERS, is_missing, kind_of
from isocortex.files.layout import MOST_COLUMNS, Layout, find_layout, is_comment, row_reader
from isocortex.files.lines import Lines

SAMPLE_LINES, BATCH_CELLS = 300, 500_000
# Seconds for which a stream's first rows are gathered, so that their spelling can be seen.
FIRST_PAUSE = 0.2


class Batch(NamedTuple):
    """Rows of cells, each with the number of its line."""

    rows: list[list[str]]
    lines: list[int]


class Table:
    """`path` None is standard input. Title lines, comments, empty rows and repeated headers are passed over.

    `decimal` ("point" or "comma") and `dates` ("day-first" or "month-first") are needed only where cells leave a doubt.
    """

    def __init__(
        self, path: str | os.PathLike[str] | None, decimal: str | None = None, dates: str | None = None
    ) -> None:
        self._chosen = {"number": decimal, "time": dates, "clock": None}
        for option, kind in (("decimal", "number"), ("dates", "time")):
            if self._chosen[kind] not in (None, *READERS[kind]):
                raise OptionError(f"--{option} must be {' or '.join(READERS[kind])}, not {self._chosen[kind]!r}.")
        self._lines = Lines(path)
        try:
            self.name, self._layout = self._lines.name, self._awaited_layout()
        except BaseException:
            self._lines.close()
            raise
        self.names, self.kinds = self._layout.names, self._layout.kinds
        self._spellings: dict[tuple[int, str], list[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.close()

    def column(self, name: str) -> int:
        """By its name in any letter case, or else by its number from 1."""
        for spelled in (str.strip, lambda text: " ".join(text.casefold().split())):
            if len(found := [place for place, own in enumerate(self.names) if spelled(own) == spelled(name)]) == 1:
                return found[0]
        if name in (numbers := [str(place + 1) for place in range(len(self.names))]):
            return numbers.index(name)
        problem = f"has {len(found)} columns named {name!r}, so give its number" if found else f"has no column {name!r}"
        raise FileError(f"{self.name} {problem}. Its columns are {self.listed(range(len(self.names)))}.")

    def listed(self, columns: Iterable[int]) -> str:
        return ", ".join(reprlib.repr(self.names[column]) for column in itertools.islice(columns, 40))

    def batches(self) -> Iterator[Batch]:
        """A batch ends when a stream pauses, so that no row waits for the next."""
        for _ in range(self._layout.lines_above):
            next(self._lines)
        reader, width, batch = row_reader(self._lines, self._layout.separator), len(self.names), Batch([], [])
        pause = FIRST_PAUSE
        try:
            for row in reader:
                # In a table of one column, "" is how an empty cell is written.
                if ("".join(row).strip() or (width == 1 and row == [""])) and not is_comment(row):
                    if "".join(row[width:]).strip():
                        raise self.error(self._lines.count, f"it has {len(row)} cells, but there are {width} columns")
                    row = row if len(row) == width else (row + [""] * width)[:width]
                    if row[-1].strip() != self.names[-1] or list(map(str.strip, row)) != self.names:
                        batch.rows.append(row)
                        batch.lines.append(self._lines.count)
                if batch.rows and (len(batch.rows) * width >= BATCH_CELLS or not self._lines.has_more(pause)):
                    yield batch
                    batch, pause = Batch([], []), 0.0
        except csv.Error as error:
            raise self.error(self._lines.count, f"its quotation marks are amiss ({error})") from error

    def numbers(self, batch: Batch, column: int) -> np.ndarray:
        """NaN where a cell is missing, or is text in a column that started out empty."""
        return np.array(self._read(batch, column, "number"), float)

    def times(self, batch: Batch, column: int, kind: str = "time") -> np.ndarray:
        """NaT where a cell is missing. The kind "clock" gives times of day."""
        return np.array(self._read(batch, column, kind), "datetime64[us]" if kind == "time" else "timedelta64[us]")

    def error(self, line: int, problem: str) -> FileError:
        return FileError(f"{self.name}, line {line}: {problem}.")

    def _awaited_layout(self) -> Layout:
        while True:
            self._lines.peek(SAMPLE_LINES, None)
            lines = self._lines.peek(SAMPLE_LINES, FIRST_PAUSE)
            if layout := find_layout(lines):
                if len(layout.names) > MOST_COLUMNS:
                    raise FileError(f"{self._lines.name} has over {MOST_COLUMNS:,} columns, which is the limit.")
                return layout
            if self._lines.is_exhausted or len(lines) >= SAMPLE_LINES:
                problem = f"has no rows of numbers in its first {len(lines)} lines" if lines else "is empty"
                raise FileError(f"{self._lines.name} {problem}.")

    def _read(self, batch: Batch, column: int, kind: str) -> list:
        """Every cell of a column must follow one spelling. Those that some cell has ruled out stay ruled out."""
        cells = [None if is_missing(row[column]) else row[column] for row in batch.rows]
        if self.kinds[column] == "missing":
            cells = [cell if cell and kind_of(cell) == kind else None for cell in cells]
        possible = self._spellings.setdefault(
            (column, kind), [way for way in READERS[kind] if self._chosen[kind] in (None, way)]
        )
        readings, furthest = {}, 0
        for way in possible:
            values, read = [], READERS[kind][way]
            try:
                for cell in cells:
                    values.append(cell and read(cell))
                readings[way] = values
            except ValueError:
                furthest = max(furthest, len(values))
        where = f"in column {self.listed([column])}"
        if not readings:
            like = "" if kind_of(cells[furthest] or "") != kind else " written like the others"
            raise self.error(batch.lines[furthest], f"{reprlib.repr(cells[furthest])} {where} is not a {kind}{like}")
        possible[:], (first, *others) = readings, readings.values()
        if others and first != others[0]:
            at = next(at for at, value in enumerate(first) if value != others[0][at])
            if (
                kind == "number"
                and self._layout.separator != ";"
                and ("." in str(cells[at]) or self._layout.separator == ",")
            ):
                return first
            options = " or ".join(f"--{'decimal' if kind == 'number' else 'dates'} {way}" for way in possible)
            raise self.error(batch.lines[at], f"{cells[at]!r} {where} can be read in two ways. Give {options}")
        return first
