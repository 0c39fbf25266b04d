"""Tables of text, as people and spreadsheets save them, read a batch of rows at a time."""

import contextlib
import csv
import itertools
import os
import re
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from isocortex.errors import FileError, OptionError
from isocortex.files.cells import READERS, folded, is_missing, kind_of
from isocortex.files.layout import MOST_COLUMNS, Layout, find_layout, is_comment, row_reader
from isocortex.files.lines import Lines

SAMPLE_LINES, BATCH_CELLS, MOST_LISTED = 300, 500_000, 40
# Seconds for which a stream's first rows are gathered, so that their spelling can be seen.
FIRST_PAUSE = 0.2
# A point that cannot be there to group thousands.
SURE_POINT = re.compile(r"\.(?!\d{3}(?!\d))|(?<!\d)0?\.|\d{4}\.")


class Batch(NamedTuple):
    """Rows of cells, each with the number of its line."""

    rows: list[list[str]]
    lines: list[int]


def places_named(name: str, names: Sequence[str]) -> list[int]:
    """Those spelled exactly so, or else in any letter case and spacing."""
    if name.strip() in names:
        return [place for place, own in enumerate(names) if own == name.strip()]
    return [place for place, own in enumerate(names) if folded(own) == folded(name)]


def _plain_numbers(cells: list[str]) -> np.ndarray:
    try:
        values = np.array(cells, float)
    except ValueError:
        values = np.array(["nan" if is_missing(cell) else cell for cell in cells], float)
    if not all(is_missing(cells[at]) for at in np.flatnonzero(~np.isfinite(values)).tolist()):
        raise ValueError("not finite")
    return values


class Table:
    """`path` None is standard input. Title lines, comments, empty rows and repeated headers are passed over.

    `decimal` ("point" or "comma") and `dates` ("day-first" or "month-first") are needed only where cells leave a doubt.
    Given the names that are `expected` in its header, even none, a table may be all words.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None,
        decimal: str | None = None,
        dates: str | None = None,
        expected: Sequence[str] | None = None,
    ) -> None:
        self._expected = expected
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
        self.names, self.kinds, self.has_header = self._layout.names, self._layout.kinds, self._layout.has_header
        self._spellings: dict[tuple[int, str], list[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.close()

    def column(self, name: str) -> int:
        """By its name in any letter case, or else by its number from 1."""
        if len(found := places_named(name, self.names)) == 1:
            return found[0]
        if name in (numbers := [str(place + 1) for place in range(len(self.names))]):
            return numbers.index(name)
        problem = f"has {len(found)} columns named {name!r}, so give its number" if found else f"has no column {name!r}"
        raise FileError(f"{self.name} {problem}. Its columns are {self.listed(range(len(self.names)))}.")

    def listed(self, columns: Iterable[int]) -> str:
        return ", ".join(reprlib.repr(self.names[column]) for column in itertools.islice(columns, MOST_LISTED))

    def batches(self) -> Iterator[Batch]:
        """A batch ends when a stream pauses, so that no row waits for the next."""
        for _ in range(self._layout.lines_above):
            next(self._lines)
        reader, width, batch = row_reader(self._lines, self._layout.separator), len(self.names), Batch([], [])
        pause = FIRST_PAUSE
        try:
            for row in reader:
                # In a table of one column, "" is how an empty cell is written.
                if ("".join(row).strip() or (width == 1 and row == [""])) and not self._is_remark(row):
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
        return self.column_of_numbers(self._cells(batch, column, "number"), batch.lines, column)

    def times(self, batch: Batch, column: int, kind: str = "time") -> np.ndarray:
        """NaT where a cell is missing. The kind "clock" gives times of day."""
        return self.column_of_times(self._cells(batch, column, kind), batch.lines, column, kind)

    def column_of_numbers(self, cells: list[str], lines: list[int], column: int) -> np.ndarray:
        possible, text = self._possible(column, "number"), " ".join(cells)
        if possible[0] == "point" and self._layout.separator != ";" and text.isascii() and "_" not in text:
            # Plain numbers are read many times faster at once.
            with contextlib.suppress(ValueError):
                values = _plain_numbers(cells)
                if "." not in text or len(possible) == 1 or SURE_POINT.search(text):
                    possible[:] = ["point"] if "." in text else possible
                    return values
        return np.array(self._read(cells, lines, column, "number"), float)

    def column_of_times(self, cells: list[str], lines: list[int], column: int, kind: str) -> np.ndarray:
        unit = "datetime64[us]" if kind == "time" else "timedelta64[us]"
        return np.array(self._read(cells, lines, column, kind), unit)

    def error(self, line: int, problem: str) -> FileError:
        return FileError(f"{self.name}, line {line}: {problem}.")

    def _is_remark(self, row: list[str]) -> bool:
        """Among words, a full row that begins like "#ff0000" is data."""
        return is_comment(row) and not (
            self._expected is not None and len(row) == len(self.names) and row[0][1:2].strip()
        )

    def _awaited_layout(self) -> Layout:
        while True:
            self._lines.peek(SAMPLE_LINES, None)
            lines = self._lines.peek(SAMPLE_LINES, FIRST_PAUSE)
            if layout := find_layout(lines, self._expected):
                if len(layout.names) > MOST_COLUMNS:
                    raise FileError(f"{self._lines.name} has over {MOST_COLUMNS:,} columns, which is the limit.")
                return layout
            if self._lines.is_exhausted or len(lines) >= SAMPLE_LINES:
                rows = "rows of numbers" if self._expected is None else "rows under a header"
                problem = f"has no {rows} in its first {len(lines)} lines" if lines else "is empty"
                raise FileError(f"{self._lines.name} {problem}.")

    def _cells(self, batch: Batch, column: int, kind: str) -> list[str]:
        cells = [row[column] for row in batch.rows]
        return [cell if kind_of(cell) == kind else "" for cell in cells] if self.kinds[column] == "missing" else cells

    def _possible(self, column: int, kind: str) -> list[str]:
        ways = [way for way in READERS[kind] if self._chosen[kind] in (None, way)]
        return self._spellings.setdefault((column, kind), ways)

    def _read(self, texts: list[str], lines: list[int], column: int, kind: str) -> list:
        """Every cell of a column must follow one spelling. Those that some cell has ruled out stay ruled out."""
        cells, possible = [None if is_missing(cell) else cell for cell in texts], self._possible(column, kind)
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
            raise self.error(lines[furthest], f"{reprlib.repr(cells[furthest])} {where} is not a {kind}{like}")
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
            raise self.error(lines[at], f"{cells[at]!r} {where} can be read in two ways. Give {options}")
        return first
