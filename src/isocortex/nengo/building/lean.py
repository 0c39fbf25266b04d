"""Built parameters that keep a recipe for their largest arrays, and make the arrays when asked."""

from typing import NamedTuple

import numpy as np
from nengo.builder.connection import BuiltConnection
from nengo.builder.ensemble import BuiltEnsemble
from nengo.builder.transforms import multiply
from nengo.dists import Distribution

# With more ensembles than this, evaluation points would be the largest thing that a built model holds.
MOST_ENSEMBLES_WITH_POINTS = 10_000


class QuickShuffling(np.random.RandomState):
    """The same numbers as RandomState, whose `shuffle` moves the rows of a table one by one in Python."""

    def shuffle(self, x: np.ndarray) -> None:  # type: ignore[override]
        if type(x) is np.ndarray and x.ndim > 1:
            x[...] = x.take(self.permutation(len(x)), axis=0)
        else:
            super().shuffle(x)


class Drawn(NamedTuple):
    """Evaluation points, as the first thing drawn from an ensemble's seed."""

    distribution: Distribution
    shape: tuple[int, ...]
    radius: float
    seed: int

    def array(self) -> np.ndarray:
        return self.distribution.sample(*self.shape, QuickShuffling(self.seed)).astype(np.float64) * self.radius


def _points(built: tuple) -> np.ndarray:
    return built[0].array() if isinstance(built[0], Drawn) else built[0]


class LeanEnsemble(BuiltEnsemble):
    __slots__ = ()
    eval_points = property(_points)


class LeanConnection(BuiltConnection):
    """The weights may be stored as a pair of transform and decoders."""

    __slots__ = ()
    eval_points = property(_points)

    @property
    def weights(self) -> np.ndarray:
        return multiply(*self[2]) if type(self[2]) is tuple else self[2]
