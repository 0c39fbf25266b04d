"""Classes of symbols that keep like company. Links between classes stand in where those between symbols are few."""

import numpy as np

from isocortex.columns.confabulation.kernels.tables import Table

MOST_CLASSES, ROUNDS, LEAST_COUNT = 256, 5, 3


def class_strengths(pairs: Table, triples: Table, firsts: np.ndarray, totals: np.ndarray) -> dict[str, np.ndarray]:
    """There are no more classes than would leave about one sighting for each triple of them."""
    count = min(MOST_CLASSES, len(totals) + 1, 3 + round(totals.sum() ** (1 / 3)))
    classes = _classes(pairs, totals, count)
    return {
        "classes": np.append(count - 1, classes).astype(np.uint8),
        "class_count": np.array([count], np.int32),
        "class_gains": _gains(pairs, triples, firsts, classes.astype(np.int32), count),
    }


def _classes(pairs: Table, totals: np.ndarray, count: int) -> np.ndarray:
    """Each round moves every symbol to the class under which the classes of its neighbours are likeliest.

    The first class is the end of a sequence, and the last starts with all the rarer symbols.
    """
    from scipy import sparse

    size, order = len(totals), 1 + np.argsort(-totals[1:], kind="stable")
    classes = np.full(size, count - 1)
    classes[0], classes[order[: count - 2]] = 0, np.arange(1, count - 1)
    movable = order[totals[order] >= LEAST_COUNT]
    after = sparse.csr_array((pairs.counts.astype(np.float32), pairs.targets, pairs.starts), (size, size))
    before = after.T.tocsr()
    for _ in range(ROUNDS):
        members = sparse.csr_array((np.ones(size, np.float32), classes, np.arange(size + 1)), (size, count))
        company = sparse.hstack([after @ members, before @ members], "csr")
        usual = company.sum(axis=0) + 1
        seen = (members.T @ company).toarray() + 100 * usual / usual.sum()
        fits = company[movable] @ np.log(seen / seen.sum(axis=1, keepdims=True)).T.astype(np.float32)
        classes[movable] = 1 + fits[:, 1:].argmax(axis=1)
    return classes


def _gains(pairs: Table, triples: Table, firsts: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    """How many times likelier each class is after two others than at all."""
    lasts = classes[pairs.targets]
    both = classes[firsts] * count + lasts
    keys = np.repeat(both * count, np.diff(triples.starts)) + lasts[triples.targets]
    three = np.bincount(keys, triples.counts, count**3).astype(np.float32).reshape(count, count, count)
    two = np.bincount(both, pairs.counts, count**2).reshape(count, count)
    one = (two.sum(axis=0) + 1) / (two.sum() + count)
    return (_smoothed(three, _smoothed(two, one).astype(np.float32)) / one.astype(np.float32)).ravel()


def _smoothed(counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    weight = 3 * np.count_nonzero(counts, axis=-1, keepdims=True).astype(counts.dtype) + 1
    return (counts + weight * otherwise) / (counts.sum(axis=-1, keepdims=True) + weight)
