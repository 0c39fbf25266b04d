"""Which features each conjunction cell listens to."""

import itertools
import math

import numpy as np

from isocortex.checks import whole

HIGHEST_ORDER = 8
Group = tuple[int, ...]


def feature_groups(features: int, order: int, most: int, rng: np.random.Generator) -> list[Group]:
    """Every single feature, and for each larger size up to `order`, all groups of that size or a sample of `most`."""
    order, most = whole("order", order, 1, HIGHEST_ORDER), whole("groups", most, 1, 100_000)
    groups: list[Group] = [(feature,) for feature in range(features)]
    for size in range(2, min(order, features) + 1):
        if math.comb(features, size) <= most:
            groups += itertools.combinations(range(features), size)
            continue
        sample: dict[Group, None] = {}
        while len(sample) < most:
            sample[tuple(sorted(rng.choice(features, size, replace=False).tolist()))] = None
        groups += sample
    return groups


def cell_count(groups: list[Group]) -> int:
    return sum(2 ** len(group) for group in groups)


def wishes(groups: list[Group]) -> np.ndarray:
    """Rows of a feature, a cell, and the value that the cell wants. A group has a cell for each pattern of values."""
    patterns = (zip(g, values, strict=True) for g in groups for values in itertools.product((0, 1), repeat=len(g)))
    return np.array([(feature, cell, value) for cell, pattern in enumerate(patterns) for feature, value in pattern])
