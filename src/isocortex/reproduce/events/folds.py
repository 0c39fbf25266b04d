"""Cross-validation on Poker-DVS. Each fold's network is trained once, and kept for all experiments."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from isocortex.errors import FileError
from isocortex.events import ConvNet, Decision
from isocortex.models.event_convnet import CARDS, UNSIGNED_CARDS, search, train
from isocortex.models.event_convnet.datasets import Labelled, load_cards
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.version import version

FOLDS = 5
_cards = functools.cache(load_cards)


def events_version() -> str:
    return version("events", "events", "models/event_convnet")


class Fold(NamedTuple):
    """Trials beyond the fifth are the folds of further partitions."""

    study: Study
    number: int
    training: Labelled
    test: Labelled

    def model(self, signed: bool = True) -> ConvNet:
        """Kernels and parameters come from the training part alone."""
        folder = self.study.made(Path("trials", f"events-networks-{self.study.seed}-{events_version()}"))
        path = folder / f"{'signed' if signed else 'unsigned'}-{self.number}.npz"
        with contextlib.suppress(FileError):
            return ConvNet.load(path)
        rng = self.study.random("events-networks", self.number)
        model = train(*self.training, CARDS if signed else UNSIGNED_CARDS, rng)
        search(model, *self.training, seed=rng)
        model.save(path)
        return model


def over_folds(study: Study, name: str, run: Callable[[Fold, np.random.Generator], Trial]) -> list[Trial]:
    def trial(number: int, rng: np.random.Generator) -> Trial:
        cards, seed = _cards(), int(study.random("events-folds", number // FOLDS).integers(2**31))
        parts = list(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(cards.labels, cards.labels))
        return run(Fold(study, number, *map(cards.take, parts[number % FOLDS])), rng)

    return study.trials(name, FOLDS, events_version(), trial)


def are_right(decisions: list[Decision], labels: list[str]) -> list[bool]:
    return [decision.label == label for decision, label in zip(decisions, labels, strict=True)]


def tested(model: ConvNet, data: Labelled) -> list[bool]:
    return are_right(list(map(model.classify, data.recordings)), data.labels)
