"""Tables of text, as people and spreadsheets save them, read a batch of rows at a time."""

import csv
import itertools
import os
import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from isocortex.errors import FileError, OptionError
from isocortex.files.cells import READERS, is_missing, kind_of
from isocortex.files.lines import Lines

# In order of preference. A comma comes late, because it may be a decimal mark.
SEPARATORS = "\t", ";", "|", ",", " "
SAMPLE_LINES, SAMPLE_CELLS, MOST_COLUMNS = 300, 100_000, 16_384
BATCH_CELLS = 500_000
# Seconds for which a stream's first rows are gathered, so that their spelling can be seen.
FIRST_PAUSE = 0.2
TIME_NAME = re.compile(r"(^|[\W_])(date|time|datetime|time_?stamp|ts|t|ds|epoch|when|datum|zeit)($|[\W_])", re.I)


class Batch(NamedTuple):
    """Rows of cells, each with the number of its line."""

    rows: list[list[str]]
    lines: list[int]


class Layout(NamedTuple):
    separator: str
    names: list[str]
    kinds: list[str]
    lines_above: int
    has_header: bool


def _reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)


def _is_filler(row: list[str]) -> bool:
    return not "".join(row).strip() or (
        row[0].startswith("#") and kind_of(row[0].lstrip("#")) != "missing" != kind_of(row[0])
    )


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((place + 1 for place, cell in enumerate(row) if cell.strip()), default=0)]


def _layout_by(separator: str, lines: list[str]) -> Layout | None:
    """The columns' kinds are those of the later rows, and the table starts at the first row that has them."""
    reader, start, cells = _reader(lines, separator), 0, 0
    rows: list[tuple[int, list[str], list[str]]] = []
    while start < len(lines) and cells < SAMPLE_CELLS:
        try:
            row = next(reader)
        except csv.Error:
            row = []
        if _trimmed(row) and not (rows and rows[-1][2].count("number") and _is_filler(row)):
            rows.append((start, row, [kind_of(cell) for cell in row[:MOST_COLUMNS]]))
        start, cells = reader.line_num, cells + len(row)
    typed = [kinds for _, row, kinds in rows if {"number", "time"} & set(kinds) and not _is_filler(row)]
    if not typed:
        return None
    columns = itertools.zip_longest(*typed[len(typed) // 4 :], fillvalue="missing")
    kinds = [max(Counter(column).items(), key=lambda item: item[1] * (item[0] != "missing"))[0] for column in columns]

    def fits(found: list[str]) -> list[bool]:
        return [own == kind for own, kind in zip(found, kinds, strict=False) if kind in READERS and own != "missing"]

    def is_row(row: list[str], found: list[str]) -> bool:
        return any(fits(found)) and not _is_filler(row)

    first = next((at for at, (_, row, found) in enumerate(rows) if is_row(row, found) and all(fits(found))), None)
    if first is None:
        return None
    # A row above that partly fits has a mistake in it, which must be reported and not taken for a heading.
    while first and is_row(*rows[first - 1][1:]) and not _names_a_time(rows[first - 1][1]):
        first -= 1
    filled = [place for place, kind in enumerate(kinds[: len(rows[first][1])]) if kind != "missing"]
    named = {place for place in filled[1:] if kinds[place] in READERS}
    headings = [row for _, row, _ in rows[:first] if named <= {place for place, cell in enumerate(row) if cell.strip()}]
    header = next((row for row in reversed(headings) if _names_a_time(row)), headings[-1] if headings else [])
    width = max(len(_trimmed(header)), len(_trimmed(rows[first][1])), filled[-1] + 1)
    if first and separator in ", " and len(_trimmed(header)) < len(_trimmed(rows[first][1])) and "time" not in kinds:
        # The heading shows that these separators lie inside cells.
        return None
    names = [name.strip() for name in header[:width]]
    names = [names[place] if place < len(names) else f"column {place + 1}" for place in range(width)]
    if header:
        names[0] = names[0].removeprefix("#").strip() or names[0]
    return Layout(separator, names, [*kinds, *["missing"] * width][:width], rows[first][0], bool(header))


def _names_a_time(row: list[str]) -> bool:
    return any(TIME_NAME.search(cell) for cell in row) and len(_trimmed(row)) > 1


def _find_layout(lines: list[str]) -> Layout | None:
    layouts = (_layout_by(separator, lines) for separator in SEPARATORS if any(separator in line for line in lines))
    # A line break never separates cells, so it reads each line as one.
    return next((layout for layout in layouts if layout and len(layout.names) > 1), None) or _layout_by("\x1f", lines)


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
        reader, width, batch = _reader(self._lines, self._layout.separator), len(self.names), Batch([], [])
        pause = FIRST_PAUSE
        try:
            for row in reader:
                if len(row) != width:
                    if "".join(row[width:]).strip() and not _is_filler(row):
                        raise self.error(
                            self._lines.count, f"it has {len(row)} cells, but the table has {width} columns"
                        )
                    row = (row + [""] * width)[:width]
                if not _is_filler(row) and (
                    row[-1].strip() != self.names[-1] or list(map(str.strip, row)) != self.names
                ):
                    batch.rows.append(row)
                    batch.lines.append(self._lines.count)
                if batch.rows and (len(batch.rows) * width >= BATCH_CELLS or not self._lines.has_more(pause)):
                    yield batch
                    batch, pause = Batch([], []), 0.0
        except csv.Error as error:
            raise self.error(self._lines.count, f"its quotation marks are amiss ({error})") from error

    def numbers(self, batch: Batch, column: int) -> np.ndarray:
        """NaN where a cell is missing."""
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
            if layout := _find_layout(lines):
                if len(layout.names) > MOST_COLUMNS:
                    raise FileError(f"{self._lines.name} has over {MOST_COLUMNS:,} columns, which is the limit.")
                return layout
            if self._lines.is_exhausted or len(lines) >= SAMPLE_LINES:
                problem = f"has no rows of numbers in its first {len(lines)} lines" if lines else "is empty"
                raise FileError(f"{self._lines.name} {problem}.")

    def _read(self, batch: Batch, column: int, kind: str) -> list:
        """Every cell of a column must follow one spelling. Those that some cell has ruled out stay ruled out."""
        cells = [None if is_missing(row[column]) else row[column] for row in batch.rows]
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
