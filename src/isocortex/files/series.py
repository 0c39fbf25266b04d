"""A table as a time series: which columns hold the time and the values."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from isocortex.errors import FileError
from isocortex.files.layout import TIME_NAME
from isocortex.files.tables import Batch, Table

NOT_A_VALUE = re.compile(
    r"|#|unnamed.*|(.*[\W_])?(id|idx|index|label)|row|no\.?|step|(is_?)?anomaly|year|month|day|hour|minute", re.I
)
# Numbers that stand for times: their range, the microseconds in their unit, and their zero.
NUMBERED_TIMES = (
    (2e4, 8e4, 86400e6, "1899-12-30"),
    *((1e8 * scale, 5e9 * scale, 1e6 / scale, "1970-01-01") for scale in (1, 1e3, 1e6, 1e9)),
)
CLOCK_NAME = re.compile(
    r"(local[ _])?(time|hour|clock|uhrzeit|zeit|heure|hora)\W*(of\W*day|utc|local)?\W*|column \d+", re.I
)
COMPACT_TIME = re.compile(r"(19|20)\d{6}(\d\d){0,3}")
FEWEST_TO_SHOW_ORDER = 5


class Rows(NamedTuple):
    """`values` has a row for each value column. `times` is None if the table has none."""

    batch: Batch
    times: np.ndarray | None
    values: np.ndarray


class Series:
    """Without names, the values are all columns of numbers but those named like an index or a label."""

    def __init__(self, table: Table, time: str | None = None, values: Sequence[str] = ()) -> None:
        self.table, named = table, list(dict.fromkeys(map(table.column, values)))
        self.time = self._time_column(named) if time is None else table.column(time)
        clocks = [place for place, kind in enumerate(table.kinds) if kind == "clock"]
        clocks = [place for place in clocks if CLOCK_NAME.fullmatch(table.names[place])]
        self._clock = (
            clocks[0] if len(clocks) == 1 and self.time is not None and table.kinds[self.time] == "time" else None
        )
        numeric = [
            place for place, kind in enumerate(table.kinds) if kind in ("number", "missing") and place != self.time
        ]
        self.columns = named or [place for place in numeric if not NOT_A_VALUE.fullmatch(table.names[place])]
        if not self.columns:
            choices = table.listed(range(len(table.names)))
            raise FileError(f"{table.name} has no column of values. Choose with --value from {choices}.")
        self._unit: tuple | None = None
        self._last, self._backwards, self._forwards = np.zeros(0, "datetime64[us]"), 0, 0

    def __iter__(self) -> Iterator[Rows]:
        for batch in self.table.batches():
            values = np.array([self.table.numbers(batch, column) for column in self.columns])
            times = None if self.time is None else self._times(batch, self.time)
            if times is not None:
                self._check(batch, times, ~np.isnan(values).all(axis=0))
            yield Rows(batch, times, values)

    def _time_column(self, values: list[int]) -> int | None:
        table = self.table
        named = [place for place, name in enumerate(table.names) if TIME_NAME.search(name) and place not in values]
        dated = [place for place, kind in enumerate(table.kinds) if kind == "time"]
        # "response time" is a value, so a column of numbers counts only by its whole name.
        counted = [
            place
            for place in named
            if TIME_NAME.fullmatch(re.sub(r"(?i)unix|utc|[(\[].*|_m?s$", "", table.names[place]).strip("_ "))
        ]
        choices = dated or [place for place in counted if table.kinds[place] != "clock"]
        if len(choices) > 1:
            raise FileError(
                f"{table.name} has several columns of times. Choose with --time from {table.listed(choices)}."
            )
        return choices[0] if choices else None

    def _times(self, batch: Batch, column: int) -> np.ndarray | None:
        if self.table.kinds[column] != "number":
            times = self.table.times(batch, column)
            if self._clock is None or (times > times.astype("datetime64[D]")).any():
                return times
            return times.astype("datetime64[D]") + self.table.times(batch, self._clock, "clock")
        cells = [row[column].strip() for row in batch.rows]
        if self._unit is None and all(map(COMPACT_TIME.fullmatch, cells)):
            with contextlib.suppress(ValueError):
                return np.array([datetime.fromisoformat(f"{c[:8]}T{c[8:]:0<6}") for c in cells], "datetime64[us]")
        numbers = self.table.numbers(batch, column)
        if self._unit is None:
            first = next(iter(numbers[numbers == numbers]), 0)
            self._unit = next((unit for unit in NUMBERED_TIMES if unit[0] <= first <= unit[1]), ())
        if not self._unit:
            # A count of steps or seconds says nothing of the time of day.
            return None
        least, most, microseconds, zero = self._unit
        numbers[(numbers < least / 2) | (numbers > 2 * most)] = np.nan
        return np.datetime64(zero) + np.rint(numbers * microseconds / 1000).astype("timedelta64[ms]")

    def _check(self, batch: Batch, times: np.ndarray, has_values: np.ndarray) -> None:
        if (untimed := np.isnat(times) & has_values).any():
            raise self.table.error(batch.lines[untimed.argmax()], "it has a value but no time")
        known = np.append(self._last, times[has_values])
        steps, self._last = np.diff(known).astype(np.int64), known[-1:]
        self._backwards += int((steps < 0).sum())
        self._forwards += int((steps > 0).sum())
        if self._backwards > max(self._forwards, FEWEST_TO_SHOW_ORDER):
            raise FileError(f"Time runs backwards in {self.table.name}. Sort it with the oldest row first.")
