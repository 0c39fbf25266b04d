"""Numbers and times as people and spreadsheets spell them. Each reader raises ValueError for what is not its kind."""

import functools
import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

MISSING = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "?", "na", "n/a", "nan", "nat", "null", "none", "#n/a", "\\n"}
SPREADSHEET_ERROR = re.compile(r"#(N/A|(DIV/0|NULL|NUM|REF|VALUE)!|NAME\?)")
MONTHS = "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"
SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
AROUND_NUMBER = re.compile(rf"[$€£¥%]|^'|^[{SPACES}]+|[{SPACES}]+$")
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. ]|\. )"
    r"(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. ]|[.,] )(\d{1,4})(?:(?:,? +|t| at |_)(.+))?",
    re.ASCII,
)
CLOCK = re.compile(
    r"(\d{1,2})[:.](\d\d)(?:[:.](\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|[a-z]{1,3}t)? ?(?:[+-]\d\d(?::?\d\d)?)?",
    re.ASCII,
)
PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# Years of two digits run from 1969, as in POSIX.
FIRST_SHORT_YEAR = 69


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def folded(cell: str) -> str:
    return " ".join(cell.casefold().split())


@functools.cache
def _grouped(separator: str) -> re.Pattern:
    mark = f"[{re.escape(separator)}{SPACES}'\N{RIGHT SINGLE QUOTATION MARK}]"
    return re.compile(rf"[+-]?[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}}(?!\d)", re.ASCII)


def read_number(cell: str, decimal: str) -> float:
    """`decimal` is "." or ",". The other may group thousands."""
    other = "," if decimal == "." else "."
    if decimal != "." or not PLAIN_NUMBER.fullmatch(cell):
        text = AROUND_NUMBER.sub("", AROUND_NUMBER.sub("", cell)).replace("\N{MINUS SIGN}", "-")
        text = f"-{text[1:-1]}" if text[:1] + text[-1:] == "()" else text
        if whole := _grouped(other).match(text):
            text = re.sub(r"[^\d+-]", "", whole[0]) + text[whole.end() :]
        if other in text or not PLAIN_NUMBER.fullmatch(cell := text.replace(",", ".")):
            raise ValueError(text)
    if not math.isfinite(value := float(cell)):
        raise ValueError(cell)
    return value


def read_clock(cell: str) -> timedelta:
    """A time of day. Any zone is dropped, which leaves the time that a local clock showed."""
    if not (found := CLOCK.fullmatch(folded(cell))):
        raise ValueError(cell)
    (hour, minute, second), half = (int(part or 0) for part in found.groups()[:3]), found[5]
    if hour > (12 if half else 24) or minute > 59 or second > 60:
        raise ValueError(cell)
    hour = hour % 12 + 12 * (half == "p") if half else hour
    return timedelta(hours=hour, minutes=minute, seconds=second + float(f"0.{found[4] or 0}"))


def read_time(cell: str, day_first: bool) -> datetime:
    """A date with an optional time of day. `day_first` decides 01/02/2024, but 01.02.2024 is always so."""
    if cell[4:5] == "-" or cell[8:9] == "T":
        try:
            return datetime.fromisoformat(f"{cell}-01" if len(cell) == len("2024-01") else cell).replace(tzinfo=None)
        except ValueError:
            pass
    if not (found := DATE.fullmatch(folded(cell))):
        raise ValueError(cell)
    first, second, third, clock = found.groups()
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif second.isalpha() or (first.isdigit() and (day_first or f"{first}." in cell[:3])):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    if len(year) not in (2, 4):
        raise ValueError(cell)
    century = 0 if len(year) == 4 else 1900 if int(year) >= FIRST_SHORT_YEAR else 2000
    try:
        date = datetime(century + int(year), MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month), int(day))
        return date + read_clock(clock) if clock else date
    except OverflowError as error:
        raise ValueError(cell) from error


# For each kind of cell, a reader for each way of writing it.
READERS: dict[str, dict[str, Callable[[str], Any]]] = {
    "number": {"point": lambda cell: read_number(cell, "."), "comma": lambda cell: read_number(cell, ",")},
    "time": {"day-first": lambda cell: read_time(cell, True), "month-first": lambda cell: read_time(cell, False)},
    "clock": {"clock": read_clock},
}


def kind_of(cell: str) -> str:
    """ "number", "time", "clock", "missing" or "text"."""
    if is_missing(cell):
        return "missing"
    for kind, readers in READERS.items():
        for reader in readers.values():
            try:
                reader(cell)
            except ValueError:
                continue
            return kind
    return "text"


def as_text(cell: str) -> str:
    """So that a spreadsheet does not run it as a formula."""
    return f"'{cell}" if cell.lstrip(" ")[:1] in tuple("=+-@\t\r") and kind_of(cell) == "text" else cell
