"""The pooler and the classifier as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.htm.encoders import Joined, ScalarEncoder
from isocortex.htm.parameters import MOST_BITS, Shape
from isocortex.htm.pooler import SpatialPooler
from isocortex.htm.readouts import Classifier
from isocortex.htm.sdr import SDRs

FEATURE_BITS, FEATURE_ACTIVE = 40, 9


class _OnBits(BaseEstimator):
    """Zeros and ones are taken as bits. Other features are each encoded over their range in the training data."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit_bits(self, X: Any) -> SDRs:
        self.encoder_: Joined | None = None
        if not np.isin(X.data if sparse.issparse(X) else X, (0, 1)).all():
            table = _dense(X)
            ranges = zip(table.min(axis=0).tolist(), table.max(axis=0).tolist(), strict=True)
            sizes: dict[str, Any] = {"bits": FEATURE_BITS, "active": FEATURE_ACTIVE, "clip": True}
            encoders = [ScalarEncoder(low, high if high > low else low + abs(low) + 1, **sizes) for low, high in ranges]
            self.encoder_ = Joined(encoders)
        return self._bits(X)

    def _bits(self, X: Any) -> SDRs:
        return self.encoder_.encode_all(_dense(X).T) if self.encoder_ else SDRs.of(X)

    def _checked_bits(self, X: Any) -> SDRs:
        check_is_fitted(self)
        return self._bits(validate_data(self, X, accept_sparse="csr", reset=False))


def _dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, float)


class PoolingTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _OnBits):
    """Gives a sparse matrix of active columns. `input_shape` is the shape of the image that a row of bits holds.

    The other parameters are those of `SpatialPooler`.
    """

    def __init__(
        self,
        column_shape: int | Shape = 2048,
        *,
        input_shape: Shape | None = None,
        density: float = 0.05,
        radius: int | None = None,
        inhibition_radius: int | None = None,
        potential_share: float = 0.5,
        stimulus_threshold: int = 1,
        connected: float = 0.2,
        increment: float = 0.05,
        decrement: float = 0.008,
        boost_strength: float = 3.0,
        epochs: int = 1,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.column_shape, self.input_shape, self.density = column_shape, input_shape, density
        self.radius, self.inhibition_radius, self.potential_share = radius, inhibition_radius, potential_share
        self.stimulus_threshold, self.connected, self.boost_strength = stimulus_threshold, connected, boost_strength
        self.increment, self.decrement = increment, decrement
        self.epochs, self.random_state, self.threads = epochs, random_state, threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        rows, rng = self._fit_bits(validate_data(self, X, accept_sparse="csr")), check_random_state(self.random_state)
        if self.input_shape and self.encoder_:
            raise OptionError("With an input_shape, the images must be zeros and ones. Put a Binarizer first.")
        options = {name: value for name, value in self.get_params().items() if name not in ("epochs", "random_state")}
        options["input_shape"] = self.input_shape or rows.size
        self.pooler_ = SpatialPooler(**options, seed=int(rng.randint(MOST_BITS)))
        self._n_features_out = self.pooler_.boosts.size
        for _ in range(whole("epochs", self.epochs, 0)):
            self.pooler_.run(rows[rng.permutation(len(rows))])
        return self

    def transform(self, X: Any) -> Any:
        rows = self._checked_bits(X)
        return self.pooler_.run(rows, learn=False).tocsr()


class SDRClassifier(ClassifierMixin, _OnBits):
    """A `Classifier`, taught for some `epochs` in a random order, at a rate that falls to nothing."""

    def __init__(self, rate: float = 2.0, epochs: int = 10, random_state: Any = 0) -> None:
        self.rate, self.epochs, self.random_state = rate, epochs, random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        rows, rng, state = self._fit_bits(X), check_random_state(self.random_state), None
        for epoch in range(whole("epochs", self.epochs, 1)):
            self.classifier_, order = (
                Classifier(rows.size, self.rate * (1 - epoch / self.epochs)),
                rng.permutation(len(y)),
            )
            self.classifier_.set_state(state or {"weights": np.zeros((rows.size, len(self.classes_)))})
            self.classifier_.run(rows[order], labels[order])
            state = self.classifier_.get_state()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self._checked_bits(X)
        chances = self.classifier_.run(rows).astype(float)
        return chances / chances.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        chances = self.predict_proba(X)
        return self.classes_[chances.argmax(axis=1)]
