"""Find from a table's first lines its separator, its header and the kinds of its columns."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from isocortex.files.cells import READERS, SPREADSHEET_ERROR, folded, is_missing, kind_of

# In order of preference. A comma comes late, because it may be a decimal mark. The last reads each line as one cell.
SEPARATORS = "\t", ";", "|", ",", " ", "\x1f"
SAMPLE_CELLS, MOST_COLUMNS = 100_000, 16_384
# A separator is taken if it explains this share of the rows that the best one does.
GOOD_ENOUGH = 0.7
TIME_NAME = re.compile(r"(^|[\W_])(date|time|datetime|(time_?)?stamp|ts|t|ds|epoch|when|datum|zeit)($|[\W_])", re.I)


class Layout(NamedTuple):
    separator: str
    names: list[str]
    kinds: list[str]
    lines_above: int
    rows_explained: int
    has_header: bool


class _Row(NamedTuple):
    line: int
    cells: list[str]
    kinds: list[str]


def row_reader(lines: Iterable[str], separator: str) -> Any:
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)


def is_comment(cells: list[str]) -> bool:
    if not (cells and cells[0].startswith("#")) or is_missing(cells[0]) or SPREADSHEET_ERROR.match(cells[0]):
        return False
    return not {"number", "time"} & set(map(kind_of, cells[1:]))


def find_layout(lines: list[str], expected: Sequence[str] | None = None) -> Layout | None:
    """With names that are `expected` in the header, even none, the table needs no numbers."""
    present = [each for each in SEPARATORS if each == SEPARATORS[-1] or any(each in line for line in lines)]
    if expected is None:
        return _typed_layout(present, lines)
    for separator in present if expected else ():
        if layout := _named_layout(separator, _sample(separator, lines), expected):
            return layout
    if (typed := _typed_layout(present, lines)) and typed.separator != " ":
        return typed
    texts = (_text_layout(each, _sample(each, lines)) for each in present if not typed or each not in SEPARATORS[-2:])
    return next(filter(None, texts), typed)


def _typed_layout(present: list[str], lines: list[str]) -> Layout | None:
    layouts = [layout for each in present if (layout := _layout_by(each, lines))]
    layouts = [layout for layout in layouts if len(layout.names) > 1 or layout.separator == SEPARATORS[-1]]
    most = max((layout.rows_explained for layout in layouts), default=0)
    return next((layout for layout in layouts if layout.rows_explained >= GOOD_ENOUGH * most), None)


def _width(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def _names_a_time(row: _Row) -> bool:
    return _width(row.cells) > 1 and any(TIME_NAME.search(cell) for cell in row.cells)


def _sample(separator: str, lines: list[str]) -> list[_Row]:
    reader, line, count, rows = row_reader(lines, separator), 0, 0, []
    while line < len(lines) and count < SAMPLE_CELLS:
        try:
            cells = next(reader)
        except csv.Error:
            cells = []
        if _width(cells):
            rows.append(_Row(line, cells, [kind_of(cell) for cell in cells[:MOST_COLUMNS]]))
        line, count = reader.line_num, count + len(cells)
    return rows


def _usual_kinds(rows: list[_Row]) -> list[str]:
    """Those of the later rows, which are past any title. Text wins a tie, and an empty cell has no say."""
    typed = [at for at, row in enumerate(rows) if {"number", "time"} & set(row.kinds) and not is_comment(row.cells)]
    later = [rows[at].kinds for at in typed[len(typed) // 4 :]]
    tallies = [Counter(column) for column in itertools.zip_longest(*later, fillvalue="missing")]
    return [max(tally, key=lambda kind: (kind != "missing", tally[kind], kind == "text")) for tally in tallies]


def _fits(row: _Row, kinds: list[str]) -> list[bool]:
    """For each cell that is filled in a column of numbers or times: whether it is one."""
    return [own == kind for own, kind in zip(row.kinds, kinds, strict=False) if kind in READERS and own != "missing"]


def _is_clean(row: _Row, kinds: list[str]) -> bool:
    return set(_fits(row, kinds)) == {True} and not is_comment(row.cells)


def _is_flawed_data(row: _Row, below: _Row, kinds: list[str], is_topmost: bool) -> bool:
    """Whether a row above the first clean one is data too, whose mistake must be reported and not taken for a name."""
    if _names_a_time(row) or is_comment(row.cells):
        return False
    cells = list(zip(row.cells, below.cells, kinds, strict=False))
    repeats = any(kind == "text" and cell == other != "" for cell, other, kind in cells)
    nearly = any(kind in READERS and cell[:1].isdigit() for cell, _, kind in cells)
    is_under_heading = not is_topmost and len(row.cells) == len(below.cells)
    # With neither a time nor a value, it is a row of units such as "-".
    is_empty = not _fits(row, kinds) and "time" not in kinds
    return any(_fits(row, kinds)) or (is_under_heading and (repeats or nearly or is_empty))


def _header(above: list[_Row], needed: set[int]) -> list[str]:
    """A row that names a time; or else the top of the last block of headings, since units come under names."""
    headings = [row for row in above if needed <= {place for place, cell in enumerate(row.cells) if cell.strip()}]
    if named := [row for row in headings if _names_a_time(row)]:
        return named[-1].cells
    while needed and len(headings) > 1 and headings[-2].line + 1 == headings[-1].line:
        if is_comment(headings[-2].cells) or set(headings[-2].kinds) - {"text", "missing"}:
            break
        headings.pop()
    return headings[-1].cells if headings else []


def _recurs(row: _Row, below: list[_Row]) -> bool:
    """Whether one of its cells comes again in its column, which shows it to be data."""
    pairs = (pair for other in below if other.cells != row.cells for pair in zip(row.cells, other.cells, strict=False))
    return any(cell == other and not is_missing(cell) for cell, other in pairs)


def _layout_under(separator: str, header: list[str], rows: list[_Row]) -> Layout:
    width, kinds = _width(header) or max(_width(row.cells) for row in rows), _usual_kinds(rows)
    names = [cell.strip() for cell in header[:width]] or [f"column {place + 1}" for place in range(width)]
    names[0] = names[0].removeprefix("#").strip() or names[0]
    is_units = header and set(_fits(rows[0], kinds)) == {False} and not _recurs(rows[0], rows[1:])
    return Layout(separator, names, [*kinds, *["text"] * width][:width], rows[bool(is_units)].line, 0, bool(header))


def _named_layout(separator: str, rows: list[_Row], expected: Sequence[str]) -> Layout | None:
    """The header is the first row that is as wide as most, and has most of these names."""
    wanted, widths = {folded(name) for name in expected}, sorted(_width(row.cells) for row in rows)
    # Names that are numbers may turn up among the data.
    numbered = all(kind_of(name) == "number" for name in expected)
    for at, row in enumerate(rows[:-1]):
        found = len(wanted & set(map(folded, [row.cells[0].removeprefix("#"), *row.cells])))
        is_named = at == 0 and found == len(wanted) > 1 if numbered else 2 * found > len(wanted)
        if is_named and _width(row.cells) >= widths[len(widths) // 2]:
            return _layout_under(separator, row.cells, rows[at + 1 :])
    return None


def _text_layout(separator: str, rows: list[_Row]) -> Layout | None:
    """For words alone. The first full row is the header, unless it is like the others."""
    rows = [row for row in rows if not is_comment(row.cells) or len(row.cells) > 1]
    width, count = Counter(len(row.cells) for row in rows).most_common(1)[0] if rows else (0, 0)
    if count < max(GOOD_ENOUGH * len(rows), 2) or (width == 1 and separator != SEPARATORS[-1]):
        return None
    rows = list(itertools.dropwhile(lambda row: len(row.cells) != width or 2 * _width(row.cells) <= width, rows))
    if len(rows) < 2:
        return None
    has_header = not _recurs(rows[0], rows[1:])
    return _layout_under(separator, rows[0].cells * has_header, rows[has_header:])


def _layout_by(separator: str, lines: list[str]) -> Layout | None:
    rows = _sample(separator, lines)
    kinds = _usual_kinds(rows)
    if (first := next((at for at, row in enumerate(rows) if _is_clean(row, kinds)), None)) is None:
        return None
    clean = rows[first]
    while first and _is_flawed_data(rows[first - 1], clean, kinds, first == 1):
        first -= 1
    filled = [place for place, kind in enumerate(kinds[: len(clean.cells)]) if kind != "missing"]
    header = _header(rows[:first], {place for place in filled[1:] if kinds[place] in READERS})
    if first and separator in ", " and _width(header) < _width(clean.cells) and "time" not in kinds:
        # The heading shows that these separators lie inside cells.
        return None
    width = max(_width(header), _width(clean.cells), filled[-1] + 1)
    names = [header[place].strip() if place < len(header) else f"column {place + 1}" for place in range(width)]
    names[0] = names[0].removeprefix("#").strip() or names[0]
    explained = sum(_is_clean(row, kinds) and filled[-1] < len(row.cells) for row in rows[first:])
    return Layout(separator, names, [*kinds, *["missing"] * width][:width], rows[first].line, explained, bool(header))
