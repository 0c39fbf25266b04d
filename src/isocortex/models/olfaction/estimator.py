"""The classifier as a scikit-learn estimator."""

import numbers
import os
from datetime import datetime
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from isocortex.errors import OptionError
from isocortex.files.cells import is_missing
from isocortex.models.olfaction.features import Numbers
from isocortex.models.olfaction.model import Model, Settings

USUAL = Settings()
CHECKS = {"dtype": None, "ensure_all_finite": "allow-nan"}


class OlfactoryClassifier(ClassifierMixin, BaseEstimator):
    """Columns may hold numbers on any scale or text, and None or NaN for a missing value.

    receptors: how many points the neural gas places. By default 10 times the root of the rows, up to 1,000.
    cluster_size: the neurons for each receptor in each layer, and for each class.
    duration: the milliseconds for which a row is shown.
    epochs: how often a row is shown in learning, on average. By default from 20 for a small table down to 1 or less.
    balance: with 0 each row is shown equally often, and with 1 each class.
    """

    def __init__(
        self,
        receptors: int | None = USUAL.receptors,
        *,
        cluster_size: int = USUAL.cluster_size,
        duration: int = USUAL.duration,
        epochs: float | None = USUAL.epochs,
        balance: float = USUAL.balance,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.receptors, self.cluster_size, self.duration = receptors, cluster_size, duration
        self.epochs, self.balance, self.random_state, self.threads = epochs, balance, random_state, threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, **CHECKS)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        settings = Settings(*(getattr(self, name) for name in Settings._fields))
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        self.model_, self.classes_ = Model.trained(self._columns(X), labels, settings, seed, self.threads), classes
        return self

    def spike_counts(self, X: Any) -> np.ndarray:
        """For each row and class, the spikes of its cluster, plus a fraction from its potential that breaks ties."""
        check_is_fitted(self, "model_")
        X, numeric = validate_data(self, X, reset=False, **CHECKS), [isinstance(c, Numbers) for c in self.model_.codes]
        return self.model_.scores(self._columns(X, numeric), self.threads)

    def decision_function(self, X: Any) -> np.ndarray:
        counts = self.spike_counts(X)
        return counts[:, 1] - counts[:, 0] if counts.shape[1] == 2 else counts

    def predict(self, X: Any) -> np.ndarray:
        winners = self.spike_counts(X).argmax(axis=1)
        return self.classes_[winners]

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self, "model_")
        plain = {name: np.asarray(value).item() for name, value in self.get_params().items()}
        parameters = {name: value for name, value in plain.items() if isinstance(value, int | float | None)}
        names = list(getattr(self, "feature_names_in_", [])) or None
        classes = [np.asarray(each).item() for each in self.classes_]
        self.model_.save(path, {"classes": classes, "columns": names, "parameters": parameters})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        model, notes = Model.load(path)
        loaded = cls(**notes.get("parameters", {}))
        loaded.model_, loaded.classes_, loaded.n_features_in_ = model, np.array(notes["classes"]), len(model.codes)
        if notes.get("columns"):
            loaded.feature_names_in_ = np.array(notes["columns"], object)
        return loaded

    def _columns(self, X: np.ndarray, numeric: list[bool] | None = None) -> list[np.ndarray]:
        """Without `numeric`, those are numbers that can be."""
        if X.dtype.kind in "biuf" and all(numeric or ()):
            return list(np.ascontiguousarray(X.T, np.result_type(X.dtype, np.float32)))
        names, columns = getattr(self, "feature_names_in_", range(X.shape[1])), []
        for place, values in enumerate(X.T.tolist()):
            try:
                column = None if numeric and not numeric[place] else np.array(list(map(_number, values)))
            except (TypeError, ValueError) as error:
                if numeric:
                    raise OptionError(f"Column {names[place]!r} held numbers in training, but now: {error}.") from None
                column = None
            if column is not None and np.isinf(column).any():
                raise OptionError(f"Column {names[place]!r} holds an infinity.")
            columns.append(np.array(list(map(_text, values)), object) if column is None else column)
        return columns


def _text(value: Any) -> str:
    """A code is the same whether it comes as 3, 3.0 or "3"."""
    text = str(value).strip()
    return "" if value is None or text == "<NA>" else text.removesuffix(".0") if isinstance(value, float) else text


def _number(value: Any) -> float:
    if isinstance(value, numbers.Real):
        return float(value)
    if is_missing(_text(value)):
        return np.nan
    return (
        (value.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds()
        if isinstance(value, datetime)
        else float(value)
    )
