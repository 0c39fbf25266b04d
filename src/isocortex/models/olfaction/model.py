"""The whole classifier: from a table's columns to each class's spikes."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

import isocortex.pynn as sim
from isocortex.checks import number, whole
from isocortex.errors import OptionError
from isocortex.files.archive import opened, write_archive
from isocortex.memory import require_memory
from isocortex.models.olfaction.features import Code, Columns, code_for, code_from, features_of
from isocortex.models.olfaction.network import Design, Learner, Recaller
from isocortex.models.olfaction.receptors import neural_gas, responding, responses
from isocortex.models.olfaction.relevance import gains_for
from isocortex.progress import Bar
from isocortex.ranks import SEPARATE_ADVICE, world

KIND, VERSION = "spiking classifier", 1
MOST_CLASSES, MOST_RECEPTORS, MOST_CELLS_IN_CLUSTER = 1000, 10_000, 100
# By default there are so many receptors for the root of the rows, within limits.
RECEPTORS_PER_ROOT, RECEPTORS_PER_CLASS, USUAL_RECEPTORS = 10, 3, 1000
# By default each row is shown up to USUAL_EPOCHS times, and at least once unless that makes over MOST_SHOWINGS.
USUAL_EPOCHS, ENOUGH_SHOWINGS, MOST_SHOWINGS = 20, 12_000, 60_000
SPIKES_PER_RESPONSE, FEWEST_SPIKES = 4, 60
RECALLED_AT_ONCE, BYTES_PER_WEIGHT = 4096, 200


class Settings(NamedTuple):
    """See `OlfactoryClassifier`."""

    receptors: int | None = None
    cluster_size: int = 1
    duration: int = 50
    epochs: float | None = None
    balance: float = 0.3

    def check(self) -> None:
        if self.receptors is not None:
            whole("receptors", self.receptors, 2, MOST_RECEPTORS)
        if self.epochs is not None:
            number("epochs", self.epochs, 0, 10_000, above=True)
        whole("cluster_size", self.cluster_size, 1, MOST_CELLS_IN_CLUSTER)
        whole("duration", self.duration, 30, 1000)
        number("balance", self.balance, 0, 1)


@contextmanager
def own_simulation(threads: int | None) -> Iterator[dict[str, Any]]:
    """Gives the options of `setup`, for a network apart from any that the user has open."""
    if world().size > 1:
        raise OptionError(f"The classifier runs in one process, not across MPI ranks. {SEPARATE_ADVICE}")
    with sim.isolated():
        yield {"threads": threads, "dtype": "float32", "device": "cpu", "record_to": None, "progress_bar": False}


def showings(chances: np.ndarray, epochs: float | None, rng: np.random.Generator) -> np.ndarray:
    """Rows in a random order, each as nearly as can be by its chance."""
    rows = len(chances)
    usual = min(USUAL_EPOCHS * rows, max(ENOUGH_SHOWINGS, rows), MOST_SHOWINGS)
    count, order = usual if epochs is None else max(1, round(epochs * rows)), rng.permutation(rows)
    require_memory(32.0 * count, f"Showing {count:,} rows")
    return rng.permutation(order[np.searchsorted(chances[order].cumsum(), (np.arange(count) + 0.5) / count)])


def design_for(receptors: int, classes: int, settings: Settings) -> Design:
    spikes = max(SPIKES_PER_RESPONSE * responding(receptors), FEWEST_SPIKES)
    # Where few respond, the strongest would otherwise pass the highest rate.
    spikes = min(spikes, responding(receptors) * int(settings.duration) // 5)
    return Design(receptors, classes, int(settings.cluster_size), int(settings.duration), spikes)


class Model(NamedTuple):
    codes: list[Code]
    gains: np.ndarray
    points: np.ndarray
    design: Design
    weights: np.ndarray

    @classmethod
    def trained(
        cls, columns: Columns, labels: np.ndarray, settings: Settings, seed: int, threads: int | None = None
    ) -> "Model":
        """`labels` number the classes from 0."""
        settings.check()
        sizes, rng = np.bincount(labels), np.random.default_rng(seed)
        if len(sizes) > MOST_CLASSES:
            raise OptionError(f"There are {len(sizes):,} classes, and the limit is {MOST_CLASSES:,}.")
        chances = sizes[labels] ** -float(settings.balance)
        # From here on only the rows that will be shown count.
        rows, order, times = np.unique(showings(chances / chances.sum(), settings.epochs, rng), False, True, True)
        codes, labels, chances = list(map(code_for, columns)), labels[rows], times / times.sum()
        features = features_of(codes, [values[rows] for values in columns], np.float32)
        gains = gains_for(features, labels, chances, rng)
        features *= gains.astype(np.float32)
        usual = max(
            min(round(RECEPTORS_PER_ROOT * len(rows) ** 0.5), USUAL_RECEPTORS), RECEPTORS_PER_CLASS * len(sizes)
        )
        points = neural_gas(features, chances, settings.receptors or usual, rng)
        design = design_for(len(points), len(sizes), settings)
        require_memory(BYTES_PER_WEIGHT * math.prod(design.weight_shape), "The classifier's network")
        with own_simulation(threads) as options, Bar("Learning", len(order)) as bar:
            weights = Learner(sim, design, responses(features, points), **options).learn(
                order, labels[order], bar.reach
            )
        return cls(codes, gains, points, design, weights)

    def responses(self, columns: Columns) -> Any:
        return responses(features_of(self.codes, columns, np.float64) * self.gains, self.points.astype(float))

    def scores(self, columns: Columns, threads: int | None = None) -> np.ndarray:
        """The spikes of each class's cluster, for each row. They do not depend on the other rows."""
        count, parts = len(columns[0]), []
        with own_simulation(threads) as options, Bar("Classifying", count) as bar:
            network = Recaller(sim, self.design, self.weights, **options)
            for first in range(0, count, RECALLED_AT_ONCE):
                bar.reach(first)
                parts.append(
                    network.recall(self.responses([each[first : first + RECALLED_AT_ONCE] for each in columns]))
                )
        return np.vstack(parts)

    def save(self, path: str | os.PathLike[str], notes: dict[str, Any]) -> None:
        """`notes` has the "classes" and the "columns" by name, and whatever else its owner needs."""
        header = {"codes": [code._asdict() for code in self.codes], "design": self.design._asdict(), "notes": notes}
        write_archive(
            path, KIND, VERSION, header, {"gains": self.gains, "points": self.points, "weights": self.weights}
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> tuple["Model", dict[str, Any]]:
        with opened(path, KIND, VERSION) as (header, arrays):
            codes, design, notes = list(map(code_from, header["codes"])), Design(**header["design"]), header["notes"]
            model = cls(codes, arrays["gains"], arrays["points"], design, arrays["weights"])
            width = sum(code.width for code in codes)
            found = model.gains.shape, model.points.shape, model.weights.shape, len(notes["classes"])
            if found != ((width,), (design.receptors, width), design.weight_shape, design.classes):
                raise ValueError("its parts do not fit together")
            return model, notes
