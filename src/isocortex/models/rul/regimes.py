"""Find the operating regimes that a fleet switches among, such as altitudes or speeds, from its readings alone."""

import numpy as np

MOST_REGIMES, SAMPLED_ROWS, FEWEST_ROWS, ROUNDS = 12, 3000, 30, 10
# One more regime is real if it divides the typical column's variance by this. Cutting a bell curve in two gives 2.75.
SHARP_DROP, LEAST_VARIANCE = 3.0, 1e-4
# Clusters that explain more of the life left than this are stages of wear.
MOST_LIFE_EXPLAINED = 0.1


def nearest(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.argmin((centres**2).sum(axis=1) - 2 * values @ centres.T, axis=1)


def _means(values: np.ndarray, regimes: np.ndarray) -> np.ndarray:
    return np.array([values[regimes == regime].mean(axis=0) for regime in np.unique(regimes)])


def find_regimes(values: np.ndarray, lives: np.ndarray) -> np.ndarray:
    """Their centres, by k-means on standardised readings, adding each centre at the far end of the widest cluster."""
    rows = np.random.default_rng(0).permutation(len(values))[:SAMPLED_ROWS]
    values, lives = values[rows], lives[rows]
    best = centres = values.mean(axis=0, keepdims=True)
    regimes, before = np.zeros(len(values), int), 1.0
    for _ in range(MOST_REGIMES - 1):
        distances = ((values - centres[regimes]) ** 2).sum(axis=1)
        widest = np.flatnonzero(regimes == np.bincount(regimes, distances).argmax())
        far = widest[np.argsort(distances[widest])[-1 - len(widest) // 20]]
        centres = np.vstack([centres, values[far]])
        for _ in range(ROUNDS):
            regimes = np.unique(nearest(values, centres), return_inverse=True)[1]
            centres = _means(values, regimes)
        left = np.exp(np.log((values - centres[regimes]).var(axis=0) + LEAST_VARIANCE).mean())
        is_wear = _means(lives, regimes)[regimes].var() > MOST_LIFE_EXPLAINED * lives.var()
        if before > SHARP_DROP * left and np.bincount(regimes).min() >= FEWEST_ROWS and not is_wear:
            best = centres
        before = left
    return best
