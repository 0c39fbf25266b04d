"""The task of Shepard, Hovland and Jenkins (1961): six ways to halve eight items of three binary features."""

import numpy as np

from isocortex.checks import whole
from isocortex.errors import OptionError
from isocortex.models.categories.learner import CategoryLearner

ITEMS = (np.arange(8)[:, None] >> [2, 1, 0]) & 1
# The items of one category.
TYPES = {
    "I": (0, 1, 2, 3),
    "II": (0, 1, 6, 7),
    "III": (0, 1, 2, 5),
    "IV": (0, 1, 2, 4),
    "V": (0, 1, 2, 7),
    "VI": (0, 3, 5, 6),
}
# From easiest to hardest. People find types of one rank about equally hard.
HUMAN_RANKS = {"I": 1, "II": 2, "III": 3, "IV": 3, "V": 3, "VI": 4}


def learning_curve(kind: str, blocks: int = 16, seed: int = 0) -> np.ndarray:
    """A new learner's share of errors in each block of 16 trials, which shows all the items twice, shuffled."""
    if kind not in TYPES:
        raise OptionError(f"The type must be one of {', '.join(TYPES)}, not {kind!r}.")
    twice = np.tile(np.arange(8), (whole("blocks", blocks, 1, 10_000), 2))
    shown = np.random.default_rng(whole("seed", seed, 0, 2**32 - 1)).permuted(twice, axis=1).ravel()
    labels = np.isin(shown, TYPES[kind])
    learner = CategoryLearner(random_state=seed, threads=1).partial_fit(ITEMS[shown], labels)
    return (learner.guesses_ != labels).reshape(blocks, -1).mean(axis=1)
