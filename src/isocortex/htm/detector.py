"""An anomaly detector for a stream of numbers, with nothing to tune."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from isocortex.errors import OptionError
from isocortex.htm.encoders import DAY, numbers_of, times_of
from isocortex.htm.likelihood import AnomalyLikelihood
from isocortex.htm.saving import Model
from isocortex.htm.timescale import HISTORY, Timescale


class View(NamedTuple):
    """A statistic of the last `window` values, which a memory is shown every `stride` of them."""

    statistic: str
    window: int
    stride: int
    weight: float


VIEWS = (
    *(View("mean", 1, 1, 0.04), View("mean", 4, 1, 0.08), View("mean", 16, 4, 0.31), View("mean", 32, 4, 0.15)),
    *(View("mean", 96, 12, 0.04), View("median", 48, 8, 0.08), View("change", 32, 4, 0.08), View("daily", 8, 4, 0.08)),
)
# A value this share of the range outside it counts in full, with this weight.
FAR_OUTSIDE, OUTSIDE_WEIGHT = 0.2, 0.15
# A memory that is seldom wrong is believed: its surprise counts in full from the first of these deviations to the next.
UNLIKELY, IMPOSSIBLE, UNLIKELY_WEIGHT = 14.0, 24.0, 0.12
# Memories are surprised less as they learn, so evidence is scaled by a power of the age, up to some age.
USUAL_AGE, OLDEST, AGEING = 2000, 12_000, 0.3
WARMUP, ALARMING = 150, 0.12
# After an alarm there is none for this many records plus this share of the age, and scores stay below the next.
QUIET, QUIET_SHARE, LONGEST_QUIET, HUSHED = 25, 0.02, 250, 0.49
# A step in time this many times the usual one is a gap. The time of day counts after this many days.
GAP, USUAL_STEPS, FIRST_DAYS = 20.5, 15, 2
LARGEST, CHUNK = 1e150, 1 << 15


class Detection(NamedTuple):
    """Scores run from 0 to 1, and an alarm is a score of 0.5 or more."""

    scores: np.ndarray
    alarms: np.ndarray


@dataclass(eq=False)
class Detector(Model):
    """Each record's result depends only on it and those before it, however they are divided among calls.

    With `memories` false only the out-of-range rule is left, to measure what they add.
    """

    memories: bool = True

    def __post_init__(self) -> None:
        views = VIEWS if self.memories else ()
        self._scales = [Timescale(view.statistic == "daily") for view in views]
        self._likelihoods = [AnomalyLikelihood(500, 1, 200) for _ in views]
        # Each view's latest evidence, and the recent values, as differences from the first, with their times in days.
        self._held, self._past = np.zeros(len(views)), np.zeros((2, 0))
        self._facts: dict[str, Any] = {"age": 0, "rows": 0, "alarm": 0, "gap": -HISTORY, "origin": None, "start": None}

    def step(self, value: float | None, time: Any = None) -> tuple[float, bool]:
        scores, alarms = self.run([value], None if time is None else [time])
        return float(scores[0]), bool(alarms[0])

    def run(self, values: Any, times: Any = None) -> Detection:
        """A missing value, as NaN or None, scores 0. Give `times` in every call or in none."""
        values = numbers_of(values)
        if (np.abs(values) > LARGEST).any():
            raise OptionError(f"Values must be within ±{LARGEST:g}.")
        present, scores = np.flatnonzero(~np.isnan(values)), np.zeros(len(values))
        days = self._days(times, present, len(values))
        if len(present) and self._facts["origin"] is None:
            self._facts["origin"] = float(values[present[0]])
        for first in range(0, len(present), CHUNK):
            chunk = present[first : first + CHUNK]
            scores[chunk] = self._scored(
                self._evidence(values[chunk] - self._facts["origin"], days[first : first + CHUNK])
            )
        self._facts["rows"] += len(values)
        return Detection(scores, scores >= 0.5)

    def get_state(self) -> dict[str, Any]:
        parts = {"scales": self._scales, "likelihoods": self._likelihoods}
        return {**parts, "held": self._held.copy(), "past": self._past, "facts": dict(self._facts)}

    def set_state(self, state: dict[str, Any]) -> None:
        self._scales, self._likelihoods, self._facts = state["scales"], state["likelihoods"], state["facts"]
        self._held, self._past = state["held"].copy(), state["past"]

    def _days(self, times: Any, present: np.ndarray, count: int) -> np.ndarray:
        """Of each value. Without times, rows stand in for days, so that a run of empty ones is still a gap."""
        if len(present) and self._facts["age"] and (times is None) != (self._facts["start"] is None):
            raise OptionError("This detector has had values with times, or without. It must go on the same way.")
        if times is None:
            return self._facts["rows"] + present.astype(float)
        stamps = times_of(times)
        if stamps.shape != (count,) or np.isnat(stamps[present]).any():
            raise OptionError("Each value needs a time.")
        days = (stamps[present] - np.datetime64("2000-01-01")) / DAY
        if len(days) and self._facts["start"] is None:
            self._facts["start"] = float(days[0])
        return days

    def _evidence(self, new: np.ndarray, new_days: np.ndarray) -> np.ndarray:
        ages, before = self._facts["age"] + np.arange(len(new)), self._past.shape[1]
        self._past = np.hstack([self._past, [new, new_days]])
        (values, days), self._past = self._past, self._past[:, -HISTORY:]
        lows, highs = (
            running(values, HISTORY, mode="nearest", origin=HISTORY // 2 - 1)
            for running in (ndimage.minimum_filter1d, ndimage.maximum_filter1d)
        )
        low, high = (bound[np.maximum(before + np.arange(len(new)) - 1, 0)] for bound in (lows, highs))
        beyond = np.maximum(np.maximum(new - high, low - new), 0)
        evidence = OUTSIDE_WEIGHT * beyond / np.maximum(np.maximum(beyond, FAR_OUTSIDE * (high - low)), 1e-300)

        since_gap, changes = self._since_gap(days, ages), np.abs(np.diff(values, prepend=values[0]))
        for index, (view, scale, likelihood) in enumerate(zip(VIEWS, self._scales, self._likelihoods, strict=False)):
            if view.statistic == "daily" and self._facts["start"] is None:
                continue
            is_due = ages % view.stride == 0
            places = before + np.flatnonzero(is_due)
            windows = _windows(changes if view.statistic == "change" else values, view.window, len(new))[is_due]
            samples = np.median(windows, axis=1) if view.statistic == "median" else windows.mean(axis=1)
            surprises = scale.run(samples, days[places] % 1, (highs - lows)[places])
            # A window that spans a gap, or follows one that does, is bound to surprise.
            surprises *= since_gap[is_due] >= view.window + view.stride - 1
            if view.statistic == "daily":
                surprises *= days[places] - self._facts["start"] > FIRST_DAYS
            unlikely = np.interp(likelihood.deviations(surprises), (UNLIKELY, IMPOSSIBLE), (0, UNLIKELY_WEIGHT))
            held = np.append(self._held[index], (view.weight + unlikely) * surprises)
            evidence += held[np.cumsum(is_due)]
            self._held[index] = held[-1]
        return evidence

    def _since_gap(self, days: np.ndarray, ages: np.ndarray) -> np.ndarray:
        steps = np.abs(np.diff(days, prepend=days[0]))
        usual = np.median(_windows(steps, USUAL_STEPS, len(ages)), axis=1)
        is_gap = (steps[-len(ages) :] > GAP * usual) & (usual > 0)
        gaps = np.maximum.accumulate(np.where(is_gap, ages, self._facts["gap"]))
        self._facts["gap"] = int(gaps[-1])
        return ages - gaps

    def _scored(self, evidence: np.ndarray) -> np.ndarray:
        ages = self._facts["age"] + np.arange(len(evidence))
        evidence = evidence * (ages >= WARMUP) * (np.minimum(ages, OLDEST) / USUAL_AGE) ** AGEING
        # Rounding hides the last bits, which depend on the unit.
        scores = (evidence / (evidence + ALARMING)).round(6)
        for index in np.flatnonzero(scores >= 0.5):
            if ages[index] - self._facts["alarm"] > min(QUIET + QUIET_SHARE * ages[index], LONGEST_QUIET):
                self._facts["alarm"] = int(ages[index])
            else:
                scores[index] = HUSHED
        self._facts["age"] += len(evidence)
        return scores


def _windows(values: np.ndarray, width: int, count: int) -> np.ndarray:
    """Those that end at each of the last `count` values. The first value stands in for any before it."""
    padded = np.append(np.full(width - 1, values[0]), values[-(count + width) :])
    return sliding_window_view(padded, width)[-count:]
