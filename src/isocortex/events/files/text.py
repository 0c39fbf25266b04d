"""Events as rows of text: CSV, or columns between spaces, tabs or semicolons, perhaps gzipped."""

import csv
import functools
import gzip
import itertools
import re
import reprlib
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from isocortex.errors import EventError
from isocortex.events.arrays import CHUNK, LATEST, Size, make_events
from isocortex.events.files.source import Source, damage_of
from isocortex.files.cells import kind_of, read_number
from isocortex.files.layout import find_layout, is_comment, row_reader
from isocortex.files.lines import LONGEST_LINE
from isocortex.files.tables import SAMPLE_LINES

MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msec|milliseconds?",
    "us": "[uµμ]s|usec|microseconds?",
    "ns": "ns|nanoseconds?",
}
NAMES = {
    "t": r"t|ts|time|time ?stamps?",
    "x": r"x|col|column(?! \d)",
    "y": r"y|row",
    "p": r"p|on|pol|polarity|polarities|sign",
    "c": r"c|cam|camera|eye",
}
TRUTHS = {"true": "1", "false": "0", "on": "1", "off": "0"}
TRUTH = re.compile(rf"\b({'|'.join(TRUTHS)})\b", re.IGNORECASE)


def _blocks(path: Path, lines: int) -> Iterator[list[str]]:
    opened = gzip.open if path.suffix.lower() == ".gz" else open
    with (
        damage_of((EOFError, zlib.error, gzip.BadGzipFile)),
        opened(path, "rt", encoding="utf-8-sig", errors="replace") as file,
    ):
        while block := list(itertools.islice(iter(functools.partial(file.readline, LONGEST_LINE), ""), lines)):
            if "\0" in block[0]:
                raise EventError(
                    "It is in no known format. Save a workbook as CSV UTF-8; convert a video with --video."
                )
            yield block


def _truths_as_numbers(line: str) -> str:
    return TRUTH.sub(lambda word: TRUTHS[word[0].lower()], line) if line.lstrip("\"' ")[:1].isdigit() else line


def _without_remarks(lines: list[str]) -> list[str]:
    """Blank what precedes the first row, unless it could name the columns."""

    def is_remark(line: str) -> bool:
        words = re.findall(r"[^\W_]+", line.lower())
        is_short = len(words) < 4 and not line.lstrip()[:1].isdigit()
        return is_short or (line.startswith(("#", "%")) and not {"x", "y"} <= set(words))

    remarks = len(list(itertools.takewhile(is_remark, lines)))
    return ["\n"] * remarks + lines[remarks:]


class _Rows:
    """The first lines settle the separator, the meaning of the columns and the unit of time."""

    def __init__(self, path: Path, time_unit: str | None) -> None:
        self.path, sample = path, next(_blocks(path, SAMPLE_LINES), [])
        layout = find_layout([_truths_as_numbers(line) for line in _without_remarks(sample)])
        top = "".join(sample[: layout.lines_above] if layout else sample)
        stated = re.search(r"x@(\d{1,5})\W+y@(\d{1,5})|geometry:? ?(\d{1,5})[,x](\d{1,5})", top)
        self.size: Size | None = (int(stated[1] or stated[3]), int(stated[2] or stated[4])) if stated else None
        self.is_empty = layout is None and self.size is not None and len(top.strip().splitlines()) == 1
        if self.is_empty:
            return
        if layout is None or len(layout.names) < 4:
            raise EventError(
                "It is in no known format, and has no rows of t, x, y and p." if sample else "It is empty."
            )
        self.layout, self.scale = layout, 1.0
        lines = [_truths_as_numbers(line) for line in sample[layout.lines_above :]]
        self.columns = self._named_columns()
        rows = self._slowly(lines, layout.lines_above, self.columns or self._filled_columns())
        if not self.columns:
            order = self._usual_order(rows)
            self.columns, rows = [self._filled_columns()[place] for place in order], rows[:, order]
        self.scale = MICROSECONDS[time_unit or self._unit(rows[:, 0])]

    def _filled_columns(self) -> list[int]:
        return [place for place, kind in enumerate(self.layout.kinds) if kind != "missing"]

    def _words(self, place: int) -> str:
        return re.sub(r"[\W_]+", " ", self.layout.names[place].lower()).strip()

    def _named_columns(self) -> list[int]:
        """Those of t, x, y, p and perhaps the camera. None are found in a table with no header."""
        places = range(len(self.layout.names))
        if all(re.fullmatch(r"(column )?\d*", self._words(place)) for place in places):
            return []
        found = {
            field: [place for place in places if re.match(rf"(event )?({name})\b", self._words(place))]
            for field, name in NAMES.items()
        }
        if [len(found[field]) for field in "txyp"] != [1] * 4 or len(found["c"]) > 1:
            names = ", ".join(map(reprlib.repr, self.layout.names[:12]))
            raise EventError(f"It needs one column each named t, x, y and p, but has {names}.")
        return [place for field in NAMES for place in found[field]]

    def _usual_order(self, rows: np.ndarray) -> list[int]:
        """With no header: t, x, y, p and perhaps the camera; or x, y, p, t, as Prophesee's tools write."""
        polarities = [bool(np.isin(column, (-1, 0, 1)).all()) for column in rows.T]
        # The first times may all be 0 or 1.
        falls = [bool((np.diff(column) < 0).any()) for column in rows.T]
        is_time_last = len(falls) == 4 and polarities[2] and falls[0] and falls[2] and not falls[3]
        if len(polarities) in (4, 5) and all(polarities[3:]) and not is_time_last:
            return list(range(len(polarities)))
        if len(polarities) == 4 and polarities[2]:
            return [3, 0, 1, 2]
        raise EventError("Its columns are neither t, x, y, p nor x, y, p, t. Name them in a header.")

    def _unit(self, times: np.ndarray) -> str:
        words = self._words(self.columns[0])
        if named := [unit for unit, spelled in UNITS.items() if re.search(rf" ({spelled})$", words)]:
            return named[0]
        # Only seconds need more than three decimals, and several data sets are written so.
        return "s" if (np.abs(times * 1e3 - np.rint(times * 1e3)) > 5e-4).any() else "us"

    def _slowly(self, lines: list[str], above: int, columns: list[int]) -> np.ndarray:
        """Passes over comments, empty rows and repeated headers, and names the line of any fault."""
        reader, rows, names = row_reader(map(_truths_as_numbers, lines), self.layout.separator), [], self.layout.names
        decimal = "," if self.layout.separator == ";" else "."
        try:
            for row in reader:
                if not "".join(row).strip() or is_comment(row) or [cell.strip() for cell in row] == names:
                    continue
                where = f"Line {above + reader.line_num:,}"
                if len(row) <= max(columns) or "".join(row[len(names) :]).strip():
                    raise EventError(f"{where} has {len(row)} cells for {len(names)} columns. Is the file truncated?")
                if wrong := [row[place] for place in columns if kind_of(row[place]) != "number"]:
                    raise EventError(f"{where} has {reprlib.repr(wrong[0])} in place of a number.")
                rows.append([_number(row[place], decimal) for place in columns])
        except csv.Error as error:
            raise EventError(f"Line {above + reader.line_num:,} is amiss ({error}).") from error
        return np.array(rows).reshape(-1, len(columns))

    def _quickly(self, lines: list[str]) -> np.ndarray | None:
        separator = None if self.layout.separator == " " else self.layout.separator
        for dtype in (np.int64, np.float64) if any(map(str.strip, lines)) else ():
            try:
                rows = np.loadtxt(lines, dtype, None, separator, ndmin=2)
            except ValueError:
                continue
            return rows[:, self.columns] if rows.shape[1] == len(self.layout.names) else None
        return None

    def chunks(self, camera: int) -> Iterator[np.ndarray]:
        above = 0
        for lines in () if self.is_empty else _blocks(self.path, CHUNK):
            skipped = max(self.layout.lines_above - above, 0)
            rows = self._quickly(lines[skipped:])
            t, *address = (self._slowly(lines[skipped:], above + skipped, self.columns) if rows is None else rows).T
            above += len(lines)
            if self.scale == 1 and (t % 1 != 0).any():
                raise EventError(f"The time {t[t % 1 != 0][0]} is not in whole microseconds. Give --time-unit s or ms.")
            if self.scale != 1:
                is_exact = self.scale < 1 and t.dtype == np.int64
                t = (t + 500) // 1000 if is_exact else np.rint(np.clip(t, -LATEST, LATEST) * self.scale)
            events = make_events(t, *address)
            if events["c"].max(initial=0) > 1:
                raise EventError(f"It names camera {events['c'].max()}. The cameras must be 0 and 1.")
            yield events[events["c"] == camera] if len(self.columns) == 5 else events


def _number(cell: str, decimal: str) -> float:
    try:
        return read_number(cell, "." if re.fullmatch(r"[^,.]*\.[^,.]*", cell) else decimal)
    except ValueError:
        return read_number(cell, "," if decimal == "." else ".")


def open_text(path: Path, time_unit: str | None) -> Source:
    rows = _Rows(path, time_unit)
    return Source("text", rows.size, rows.chunks, 2 if not rows.is_empty and len(rows.columns) == 5 else 1)
