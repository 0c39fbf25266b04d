"""Albus's cerebellar model articulation controller (1975), as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_random_state, validate_data

from isocortex.checks import number, whole
from isocortex.columns.threads import in_parts
from isocortex.engine.cpu.calls import Call
from isocortex.memory import require_memory
from isocortex.models.cmac.estimator import TiledRegressor
from isocortex.models.cmac.kernels.tiles import Lesson, Samples, learn, recall
from isocortex.progress import Bar
from isocortex.settings import thread_count

ROWS_AT_ONCE = 20_000


class CMAC(TiledRegressor):
    """The answer is the sum of one weight from each layer: that of the tile in which the input lies.

    layers: how many shifted sets of tiles there are.
    resolution: how many tiles span each input. Inputs that are further apart than one tile share nothing.
    order: the most inputs that a layer reads. Layers read from one to this many.
    alpha: the penalty on large weights, about the variance of the noise over that of the signal. 0 is Albus's rule.
    epochs: passes over the samples.
    threads: the most that `predict` uses. Results do not depend on it.
    """

    _saved = "weights", "intercept"

    def __init__(
        self,
        layers: int = 128,
        resolution: int = 4,
        order: int = 3,
        alpha: float = 0.3,
        epochs: int = 20,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.layers, self.resolution, self.order, self.alpha, self.epochs = layers, resolution, order, alpha, epochs
        self.random_state, self.threads = random_state, threads

    def fit(self, X: Any, y: Any) -> Self:
        return self._learn(X, y, whole("epochs", self.epochs, 1), is_new=True)

    def partial_fit(self, X: Any, y: Any) -> Self:
        """One more pass, over these samples. The first call fixes the range of each input."""
        return self._learn(X, y, 1, is_new=not hasattr(self, "weights_"))

    def predict(self, X: Any) -> np.ndarray:
        X = self._checked(X)
        answers = np.empty(len(X))

        def work(first: int, last: int) -> None:
            Call(recall, self._samples(X[first:last], answers[first:last]))(last - first)

        in_parts(work, len(X), thread_count(self.threads), ROWS_AT_ONCE // 10)
        return answers + self.intercept_

    def _learn(self, X: Any, y: Any, epochs: int, is_new: bool) -> Self:
        alpha = number("alpha", self.alpha, 0)
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, reset=is_new)
        y, rng = y.astype(float), self._lay_tiles(X, mixed=True) if is_new else check_random_state(self.random_state)
        if is_new:
            require_memory(8 * self.tiling_.size, "This CMAC")
            self.weights_, self.intercept_ = np.zeros(self.tiling_.size), y.mean()
        self.weights_ = np.require(self.weights_, requirements="W")
        order: Any = np.arange(len(X))
        corrections: Any = np.zeros(len(X))
        call = Call(learn, Lesson(self._samples(X, y - self.intercept_), order, alpha, corrections))
        with Bar("Training", epochs) as bar:
            for epoch in range(epochs):
                rng.shuffle(order)
                for first in range(0, len(X), ROWS_AT_ONCE):
                    call(min(ROWS_AT_ONCE, len(X) - first), first)
                bar.reach(epoch + 1)
        return self

    def _samples(self, X: np.ndarray, values: np.ndarray) -> Samples:
        return self.tiling_.samples(self.weights_, self._points(X), values)

    def _is_sound(self) -> bool:
        return self.weights_.shape == (self.tiling_.size,) and self.weights_.dtype == float
