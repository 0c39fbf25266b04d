"""Lists of connections as text: one row each, holding source index, target index and parameters."""

import ast
import csv
import math
import os
import re
import reprlib
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TextIO

import numpy as np

from isocortex.errors import FileError
from isocortex.files.cells import SPREADSHEET_ERROR
from isocortex.memory import require_memory

MAX_BYTES = 16 << 30
MAX_LINE = 100_000
MAX_LINES_ABOVE_TABLE = 10_000
BLOCK_CHARACTERS = 1 << 20
INDEX_LIMIT = 2**53  # float64 holds every whole number below this

SOURCE = re.compile(r"(i|from|src|source|pre|pre[ _-]?synaptic)([ _]?(id|idx|index|cell|neuron))?", re.I)
TARGET = re.compile(r"(j|to|dst|tgt|target|post|post[ _-]?synaptic)([ _]?(id|idx|index|cell|neuron))?", re.I)
PARAMETERS = {
    name.lower(): name
    for name in (
        *("weight", "delay", "U", "tau_rec", "tau_facil", "p", "n", "dendritic_delay_fraction"),
        *("w_min", "w_max", "mu_plus", "mu_minus", "tau_plus", "tau_minus", "A_plus", "A_minus"),
    )
}
DECLARATION = re.compile(r'"?#\s*columns\s*=(.*)', re.I)
NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.I | re.ASCII)
MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
COMMA_AFTER_FIRST_CELL = re.compile(r'("[^"]*"|[^\s,"]*)\s*,')
NOT_A_LITERAL = (SyntaxError, ValueError, TypeError, MemoryError, RecursionError)
EXAMPLE = "# columns = ['i', 'j', 'weight', 'delay']"


def read_connections(path: str | os.PathLike[str]) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """Read a float64 table of (source, target, parameters...), and the parameters' names if the file gives them.

    The file is what PyNN's `Projection.save` writes, or a table separated by tabs, spaces, commas or semicolons, with
    an optional title and header row. It may be up to 16 GiB: 160 million connections as PyNN writes them.
    """
    try:
        # A stray byte can only pass unnoticed in a title or comment, where it does no harm.
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            size = os.fstat(file.fileno()).st_size
            if size > MAX_BYTES:
                raise FileError(f"{path} is too large: the limit is {MAX_BYTES >> 30} GiB. Split the file.")
            return _Reader(file, str(path)).read(size)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error


def _separator(line: str) -> str | None:
    """What separates the cells of this line; None is any white space."""
    line = line.partition("#")[0].strip()
    return ";" if ";" in line else "," if COMMA_AFTER_FIRST_CELL.match(line) else None


def _cells(line: str, separator: str | None) -> list[str]:
    line = line.partition("#")[0].replace("\N{MINUS SIGN}", "-")
    if separator is None:
        line = " ".join(line.split())
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _header_cells(line: str) -> list[str]:
    # Unlike numbers, names may hold spaces.
    return _cells(line, next((mark for mark in ";,\t" if mark in line), None))


def _is_comment(line: str) -> bool:
    return line.lstrip('"').startswith("#")


def _is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def _starts_table(line: str) -> bool:
    """Whether a line is mostly numbers, so that a mistyped first row is reported, not taken for a title."""
    numbers = [_is_number(word) for word in re.findall(r'[^\s,;"]+', line.partition("#")[0])]
    return numbers[:2] == [True, True] or (numbers[1:2] == [True] and 2 * sum(numbers) > len(numbers))


def _index_columns(names: list[str]) -> list[int] | None:
    found = [[place for place, name in enumerate(names) if role.fullmatch(name)] for role in (SOURCE, TARGET)]
    return [found[0][0], found[1][0]] if all(found) else None


class _Reader:
    def __init__(self, file: TextIO, path: str) -> None:
        self.file, self.path = file, path
        self.separator: str | None = None
        self.width = 0
        self.width_line = 0
        self.indices = [0, 1]
        self.has_decimal_comma = False
        self.doubt: FileError | None = None

    def read(self, size: int) -> tuple[np.ndarray, tuple[str, ...] | None]:
        above, first, row = self.find_table()
        self.separator = _separator(row)
        self.width, self.width_line = len(_cells(row, self.separator)), first
        names = self.column_names(above)
        if names is None and not row:
            raise FileError(f"{self.path} holds no connections, and no header such as: {EXAMPLE}")
        if self.width < 2:
            raise self.error(first, "a connection needs a source and a target, with one kind of separator throughout")

        parts = [np.empty((0, self.width))]
        for number, block in self.blocks(first, row):
            parts.append(self.parse(number, block))
            if number == first:
                require_memory(2 * parts[-1].nbytes * size / len(block), f"Reading {self.path}", "Split the file.")
        if self.doubt and not self.has_decimal_comma:
            raise self.doubt
        table = np.concatenate(parts)
        parts.clear()
        if names is None:
            if self.separator == "," and self.width > 4 and not (table % 1).any():
                raise self.error(first, "some commas may be decimal commas. Use decimal points, or add a header row")
            return table, None
        others = [place for place in range(self.width) if place not in self.indices]
        if self.indices != [0, 1]:
            table = table.take(self.indices + others, axis=1)
        return table, tuple(names[place] for place in others)

    def error(self, line: int, cause: str) -> FileError:
        return FileError(f"{self.path}, line {line}: {cause}.")

    def check_is_text(self, number: int, line: str) -> None:
        if "\0" in line:
            raise self.error(number, "this is binary data or UTF-16. Save the connections as UTF-8 text")
        if len(line) >= MAX_LINE:
            raise self.error(number, f"the line is over {MAX_LINE:,} characters long. Put one connection on each line")

    def check_no_failed_cells(self, number: int, text: str) -> None:
        # These would pass for comments, and a row that began with one would be lost unnoticed.
        if failed := SPREADSHEET_ERROR.search(text):
            line = number + text.count("\n", 0, failed.start())
            raise self.error(line, f"{failed[0]} is a spreadsheet's error, not a number")

    def find_table(self) -> tuple[list[tuple[int, str]], int, str]:
        """The numbered lines above the table, then the number and text of its first row, which is empty if absent."""
        above: list[tuple[int, str]] = []
        for number in range(1, MAX_LINES_ABOVE_TABLE + 1):
            line = self.file.readline(MAX_LINE)
            self.check_is_text(number, line)
            self.check_no_failed_cells(number, line)
            if not line or _starts_table(line):
                return above, number, line
            if re.search(r'[^\s,;"]', line):
                above.append((number, line.strip()))
        raise FileError(f"{self.path} holds no connections in its first {MAX_LINES_ABOVE_TABLE:,} lines.")

    def column_names(self, above: list[tuple[int, str]]) -> list[str] | None:
        """Every column's name. Also settles the table's width and where its indices are."""
        names: list[str] | None = None
        found: list[str] | None
        nearest = max((number for number, line in above if not _is_comment(line)), default=0)
        for number, line in above:
            if declared := DECLARATION.match(line):
                found = self.declared_names(number, declared[1])
            else:
                found = self.header_names(number, line, below_header=names is not None, last=number == nearest)
            if found is None:
                continue
            if names is not None and found[2:] != names[2:]:
                raise self.error(number, f"these columns differ from those named on line {self.width_line}")
            if "" in found or len(set(found)) < len(found):
                raise self.error(number, "each column needs a name of its own")
            names, self.width_line, self.indices = found, number, _index_columns(found) or [0, 1]
        if names is not None:
            self.width = len(names)
        return names

    def declared_names(self, number: int, text: str) -> list[str]:
        # A spreadsheet quotes the line, doubles the quotes inside it and pads it with separators.
        text = text.strip(' \t,;"').replace('""', '"')
        names = None
        with suppress(*NOT_A_LITERAL), warnings.catch_warnings(action="ignore"):
            names = ast.literal_eval(text)
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            raise self.error(number, f"the columns must be a list of names, as in: {EXAMPLE}")
        names = list(names) if _index_columns(list(names)) else ["i", "j", *names]
        # Projection.save("weight", ...) spells the name out letter by letter.
        if (word := "".join(names[2:])) in PARAMETERS.values() and len(word) == len(names) - 2:
            return [*names[:2], word]
        return names

    def header_names(self, number: int, line: str, below_header: bool, last: bool) -> list[str] | None:
        """The names in a header row, or None for a title or comment."""
        cells = _header_cells(line.lstrip("#").strip())
        names = [PARAMETERS.get(cell.lower(), cell) for cell in cells]
        indices = _index_columns(cells)
        fits = len(cells) == self.width
        if _is_comment(line):
            return names if indices and max(indices) == 1 and fits and not below_header else None
        if indices and (max(indices) == 1 or (fits and last)):
            return names
        if below_header or (fits and last) or (last and any(name in ("weight", "delay") for name in names[2:4])):
            raise self.error(
                number,
                f"{reprlib.repr(line)} is neither a row of numbers nor a header that names the source and target "
                "(i, j). If it is a title, start it with #",
            )
        return None

    def blocks(self, number: int, start: str) -> Iterator[tuple[int, str]]:
        """Whole lines, a block at a time, with the number of the first."""
        while block := start + self.file.read(BLOCK_CHARACTERS):
            rest = self.file.readline(MAX_LINE)
            block += rest
            following = number + block.count("\n")
            self.check_is_text(following - rest.count("\n"), rest)
            yield number, block
            number, start = following, ""

    def parse(self, number: int, block: str) -> np.ndarray:
        self.check_no_failed_cells(number, block)
        lines = block.split("\n")
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            table = np.loadtxt(lines, delimiter=self.separator, ndmin=2)
            if table.shape[1] == self.width and np.isfinite(table).all():
                indices = table[:, self.indices]
                if ((indices >= 0) & (indices < INDEX_LIMIT) & (indices == np.floor(indices))).all():
                    return table
        # Only a block that is untidy or wrong is read cell by cell.
        rows = [row for place, line in enumerate(lines, number) if (row := self.parse_row(place, line))]
        return np.array(rows, np.float64).reshape(-1, self.width)

    def parse_row(self, number: int, line: str) -> list[float]:
        self.check_is_text(number, line)
        cells = _cells(line, self.separator)
        if cells and len(cells) != self.width:
            advice = ". Decimal commas must become points" if self.separator == "," and len(cells) > self.width else ""
            cause = f"expected {self.width} columns, as on line {self.width_line}, but found {len(cells)}"
            raise self.error(number, cause + advice)
        return [self.parse_cell(number, line, place, cell) for place, cell in enumerate(cells)]

    def parse_cell(self, number: int, line: str, place: int, cell: str) -> float:
        def fault(cause: str) -> FileError:
            return self.error(number, f"{reprlib.repr(cell)} in column {place + 1} {cause}")

        if not cell:
            raise self.error(number, f"column {place + 1} is empty")
        if not _is_number(cell) or not math.isfinite(value := float(cell.replace(",", "."))):
            raise fault("is not a finite number")
        if "," in cell:
            if "." in line.partition("#")[0] or (self.separator is None and "\t" not in line):
                raise fault("has a comma that could be a separator or a decimal comma. Use decimal points")
            if MAYBE_THOUSANDS.fullmatch(cell):
                doubt = fault("could have a thousands separator or a decimal comma. Use a decimal point or neither")
                if place in self.indices:
                    raise doubt
                self.doubt = self.doubt or doubt
            else:
                self.has_decimal_comma = True
        if place in self.indices and not (0 <= value < INDEX_LIMIT and value.is_integer()):
            raise fault("is not a cell index: a whole number, counted from 0")
        return value
