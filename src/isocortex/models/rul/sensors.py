"""Reduce many noisy sensors to a few signs of wear, free of the effects of how each unit is being run."""

from typing import NamedTuple, Self

import numpy as np

from isocortex.errors import FileError
from isocortex.models.rul.gaps import RIDGE, Filler, spread_of
from isocortex.models.rul.histories import Histories
from isocortex.models.rul.regimes import find_regimes, nearest

# Readings are clipped this many of their usual ranges outside it.
TAIL, MARGIN = 0.005, 2.0
# A direction is a signal if its variance is this many times that of its noise.
LEAST_SIGNAL, MOST_SIGNS = 1.2, 4


def _limits(values: np.ndarray, margin: float) -> np.ndarray:
    low, high = np.nanquantile(values, [TAIL, 1 - TAIL], axis=0)
    room = np.where(high > low, margin * (high - low), np.inf)
    return np.array([low - room, high + room])


def _moments(values: np.ndarray) -> np.ndarray:
    """Mean and spread. A column with no reading at all counts as constant."""
    values = np.where(np.isnan(values).all(axis=0), 0.0, values)
    return np.array([np.nanmean(values, axis=0), spread_of(values)])


def _standard(values: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return (values - moments[0]) / moments[1]


def _held(values: np.ndarray, is_read: np.ndarray, histories: Histories) -> np.ndarray:
    """A row with no reading takes that of the row before, within its unit."""
    is_read[histories.firsts] = True
    return values[np.maximum.accumulate(np.arange(len(values)) * is_read)]


class Sensors(NamedTuple):
    """The steps, in order. Each sensor is clipped, and standardised within the row's regime. Gaps are filled, and the
    effects of traits are taken off. The rest is projected on the directions that change slowly against their noise.
    """

    limits: np.ndarray
    overall: np.ndarray
    raw_precision: np.ndarray
    centres: np.ndarray
    by_regime: np.ndarray
    familiar: np.ndarray
    trait_moments: np.ndarray
    precision: np.ndarray
    trait_effects: np.ndarray
    directions: np.ndarray

    @classmethod
    def of(cls, histories: Histories, lives: np.ndarray) -> Self:
        limits = _limits(histories.values, MARGIN)
        overall = _moments(clipped := np.clip(histories.values, *limits))
        filler = Filler.of(values := _standard(clipped, overall))
        centres = find_regimes(filled := filler(values), lives)
        regimes = nearest(filled, centres)
        by_regime = np.array([_moments(values[regimes == regime]) for regime in range(len(centres))])
        values = _standard(values, by_regime[regimes].swapaxes(0, 1))
        traits = _standard(histories.traits, trait_moments := _moments(histories.traits))
        joint = Filler.of(both := np.hstack([values, traits]))
        filled, traits = np.hsplit(joint(both), [values.shape[1]])
        # Life stands beside the traits, so that one which goes with wear does not take the wear away.
        effects = np.linalg.lstsq(np.column_stack([traits, lives - lives.mean()]), filled, 1e-9)[0][:-1]
        directions = _directions(filled - traits @ effects, histories.owners, lives)
        steps = limits, overall, filler.precision, centres, by_regime, _limits(values, MARGIN - 0.5), trait_moments
        return cls(*steps, joint.precision, effects, directions)

    def __call__(self, histories: Histories) -> np.ndarray:
        """By row and sign. The first sign is health, and the others tell one kind of fault from another."""
        values = _standard(np.clip(histories.values, *self.limits), self.overall)
        regimes = nearest(Filler(self.raw_precision)(values), self.centres)
        values = _standard(values, self.by_regime[regimes].swapaxes(0, 1))
        is_read = ~np.isnan(histories.values).all(axis=1)
        self._require_familiar(histories, values, is_read)
        both = np.hstack([np.clip(values, *self.familiar), _standard(histories.traits, self.trait_moments)])
        filled, traits = np.hsplit(Filler(self.precision)(both), [values.shape[1]])
        return _held((filled - traits @ self.trait_effects) @ self.directions, is_read, histories)

    def _require_familiar(self, histories: Histories, values: np.ndarray, is_read: np.ndarray) -> None:
        if not (read := np.add.reduceat(is_read, histories.firsts, dtype=int)).all():
            raise FileError(f"Unit {histories.units[read.argmin()]!r} of {histories.name} has no readings.")
        is_strange = (values < self.familiar[0]) | (values > self.familiar[1])
        if len(found := np.argwhere(2 * np.add.reduceat(is_strange, histories.firsts, dtype=int) > read[:, None])):
            unit, sensor = histories.units[found[0, 0]], histories.columns.sensors[found[0, 1]]
            raise FileError(
                f"In {histories.name}, most readings of unit {unit!r} in column {sensor!r} are far outside the range "
                "of training. Check their scale and the operating conditions, or leave the column out with --ignore."
            )


def _directions(values: np.ndarray, owners: np.ndarray, lives: np.ndarray) -> np.ndarray:
    """Noise is what changes from one row to the next. That includes any operating condition that is left."""
    steps, width = np.diff(values, axis=0)[np.diff(owners) == 0], values.shape[1]
    noise, axes = np.linalg.eigh(steps.T @ steps / (2 * len(steps)) + RIDGE * np.eye(width))
    whitened = values @ (axes := axes / np.sqrt(noise))
    power, turns = np.linalg.eigh(whitened.T @ whitened / len(values))
    by_chance = (1 + np.sqrt(width / len(values))) ** 2
    signals = axes @ turns[:, power >= min(LEAST_SIGNAL * by_chance, power.max())]
    health = np.linalg.lstsq(values @ signals, lives - lives.mean())[0]
    others = signals @ np.linalg.qr(np.column_stack([health, np.eye(len(health))]))[0][:, 1:]
    others = others @ np.linalg.eigh((values @ others).T @ (values @ others))[1][:, ::-1][:, : MOST_SIGNS - 1]
    directions = np.column_stack([signals @ health / (np.linalg.norm(health) or 1), others])
    # The sign of an eigenvector is arbitrary, and differs between machines.
    return directions * np.where((lives - lives.mean()) @ values @ directions < 0, -1, 1)
