"""Levels and slopes of noisy series, each from its own past alone."""

import numpy as np


def fading_sums(values: np.ndarray, decays: np.ndarray) -> np.ndarray:
    """sums[i] = values[i] + decays[i] * sums[i - 1], by doubling the reach of every row at once."""
    sums, decays, reach = values.copy(), decays.copy(), 1
    while decays[reach:].max(initial=0) > 1e-17:
        sums[reach:] += decays[reach:, None] * sums[:-reach]
        decays[reach:] *= decays[:-reach].copy()
        reach *= 2
    return sums


def local_lines(
    values: np.ndarray, ages: np.ndarray, firsts: np.ndarray, memory: float, stiffness: float
) -> tuple[np.ndarray, np.ndarray]:
    """At each row, the level and slope of the line that best fits its unit so far, with weights that fade with age.

    `stiffness` is a penalty on the slope, which keeps it small until there are rows enough to know it.
    """
    decays = np.exp(-np.abs(np.diff(ages, prepend=0)) / memory)
    decays[firsts], ages = 0, ages[:, None]
    sums = fading_sums(np.hstack([np.ones_like(ages), ages, ages**2, values, ages * values]), decays)
    age, square, mean, product = np.hsplit(sums[:, 1:] / sums[:, :1], [1, 2, 2 + values.shape[1]])
    slopes = (product - age * mean) / (square - age**2 + stiffness / sums[:, :1])
    return mean + slopes * (ages - age), slopes
