"""The standard profile of the Numenta Anomaly Benchmark's score (Lavin and Ahmad 2015)."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

FALSE_ALARM, MISS = 0.11, 1.0
PROBATION_SHARE, LONGEST_PROBATION = 0.15, 750


class Stakes(NamedTuple):
    """For each record past a file's probation: its window, or -1, and what an alarm there is worth."""

    first: int
    windows: np.ndarray
    worths: np.ndarray

    @property
    def window_count(self) -> int:
        return len(set(self.windows[self.windows >= 0].tolist()))


def _curve(place: np.ndarray | float) -> np.ndarray:
    """Of a place measured in window widths from a window's end."""
    return np.where(np.asarray(place) >= 3, -1.0, -np.tanh(2.5 * np.asarray(place)))


def stakes_of(length: int, windows: Iterable[Sequence[int]]) -> Stakes:
    """Each window is its first record and its last."""
    numbers, worths = np.full(length, -1), np.full(length, -FALSE_ALARM)
    for number, (first, last) in enumerate(windows):
        width = last - first + 1
        numbers[first : last + 1], worths[first : last + 1] = (
            number,
            _curve(np.arange(-width, 0) / width) / _curve(-1.0),
        )
        worths[last + 1 :] = FALSE_ALARM * _curve(np.arange(1, length - last) / (width - 1))
    probation = min(int(PROBATION_SHARE * length), LONGEST_PROBATION)
    return Stakes(probation, numbers[probation:], worths[probation:])


def gains(stakes: Stakes, scores: np.ndarray) -> np.ndarray:
    """What each record adds to the raw score as the threshold falls to it. In a window only the first alarm counts."""
    scores, added = scores[stakes.first :], np.where(stakes.windows < 0, stakes.worths, 0.0)
    for number in np.unique(stakes.windows[stakes.windows >= 0]):
        inside = np.flatnonzero(stakes.windows == number)
        leading = inside[np.diff(np.maximum.accumulate(scores[inside]), prepend=-np.inf) > 0]
        added[leading] = -np.diff(stakes.worths[leading], append=-MISS)
    return added


def gain_at(stakes: Stakes, scores: np.ndarray, threshold: float) -> float:
    return float(gains(stakes, scores)[scores[stakes.first :] >= threshold].sum())


def normalised(gain: float, window_count: float) -> float:
    """0 for no alarms at all, and 100 for one at the start of each window."""
    return 100 * gain / ((1 + MISS) * window_count) if window_count else 0.0
