"""What an experiment found, with its 95% interval."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import stats

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Estimate(NamedTuple):
    """There is no interval for a single trial."""

    value: float
    interval: tuple[float, float] | None
    trials: int


@dataclass
class Finding:
    """It meets its target if `ours` is at least that, or with `at_most` no more. `published` is None if unknown."""

    measure: str
    published: float | None
    target: float
    ours: Estimate
    draw: Callable[["Figure"], None]
    note: str = ""
    at_most: bool = False

    @property
    def met(self) -> bool:
        return bool(self.ours.value <= self.target if self.at_most else self.ours.value >= self.target)

    def summary(self) -> dict[str, Any]:
        value, interval, trials = self.ours
        figures = {"published": self.published, "target": self.target, "measured": value, "interval": interval}
        return {"measure": self.measure, **figures, "trials": trials, "met": self.met, "note": self.note}


def proportion(outcomes: Iterable[bool]) -> Estimate:
    """With Wilson's interval."""
    outcomes = list(outcomes)
    test = stats.binomtest(int(sum(outcomes)), len(outcomes))
    low, high = test.proportion_ci(method="wilson")
    return Estimate(float(test.statistic), (float(low), float(high)), len(outcomes))


def resampled(statistic: Callable[[np.ndarray], float], trials: Any) -> Estimate:
    """A statistic of the trials, one in each row, with its bootstrap percentile interval."""
    table, rng = np.asarray(trials, float), np.random.default_rng(0)
    values = [statistic(rng.choice(table, len(table))) for _ in range(2000)]
    low, high = np.percentile(values, [2.5, 97.5]).tolist()
    return Estimate(float(statistic(table)), (low, high) if len(table) > 1 else None, len(table))
