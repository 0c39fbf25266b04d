"""Fill in missing readings from the other sensors in their row."""

from typing import NamedTuple, Self

import numpy as np

ROUNDS, FITTED_ROWS, CELLS_AT_ONCE = 6, 5000, 1 << 22
# Keeps the inverse finite where one sensor repeats another.
RIDGE = 1e-6


def spread_of(values: np.ndarray) -> np.ndarray:
    """Of each column. Infinite where it is constant, so that dividing by it leaves nothing."""
    return np.where(np.nanmax(values, axis=0) > np.nanmin(values, axis=0), np.nanstd(values, axis=0), np.inf)


class Filler(NamedTuple):
    """The best guess under a joint normal distribution, for columns whose mean is 0."""

    precision: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        values = values[:: 1 + len(values) // FITTED_ROWS]
        filled, doubt = np.nan_to_num(values), np.diag(np.isnan(values).sum(axis=0).astype(float))
        for _ in range(ROUNDS if doubt.any() else 1):
            filler = cls(np.linalg.inv((filled.T @ filled + doubt) / len(values) + RIDGE * np.eye(len(doubt))))
            filled, doubt = filler(values), np.diag(np.isnan(values).sum(axis=0) / filler.precision.diagonal())
        return filler

    def __call__(self, values: np.ndarray) -> np.ndarray:
        absent, filled = np.isnan(values), np.nan_to_num(values)
        counts = absent.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for rows in np.array_split(alike, 1 + len(alike) * count**2 // CELLS_AT_ONCE):
                places = np.nonzero(absent[rows])[1].reshape(-1, count)
                pull = np.take_along_axis(filled[rows] @ self.precision, places, axis=1)
                among = self.precision[places[:, :, None], places[:, None, :]]
                filled[rows[:, None], places] = -np.linalg.solve(among, pull[..., None])[..., 0]
        return filled
