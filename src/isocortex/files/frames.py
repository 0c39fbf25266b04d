"""A whole table in memory, as named columns of numbers or text."""

import os
from collections import Counter
from collections.abc import Sequence

import numpy as np

from isocortex.errors import FileError
from isocortex.files.cells import is_missing, kind_of
from isocortex.files.tables import Table, places_named
from isocortex.memory import require_memory

# No line holds this character, so a column can be kept as one string, in a tenth of the memory of a list.
BETWEEN_CELLS = "\0"
# With this share of numbers or times among a column's cells, any other cell is a mistake and not a category.
NEARLY_ALL = 0.9
SAMPLED_CELLS = 500


class Frame:
    """Columns are given by their place from 0. Without a header they are named "column 1" and so on.

    The options are those of `Table`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None,
        decimal: str | None = None,
        dates: str | None = None,
        expected: Sequence[str] | None = None,
    ) -> None:
        with Table(path, decimal, dates, expected) as table:
            self.lines: list[int] = []
            self._parts: list[list[str]] = [[] for _ in table.names]
            size = 0
            for batch in table.batches():
                self.lines += batch.lines
                for parts, cells in zip(self._parts, zip(*batch.rows, strict=True), strict=True):
                    parts.append(BETWEEN_CELLS.join(cells))
                    size += 8 * len(cells)
                require_memory(size, f"Reading {table.name}")
        self.table, self.name, self.names, self.has_header = table, table.name, table.names, table.has_header
        if not self.lines:
            raise FileError(f"{self.name} has no rows.")

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, name: str) -> int:
        """By its name in any letter case, or else by its number from 1."""
        return self.table.column(name)

    def cells(self, column: int) -> list[str]:
        """As they are spelled, less any spaces around them."""
        return list(map(str.strip, BETWEEN_CELLS.join(self._parts[column]).split(BETWEEN_CELLS)))

    def kind(self, column: int) -> str:
        """ "number", "time", "clock", "text", or "missing" if every cell is."""
        filled = Counter(self.cells(column))
        cells = [cell for cell in filled if not is_missing(cell)]
        tally: Counter[str] = Counter()
        for cell in cells[:: 1 + len(cells) // SAMPLED_CELLS]:
            tally[kind_of(cell)] += filled[cell]
        kind, count = tally.most_common(1)[0] if tally else ("missing", 0)
        return kind if count >= NEARLY_ALL * tally.total() else "text"

    def numbers(self, column: int) -> np.ndarray:
        """NaN where a cell is missing. Any other cell that is no number raises an error with its line and column."""
        return self.table.column_of_numbers(self.cells(column), self.lines, column)

    def times(self, column: int, kind: str = "time") -> np.ndarray:
        return self.table.column_of_times(self.cells(column), self.lines, column, kind)

    def matching(self, names: Sequence[str], origin: str) -> list[int]:
        """Where the columns are that have these names in `origin`, which is another table or a saved model."""
        found = [places_named(name, self.names) for name in names]
        if absent := [name for name, places in zip(names, found, strict=True) if not places]:
            wanted = ", ".join(map(repr, absent[:10])) + (f" and {len(absent) - 10:,} more" if absent[10:] else "")
            own = f"Its columns are {self.table.listed(range(len(self.names)))}"
            raise FileError(
                f"{self.name} lacks the column{'s' * (len(absent) > 1)} {wanted} of {origin}. "
                f"{own if self.has_header else 'It has no header'}."
            )
        for name, places in zip(names, found, strict=True):
            if len(places) > 1:
                raise FileError(f"{self.name} has {len(places)} columns named {name!r}. Rename all but one.")
        return [places[0] for places in found]
