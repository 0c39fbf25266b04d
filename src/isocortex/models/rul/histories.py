"""The sensor histories of a fleet, and reading them from a table."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from isocortex.errors import FileError
from isocortex.files.cells import is_missing
from isocortex.files.frames import Frame

# Names are matched as lower-case words. The earlier patterns win.
UNIT_NAMES = (
    r"(unit|engine|machine|asset|device|equipment|serial|motor|pump|bearing|battery|turbine)"
    r" ?(id|no|nr|num|number|name)?",
    r"(\w+ )?id",
)
TIME_NAMES = (
    r"(time )?(in )?cycles?( (no|nr|num|number|count))?",
    r"(\w+ )?(time|timestamp|datetime|date|age|hours?|days?|weeks?|months?|steps?|t)( \w+)?",
)
LIFE_NAME = r"rul|remaining( useful)? life|(time|cycles) to failure|ttf"
SUMMARY = r"(grand |sub)?totals?:?|sum|mean|average"
MOST_SENSORS, MOST_CATEGORIES, LARGEST = 1000, 100, 1e40


@dataclass(frozen=True)
class Columns:
    """What each column of the training table is for. With no time, rows are counted. Dates count in days."""

    unit: str
    time: str | None
    has_dates: bool
    sensors: list[str]
    # Numbers that are fixed for each unit, and the values of each column of text.
    fixed: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    # The number of columns, if there is no header.
    width: int | None = None


@dataclass(frozen=True)
class Histories:
    """Rows are in order of unit and then time. `owners` gives each row's place in `units`.

    `values` are by row and sensor, with NaN for none. `traits` are the fixed numbers, then a 0 or 1 for each category.
    `lives` is the life left at each row, for training.
    """

    name: str
    columns: Columns
    units: list[str]
    owners: np.ndarray
    times: np.ndarray
    values: np.ndarray
    traits: np.ndarray
    lives: np.ndarray

    @property
    def firsts(self) -> np.ndarray:
        return np.searchsorted(self.owners, np.arange(len(self.units)))

    @property
    def lasts(self) -> np.ndarray:
        return np.searchsorted(self.owners, np.arange(len(self.units)), "right") - 1

    def rows(self, kept: np.ndarray) -> Self:
        """Those for which `kept` is true, such as one fold's units."""
        units, owners = np.unique(self.owners[kept], return_inverse=True)
        arrays = {name: getattr(self, name)[kept] for name in ("times", "values", "traits", "lives")}
        return replace(self, units=[self.units[unit] for unit in units], owners=owners, **arrays)


def training_histories(
    frame: Frame, unit: str | None = None, time: str | None = None, ignore: Sequence[str] = ()
) -> Histories:
    """Each unit fails at its last row, unless a column named RUL gives the life left.

    Columns that are constant, or that only count time, are left out: some of those give the answer away.
    """
    ignored = {frame.column(name) for name in ignore}
    chosen = {role: frame.column(name) for role, name in (("unit", unit), ("time", time)) if name is not None}
    free = [place for place in range(len(frame.names)) if place not in ignored | set(chosen.values())]
    kinds = {place: frame.kind(place) for place in (*free, *chosen.values())}
    label = _named(frame, [LIFE_NAME], free, "the life left", "Leave one out with --ignore")
    free = [place for place in free if place != label]
    unit_at = chosen["unit"] if "unit" in chosen else _unit_column(frame, free)
    free = [place for place in free if place != unit_at]
    time_at = chosen["time"] if "time" in chosen else _time_column(frame, free, kinds, unit_at)
    has_dates = time_at is not None and kinds[time_at] == "time"
    units, owners, times, order = _arranged(frame, unit_at, time_at, has_dates)
    if len(units) < 2 or len(owners) < 3 * len(units):
        raise FileError(
            f"{frame.name} has {len(owners):,} rows of {len(units):,} units in column {frame.names[unit_at]!r}. "
            "Training needs two units or more, with several rows each. Give the right column with --unit."
        )
    ends = times[np.searchsorted(owners, owners, "right") - 1]
    lives = ends - times if label is None else _complete(frame, label, _numbers(frame, label))[order]
    numbers = {place: _numbers(frame, place)[order] for place in free if place != time_at and kinds[place] == "number"}
    roles = {place: _role(values, owners, times, ends) for place, values in numbers.items()}
    sensors, fixed = ([frame.names[place] for place in roles if roles[place] == role] for role in ("sensor", "fixed"))
    if not 0 < len(sensors) <= MOST_SENSORS:
        raise FileError(f"{frame.name} has {len(sensors):,} sensors that vary. It needs from 1 to {MOST_SENSORS:,}.")
    texts = {frame.names[place]: _categories(frame, place) for place in free if kinds[place] == "text"}
    categories = {name: found for name, found in texts.items() if len(found) > 1}
    time_name, width = None if time_at is None else frame.names[time_at], None if frame.has_header else len(frame.names)
    columns = Columns(frame.names[unit_at], time_name, has_dates, sensors, fixed, categories, width)
    places = frame.matching([*sensors, *fixed, *categories], frame.name)
    values, traits = _readings(frame, columns, places, order, numbers)
    return Histories(frame.name, columns, units, owners, times, values, traits, lives)


def matching_histories(frame: Frame, columns: Columns, origin: str = "the training table") -> Histories:
    """Units in service, with the columns of a training table."""
    if columns.width and not frame.has_header and columns.width != len(frame.names):
        raise FileError(f"{frame.name} has {len(frame.names)} columns and no header, but {origin} has {columns.width}.")
    unit_at, *time_at = frame.matching([columns.unit, *filter(None, [columns.time])], origin)
    places = frame.matching([*columns.sensors, *columns.fixed, *columns.categories], origin)
    units, owners, times, order = _arranged(frame, unit_at, time_at[0] if time_at else None, columns.has_dates)
    values, traits = _readings(frame, columns, places, order, {})
    return Histories(frame.name, columns, units, owners, times, values, traits, np.full(len(times), np.nan))


def true_lives(frame: Frame, units: Sequence[str]) -> np.ndarray:
    """From one column, in the order of `units`, or from two: the unit and its life."""
    lives = _complete(frame, len(frame.names) - 1, frame.numbers(len(frame.names) - 1))
    found = dict(zip(frame.cells(0) if len(frame.names) == 2 else units, lives, strict=False))
    if len(frame.names) > 2 or len(lives) != len(units) or found.keys() != set(units):
        raise FileError(f"{frame.name} must have a row for each of the {len(units):,} units: its life, or unit,life.")
    return np.array([found[unit] for unit in units])


def _named(frame: Frame, patterns: Sequence[str], places: list[int], role: str, advice: str) -> int | None:
    words = {place: " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", frame.names[place])) for place in places}
    for pattern in patterns:
        found = [place for place in places if re.fullmatch(pattern, words[place].lower())]
        if len(found) > 1:
            raise FileError(f"In {frame.name}, {role} may be in any of {frame.table.listed(found)}. {advice}.")
        if found:
            return found[0]
    return None


def _unit_column(frame: Frame, free: list[int]) -> int:
    if (found := _named(frame, UNIT_NAMES, free, "the unit", "Choose with --unit")) is not None:
        return found
    if not free:
        raise FileError(f"{frame.name} has no column for the unit.")
    return free[0]


def _time_column(frame: Frame, free: list[int], kinds: dict[int, str], unit_at: int) -> int | None:
    """By its name or its dates. Failing those, the column after the unit's, if it only ever rises within a unit."""
    dates = [place for place in free if kinds[place] == "time"]
    free = [place for place in free if kinds[place] == "number"]
    if (found := _named(frame, TIME_NAMES[:1], free, "the time", "Choose with --time")) is not None:
        return found
    if dates:
        return _named(frame, [".*"], dates, "the time", "Choose with --time")
    if (found := _named(frame, TIME_NAMES[1:], free, "the time", "Choose with --time")) is not None:
        return found
    if unit_at + 1 not in free:
        return None
    if not frame.has_header:
        return unit_at + 1
    owners = _owners(frame, unit_at)[1]
    order = np.argsort(owners, kind="stable")
    rises = np.diff(frame.numbers(unit_at + 1)[order]) > 0
    return unit_at + 1 if (rises | (np.diff(owners[order]) > 0)).all() else None


def _natural(label: str) -> tuple:
    return [(len(part), part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", label))], label


def _owners(frame: Frame, column: int) -> tuple[list[str], np.ndarray]:
    cells = frame.cells(column)
    places = {unit: place for place, unit in enumerate(sorted(set(cells), key=_natural))}
    if absent := [cells.index(unit) for unit in places if is_missing(unit)]:
        raise frame.table.error(frame.lines[min(absent)], f"column {frame.names[column]!r} names no unit")
    if sums := [unit for unit in places if re.fullmatch(SUMMARY, unit.lower()) and cells.count(unit) == 1]:
        raise frame.table.error(frame.lines[cells.index(sums[0])], f"{sums[0]!r} is no unit. Remove this row")
    return list(places), np.array([places[cell] for cell in cells])


def _arranged(frame: Frame, unit_at: int, time_at: int | None, has_dates: bool) -> tuple:
    """The units; each row's unit and time; and the row of the table that it came from."""
    units, owners = _owners(frame, unit_at)
    if time_at is None:
        order = np.argsort(owners, kind="stable")
        return units, owners[order], 1.0 + np.arange(len(order)) - np.searchsorted(owners[order], owners[order]), order
    days = has_dates and (frame.times(time_at) - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    times = _complete(frame, time_at, _numbers(frame, time_at) if days is False else days)
    order = np.lexsort((times, owners))
    if len(again := np.flatnonzero((np.diff(owners[order]) == 0) & (np.diff(times[order]) == 0))):
        first, second = order[again[0] : again[0] + 2]
        raise frame.table.error(
            frame.lines[second],
            f"unit {units[owners[first]]!r} has the same time in column {frame.names[time_at]!r} as on line "
            f"{frame.lines[first]}. Remove one row, or name other columns with --unit and --time",
        )
    return units, owners[order], times[order], order


def _numbers(frame: Frame, column: int) -> np.ndarray:
    """Within limits that keep their squares and ratios finite."""
    sizes = np.abs(values := frame.numbers(column))
    if len(wrong := np.flatnonzero(sizes > LARGEST)):
        problem = f"{values[wrong[0]]:g} in column {frame.names[column]!r} is beyond the limit of {LARGEST:g}"
        raise frame.table.error(frame.lines[wrong[0]], problem)
    return np.where(sizes < 1 / LARGEST, 0.0, values)


def _complete(frame: Frame, column: int, values: np.ndarray) -> np.ndarray:
    if len(gaps := np.flatnonzero(np.isnan(values))):
        raise frame.table.error(frame.lines[gaps[0]], f"column {frame.names[column]!r} has no value")
    return values


def _role(values: np.ndarray, owners: np.ndarray, times: np.ndarray, ends: np.ndarray) -> str | None:
    values, owners, times, ends = (each[~np.isnan(values)] for each in (values, owners, times, ends))
    if values.min() == values.max() or np.array_equal(values, ends):
        return None
    is_within = np.diff(owners) == 0
    steps, waits = np.diff(values)[is_within], np.diff(times)[is_within]
    if not steps.any():
        return "fixed"
    return None if any(np.allclose(pace, pace[0], 1e-6, 0) for pace in (steps, steps / waits)) else "sensor"


def _category(cell: str) -> str:
    return "" if is_missing(cell) else " ".join(unicodedata.normalize("NFKC", cell).casefold().split())


def _categories(frame: Frame, column: int) -> list[str]:
    found = sorted(set(map(_category, set(frame.cells(column)))) - {""})
    if len(found) > MOST_CATEGORIES:
        raise FileError(
            f"Column {frame.names[column]!r} of {frame.name} has {len(found):,} different texts, and the limit is "
            f"{MOST_CATEGORIES}. Correct any that should be numbers, or leave it out with --ignore."
        )
    return found


def _readings(frame: Frame, columns: Columns, places: list[int], order: np.ndarray, known: dict) -> tuple:
    """Values and traits. `places` are those of the sensors, the fixed numbers and the categories."""
    count = len(columns.sensors) + len(columns.fixed)
    parts = [known[place] if place in known else _numbers(frame, place)[order] for place in places[:count]]
    for part, place in zip(parts, places, strict=False):
        if np.isnan(part).all():
            raise FileError(f"Column {frame.names[place]!r} of {frame.name} is empty. Leave it out with --ignore.")
    for place, categories in zip(places[count:], columns.categories.values(), strict=True):
        cells, codes = frame.cells(place), {category: code for code, category in enumerate(["", *categories])}
        spelled = {cell: codes.get(_category(cell), -1) for cell in set(cells)}
        found = np.array([spelled[cell] for cell in cells])
        if found[row := found.argmin()] < 0:
            problem = f"{cells[row][:40]!r} in column {frame.names[place]!r} was never seen in training"
            raise frame.table.error(frame.lines[row], f"{problem}. Train on it too, or use --ignore")
        parts += [np.where(found[order], found[order] == code + 1, np.nan) for code in range(len(categories))]
    table = np.column_stack(parts)
    return table[:, : len(columns.sensors)], table[:, len(columns.sensors) :]
