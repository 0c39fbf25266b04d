"""A gain for each feature, so that those which say nothing of the class do not swamp the distances.

This is neighbourhood components analysis (Goldberger et al., 2004) with a diagonal metric.
"""

import numpy as np

from isocortex.models.olfaction.receptors import squared_distances

STEPS, RATE = 30, 0.25
QUERIES, NEIGHBOURS = 256, 1024
# Priors, in rows of evidence: that the gains are alike, and that they are small.
ALIKE, SMALL = 5.0, 10.0
TINY = 1e-20


def gains_for(features: np.ndarray, labels: np.ndarray, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows are drawn by their `chances`. The largest gain is 1."""
    variances = features[:: 1 + len(labels) // (8 * NEIGHBOURS)].var(axis=0)
    if not variances.any() or len(variances) == 1:
        return np.ones(len(variances))
    shares, start = variances / variances.sum(), 0.5 / np.linalg.norm(variances)
    logs, momentum, power = np.zeros((3, len(variances)), np.float32)
    for step in range(STEPS):
        drawn = rng.permutation(rng.choice(len(labels), min(len(labels), NEIGHBOURS), replace=False, p=chances))
        slope = _slope(features[drawn], labels[drawn], start * np.exp(logs))
        slope -= (ALIKE * (logs - logs.mean()) + SMALL * np.exp(logs)) * shares / len(labels)
        momentum, power = 0.7 * momentum + 0.3 * slope, 0.9 * power + 0.1 * slope**2
        spread = np.sqrt((power + 0.3 * power.mean()) / (1 - 0.9 ** (step + 1)) + TINY)
        logs += RATE * min(1, 2.2 - 2 * step / STEPS) * momentum / spread
    return np.exp((logs - logs.max()) / 2).astype(float)


def _slope(rows: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the mean of 2 log(1 + chance that a row's neighbour shares its class), by the logarithm of each weight."""
    rows, count = rows - rows.mean(axis=0), min(len(rows), QUERIES)
    scaled = rows * np.sqrt(weights)
    distances = squared_distances(scaled[:count], scaled)
    np.fill_diagonal(distances, np.inf)
    picks = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -40))
    picks /= picks.sum(axis=1, keepdims=True)
    alike = picks * (labels[:count, None] == labels)
    right = alike.sum(axis=1, keepdims=True)
    pulls = (picks * right - alike) * (2 / count / (1 + right))
    return weights * (pulls.sum(axis=0) @ rows**2 - 2 * (pulls @ rows * rows[:count]).sum(axis=0))
