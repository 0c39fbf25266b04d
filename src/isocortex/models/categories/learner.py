"""The category learner as a scikit-learn classifier."""

import os
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from isocortex import pynn
from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.files.archive import opened, write_archive
from isocortex.memory import require_memory
from isocortex.models.categories import network
from isocortex.models.categories.conjunctions import cell_count, feature_groups
from isocortex.models.categories.network import CYCLE, CategoryNetwork
from isocortex.progress import Bar

sim: Any = pynn

KIND, VERSION = "category learner", 1
# A generator or a thread count does not belong in a file.
SAVED_OPTIONS = "order", "groups", "epochs", "learning_rate"
BYTES_PER_SYNAPSE, FEW_GROUPS = 120, 16
# Values of features whose spikes are held at once, and the most trials between reports of progress.
BATCH, MOST_TRIALS = 1 << 17, 512


class CategoryLearner(ClassifierMixin, BaseEstimator):
    """Features are zeros and ones. Each call runs a network of its own, and leaves an open one alone.

    Conjunction cells see up to `order` features together, in at most `groups` groups of each size above one. `fit`
    shows the examples `epochs` times, shuffled. `guesses_` holds the answers of the last `partial_fit`, each made
    before its label was given, and `errors_` the share of wrong ones in each pass so far. By default `learning_rate`
    is the published 0.01 for a few features, and lower for many.
    """

    def __init__(
        self,
        order: int = 3,
        groups: int = 100,
        epochs: int = 10,
        learning_rate: float | None = None,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.order, self.groups, self.epochs, self.learning_rate = order, groups, epochs, learning_rate
        self.random_state, self.threads = random_state, threads

    def fit(self, X: Any, y: Any) -> Self:
        epochs = whole("epochs", self.epochs, 1, 100_000)
        X, y = self._examples(X, y, reset=True)
        rng, labels = self._begin(unique_labels(y)), self._numbered(y)
        order = np.concatenate([rng.permutation(len(X)) for _ in range(epochs)])
        wrong = self._run(X, order, labels).argmin(axis=1) != labels[order]
        self.errors_ = wrong.reshape(epochs, -1).mean(axis=1).tolist()
        if self.errors_[-1] >= 1 - np.bincount(labels).max() / len(labels):
            advice = "Try more epochs, a lower learning_rate, or fewer irrelevant features."
            warnings.warn(f"The last pass was no better than guessing. {advice}", ConvergenceWarning, stacklevel=2)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Show each example once, in the order given. At the first call `classes` names any that `y` lacks."""
        X, y = self._examples(X, y, reset=not hasattr(self, "weights_"))
        if not hasattr(self, "weights_"):
            self._begin(unique_labels(y if classes is None else classes))
        elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise OptionError(f"classes must stay {self.classes_.tolist()}.")
        self.guesses_ = self.classes_[self._run(X, np.arange(len(X)), self._numbered(y)).argmin(axis=1)]
        self.errors_.append(float(np.mean(self.guesses_ != y)))
        return self

    def predict(self, X: Any) -> np.ndarray:
        first = self.response_times(X).argmin(axis=1)
        return self.classes_[first]

    def response_times(self, X: Any) -> np.ndarray:
        """When each category answers, in ms, by row and class. One that stays silent has 460. Nothing is learned."""
        check_is_fitted(self, "weights_")
        X = _bits(validate_data(self, X, accept_sparse="csr", reset=False))
        return self._run(X, np.arange(len(X)))

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self, "weights_")
        options = {name: np.asarray(getattr(self, name)).item() for name in SAVED_OPTIONS}
        names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        header = {"options": options, "classes": self.classes_.tolist(), "groups": self.groups_, "names": names}
        write_archive(path, KIND, VERSION, {**header, "errors": self.errors_}, {"weights": self.weights_})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with opened(path, KIND, VERSION) as (header, arrays):
            self = cls(**header["options"])
            self.classes_, self.groups_ = np.array(header["classes"]), [tuple(group) for group in header["groups"]]
            self.weights_, self.errors_ = arrays["weights"], list(header["errors"])
            self.n_features_in_ = 1 + max(map(max, self.groups_))
            if header["names"] is not None:
                self.feature_names_in_ = np.array(header["names"], object)
            if self.weights_.shape != (cell_count(self.groups_), len(self.classes_)):
                raise ValueError("its weights do not fit its cells")
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _examples(self, X: Any, y: Any, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, X, y, accept_sparse="csr", reset=reset)
        return _bits(X), y

    def _begin(self, classes: np.ndarray) -> np.random.Generator:
        if not 2 <= len(classes) <= network.MOST_CATEGORIES:
            raise OptionError(f"There must be from 2 to {network.MOST_CATEGORIES} classes, not {len(classes):,}.")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        groups = feature_groups(self.n_features_in_, self.order, self.groups, rng)
        require_memory(BYTES_PER_SYNAPSE * cell_count(groups) * len(classes) * network.ASSEMBLY, "This learner")
        self.classes_, self.groups_, self.errors_ = classes, groups, []
        self.weights_ = network.naive_weights(groups, len(classes), rng)
        return rng

    def _numbered(self, y: np.ndarray) -> np.ndarray:
        if not (known := np.isin(y, self.classes_)).all():
            raise OptionError(f"{y[~known].tolist()[0]!r} is not among the classes. Name them all at the first call.")
        return np.searchsorted(self.classes_, y)

    def _rate(self) -> float:
        """With many groups, most cells serve most examples, and a large step would swing every answer at once."""
        if self.learning_rate is None:
            return network.LEARNING_RATE * min(FEW_GROUPS / len(self.groups_), 1) ** 0.5
        return self.learning_rate

    @pynn.isolated()
    def _run(self, X: np.ndarray, order: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """Response times for these rows. With labels, the trials are lessons, and what they teach is kept."""
        sim.setup(CYCLE, threads=self.threads, dtype="float64", progress_bar=False)
        inputs = network.Inputs.of(sim, sim.SpikeSourceArray(), X.shape[1], len(self.classes_))
        rate, length = (0.0, network.QUESTION) if labels is None else (self._rate(), network.LESSON)
        net = CategoryNetwork(sim, inputs, self.groups_, self.weights_, rate)
        net.categories.record("spikes")
        batch, times = min(max(BATCH // X.shape[1], 1), MOST_TRIALS), []
        with Bar("Categories", len(order)) as bar:
            for done in range(0, len(order), batch):
                rows, start = order[done : done + batch], sim.get_current_time() + CYCLE
                spikes = network.timetable(start, X[rows], None if labels is None else labels[rows])
                for source, (cells, when) in zip(inputs, spikes, strict=True):
                    source.set_spikes(cells, when)
                sim.run(len(rows) * length * CYCLE)
                times.append(network.answers(net.categories.get_spikes(clear=True), start, len(rows), length, net.size))
                bar.reach(done + len(rows))
        if labels is not None:
            self.weights_ = net.weights
        return np.concatenate(times)


def _bits(X: Any) -> np.ndarray:
    values = X if isinstance(X, np.ndarray) else X.data
    if (other := values[(values != 0) & (values != 1)]).size:
        raise OptionError(
            f"Features must be 0 or 1, not {other[0]:g}. scikit-learn's Binarizer, KBinsDiscretizer and OneHotEncoder "
            "make such features."
        )
    if not isinstance(X, np.ndarray):
        require_memory(X.shape[0] * X.shape[1], "These features")
        return X.astype(bool).toarray()
    return X.astype(bool)
