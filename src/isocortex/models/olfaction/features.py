"""Columns of any kind and scale as features of like range."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from isocortex.files.cells import folded, is_missing
from isocortex.memory import require_memory

# A column is an array of floats, with NaN for a missing value, or of strings.
Columns = Sequence[np.ndarray]

KNOTS, SAMPLED_ROWS = 33, 20_000
RANK_SHARE = 0.2
FEW_CATEGORIES, MOST_CATEGORIES = 10, 256
# The feature of a category or of a missing value, where those of numbers run from 0 to 1.
PRESENT = 0.4


class Numbers(NamedTuple):
    """A value's place in the range, mixed with its rank so that outliers do not crush the rest together."""

    knots: list[float]
    levels: list[float]
    usual: float
    has_gaps: bool

    @property
    def width(self) -> int:
        return (len(self.knots) > 1) + self.has_gaps

    def write(self, values: np.ndarray, features: np.ndarray) -> None:
        gaps = np.isnan(values)
        if len(self.knots) > 1:
            features[0] = np.where(gaps, self.usual, np.interp(values, self.knots, self.levels))
        if self.has_gaps:
            features[-1] = PRESENT * gaps


class Categories(NamedTuple):
    """A feature for each. A rare or unseen one has none, and so is equally far from them all."""

    names: list[str]

    @property
    def width(self) -> int:
        return len(self.names)

    def places(self, values: np.ndarray) -> np.ndarray:
        """-1 for an unknown one. A new spelling takes the commonest that differs only in letter case or spaces."""
        exact = {name: place for place, name in enumerate(self.names)}
        loose = {_folded(name): exact[name] for name in reversed(self.names)}
        places = {value: exact.get(value, loose.get(_folded(value), -1)) for value in set(values)}
        return np.fromiter(map(places.__getitem__, values), int, len(values))

    def write(self, values: np.ndarray, features: np.ndarray) -> None:
        found = self.places(values)
        features[:] = 0
        features[found[found >= 0], found >= 0] = PRESENT


Code = Numbers | Categories


def _folded(text: str) -> str:
    return "" if is_missing(text) else folded(text)


def code_for(values: np.ndarray) -> Code:
    return _numbers(values) if values.dtype.kind == "f" else _categories(values)


def _numbers(values: np.ndarray) -> Numbers:
    known = np.sort(values[~np.isnan(values)]).astype(float)
    has_gaps = 0 < len(known) < len(values)
    if not len(known) or known[0] == known[-1]:
        return Numbers([], [], 0.0, has_gaps)
    knots = np.unique(known[np.linspace(0, len(known) - 1, KNOTS).round().astype(int)])
    ranks = (np.searchsorted(known, knots, "left") + np.searchsorted(known, knots, "right")) / (2 * len(known))
    halves = knots / 2
    levels = (1 - RANK_SHARE) * (halves - halves[0]) / (halves[-1] - halves[0]) + RANK_SHARE * ranks
    usual = np.interp(known[:: 1 + len(known) // SAMPLED_ROWS], knots, levels).mean()
    return Numbers(knots.tolist(), levels.tolist(), float(usual), has_gaps)


def _categories(values: np.ndarray) -> Categories:
    counts = Counter(values)
    # Where most values occur once, those that do are identifiers or free text.
    least = 2 if len(counts) > max(len(values) / 2, FEW_CATEGORIES) else 1
    names = [name for name, count in counts.most_common(MOST_CATEGORIES) if count >= least]
    return Categories(names if len(counts) > 1 else [])


def code_from(saved: dict[str, Any]) -> Code:
    return Categories(**saved) if "names" in saved else Numbers(**saved)


def features_of(codes: Sequence[Code], columns: Columns, dtype: type) -> np.ndarray:
    """A row for each row of the table."""
    edges = np.cumsum([0, *(code.width for code in codes)])
    require_memory(8.0 * edges[-1] * len(columns[0]), "Encoding the table")
    features: np.ndarray = np.empty((edges[-1], len(columns[0])), dtype)
    for code, values, first in zip(codes, columns, edges, strict=False):
        code.write(values, features[first : first + code.width])
    return np.ascontiguousarray(features.T)
