"""The spiking CMAC as a scikit-learn regressor. Targets become spike times, and answers are read from spike times."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import validate_data

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.memory import require_memory
from isocortex.models.cmac.cells import EARLIEST, LATEST, TIMESTEP, time_of, weight_for
from isocortex.models.cmac.estimator import TiledRegressor
from isocortex.models.cmac.network import LEVELS_PER_TILE, Network
from isocortex.progress import Bar

# The spike times of the least and the greatest target. The trend rule needs room for one cell to make up for another.
SPANS = {"stdp": (EARLIEST, LATEST), "trend": (EARLIEST + 1.5, LATEST - 1.5)}
TRIALS_AT_ONCE, TREND_STEPS, TREND_RATE = 1000, 100, 1.0
# At a rate of 1, a cell needs about this many lessons to forget where it began.
LESSONS_TO_SETTLE = 40
BYTES_PER_SYNAPSE = 200


class SpikingCMAC(TiledRegressor):
    """Each layer answers with one spike, from the memory cell of the tile in which the input lies. They are averaged.

    layers, resolution: as for CMAC.
    order: how many inputs each layer reads.
    rule: "stdp" learns in the synapses, and each cell tends to the mean target in its tile. "trend" moves the active
        cells by the error of the whole network's answer, between batches of trials.
    epochs, max_trials: training ends after this many passes over the samples, or this many trials.
    threads: the most to use. Results do not depend on it.
    """

    _saved = "tiles", "weights", "targets", "times"

    def __init__(
        self,
        layers: int = 32,
        resolution: int = 4,
        order: int = 3,
        rule: str = "trend",
        epochs: int = 30,
        max_trials: int = 10_000,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.layers, self.resolution, self.order, self.rule = layers, resolution, order, rule
        self.epochs, self.max_trials, self.random_state, self.threads = epochs, max_trials, random_state, threads

    def fit(self, X: Any, y: Any) -> Self:
        if self.rule not in tuple(SPANS):
            raise OptionError(f"rule must be {' or '.join(SPANS)}, not {self.rule!r}.")
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        trials = min(whole("epochs", self.epochs, 1) * len(X), whole("max_trials", self.max_trials, 1))
        rng, y = self._lay_tiles(X, mixed=False), y.astype(float)
        lessons = np.concatenate([rng.permutation(len(X)) for _ in range(math.ceil(trials / len(X)))])[:trials]
        shown, lessons = np.unique(lessons, return_inverse=True)
        levels = self._levels(X[shown])
        self.tiles_, cells = self._tiles_of(levels)
        # The least, the mean and the greatest target, and their spike times.
        self.targets_ = np.array([y.min(), y.mean(), y.max()])
        self.times_ = np.interp(self.targets_, self.targets_[::2], SPANS[self.rule])
        references = np.interp(y[shown], self.targets_, self.times_)
        self.weights_ = weight_for(np.full(len(self.tiles_), self.times_[1]))
        with Bar("Training", trials) as bar:
            for done in (self._by_stdp if self.rule == "stdp" else self._by_trend)(lessons, levels, references, cells):
                bar.reach(done)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Plasticity is off, so that one answer does not change the next. Where no layer answers, it is the mean."""
        return np.interp(self._mean_of(self.spike_times(X)), self.times_, self.targets_)

    def spike_times(self, X: Any) -> np.ndarray:
        """By sample and layer, in ms. NaN where training never reached the sample's tile."""
        levels, answers = self._levels(self._checked(X)), []
        with self._network() as network, Bar("Predicting", len(levels)) as bar:
            for first in range(0, len(levels), TRIALS_AT_ONCE):
                answers.append(network.present(levels[first : first + TRIALS_AT_ONCE]))
                bar.reach(first + len(answers[-1]))
        return np.vstack(answers)

    def _by_stdp(self, lessons: np.ndarray, levels: np.ndarray, references: np.ndarray, cells: np.ndarray) -> Iterator:
        # A cell with many lessons learns slowly, so that it holds their mean and not the last few.
        with self._network(np.minimum(LESSONS_TO_SETTLE / np.bincount(cells[lessons].ravel()), 1.5)) as network:
            for first in range(0, len(lessons), TRIALS_AT_ONCE):
                batch = lessons[first : first + TRIALS_AT_ONCE]
                network.present(levels[batch], references[batch])
                yield first + len(batch)
            self.weights_ = network.cells.weights

    def _by_trend(self, lessons: np.ndarray, levels: np.ndarray, references: np.ndarray, cells: np.ndarray) -> Iterator:
        batches, done = np.array_split(lessons, min(TREND_STEPS, math.ceil(len(lessons) / 8))), 0
        with self._network() as network:
            for batch in batches:
                trends = references[batch] - self._mean_of(network.present(levels[batch]))
                active, size = cells[batch].ravel(), len(self.weights_)
                shifts = np.bincount(active, trends.repeat(cells.shape[1]), size) / (
                    np.bincount(active, None, size) + 1
                )
                rate = TREND_RATE * min(1, 2 - 2 * done / len(lessons))
                self.weights_ = weight_for(np.clip(time_of(self.weights_) + rate * shifts, EARLIEST, LATEST))
                network.cells.weights = self.weights_
                yield (done := done + len(batch))

    def _mean_of(self, answers: np.ndarray) -> np.ndarray:
        counts = np.isfinite(answers).sum(axis=1)
        return np.where(counts, np.nansum(answers, axis=1) / np.maximum(counts, 1), self.times_[1])

    def _levels(self, X: np.ndarray) -> np.ndarray:
        """The neuron that fires for each input. Each input has a tile's worth to spare at either end."""
        levels = (LEVELS_PER_TILE * (self._points(X) + 1)).astype(int)
        return levels + self._levels_per_input * np.arange(X.shape[1])

    @property
    def _levels_per_input(self) -> int:
        return LEVELS_PER_TILE * (self.tiling_.resolution + 2)

    def _tiles_of(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tiles that the samples fall in, each a layer and first levels; and each sample's, by layer."""
        tiles, cells, count = [], [], 0
        for layer, (inputs, offsets) in enumerate(zip(self.tiling_.inputs, self.tiling_.offsets, strict=True)):
            firsts = levels[:, inputs] - (levels[:, inputs] + (LEVELS_PER_TILE * offsets).astype(int)) % LEVELS_PER_TILE
            found, places = np.unique(firsts, axis=0, return_inverse=True)
            tiles.append(np.column_stack([np.full(len(found), layer), found]))
            cells.append(count + places)
            count += len(found)
            require_memory(BYTES_PER_SYNAPSE * LEVELS_PER_TILE * len(inputs) * count, "This spiking CMAC")
        return np.vstack(tiles), np.column_stack(cells)

    @contextmanager
    def _network(self, rates: np.ndarray | None = None) -> Iterator[Network]:
        import isocortex.pynn as sim  # takes a second, which users of the classical CMAC need not wait

        levels = self._levels_per_input * self.n_features_in_
        with sim.isolated():
            sim.setup(timestep=TIMESTEP, threads=self.threads, progress_bar=False)
            yield Network(sim, levels, self.tiles_[:, 0], self.tiles_[:, 1:], self.weights_, rates)

    def _is_sound(self) -> bool:
        shapes = [each.shape for each in (self.tiles_, self.targets_, self.times_)]
        return shapes == [(len(self.weights_), 1 + self.tiling_.inputs.shape[1]), (3,), (3,)]
