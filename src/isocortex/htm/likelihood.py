"""How unusual an anomaly score is for its own stream (Ahmad et al. 2017)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.htm.encoders import numbers_of
from isocortex.htm.saving import Model

# Scores are summed as whole numbers of this fraction, so that no sum depends on how records are divided among calls.
UNIT = 1 << 16
LEAST_SPREAD = 0.03


@dataclass(eq=False)
class AnomalyLikelihood(Model):
    """Compares the mean of the `recent` scores with a normal distribution fitted to the `history` before them.

    It has no opinion until `warmup` scores have come.
    """

    history: int = 2000
    recent: int = 10
    warmup: int = 300

    def __post_init__(self) -> None:
        self._kept = whole("history", self.history, 1, 10**7) + whole("recent", self.recent, 1, 10**7)
        whole("warmup", self.warmup, self.recent, self._kept - 1)
        self._past = np.zeros(0, np.int64)

    def step(self, score: float) -> float:
        return float(self.run([score])[0])

    def run(self, scores: Any) -> np.ndarray:
        """The chance that a usual score is lower: 0.5 is ordinary, and 0.9999 is rare."""
        from scipy.special import ndtr

        return ndtr(self.deviations(scores))

    def deviations(self, scores: Any) -> np.ndarray:
        """As `run`, but in standard deviations above the mean."""
        new = numbers_of(scores)
        if not ((new >= 0) & (new <= 1)).all():
            raise OptionError("Anomaly scores run from 0 to 1.")
        units = np.append(self._past, np.rint(UNIT * new).astype(np.int64))
        sums, squares = (np.append(0, np.cumsum(values)) for values in (units, units * units))
        ends = np.arange(len(self._past), len(units)) + 1
        middles, firsts = np.maximum(ends - self.recent, 0), np.maximum(ends - self._kept, 0)
        counts = np.maximum(middles - firsts, 1)
        means = (sums[middles] - sums[firsts]) / counts
        variances = np.maximum((squares[middles] - squares[firsts]) / counts - means**2, (LEAST_SPREAD * UNIT) ** 2)
        self._past = units[-self._kept :]
        return (ends > self.warmup) * ((sums[ends] - sums[middles]) / self.recent - means) / np.sqrt(variances)

    def get_state(self) -> dict[str, Any]:
        return {"past": self._past}

    def set_state(self, state: dict[str, Any]) -> None:
        self._past = state["past"]
