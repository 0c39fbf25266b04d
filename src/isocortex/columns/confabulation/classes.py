"""Classes of symbols that keep like company. Links between classes stand in where those between symbols are few."""

import os

import numpy as np

from isocortex.columns.confabulation.kernels.tables import Table

CLASSES = 256
ROUNDS = int(os.environ.get("ROUNDS", 6))
LEAST_COUNT = 3


def classes_of(pairs: Table, firsts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The class of unknown symbols, then that of each symbol.

    Each round moves every symbol to the class under which the classes of its neighbours are likeliest.
    """
    from scipy import sparse

    size, rare = len(totals), CLASSES - 1
    order = 1 + np.argsort(-totals[1:], kind="stable")
    classes = np.full(size, rare)
    classes[0], classes[order[: rare - 1]] = 0, np.arange(1, min(rare, size))
    movable = order[totals[order] >= LEAST_COUNT]
    after = sparse.csr_array((pairs.counts.astype(np.float32), pairs.targets, pairs.starts), (size, size))
    before = after.T.tocsr()
    for _ in range(ROUNDS):
        members = sparse.csr_array((np.ones(size, np.float32), classes, np.arange(size + 1)), (size, CLASSES))
        company = sparse.hstack([after @ members, before @ members], "csr")
        usual = company.sum(axis=0) + 1
        seen = (members.T @ company).toarray() + 100 * usual / usual.sum()
        fits = company[movable] @ np.log(seen / seen.sum(axis=1, keepdims=True)).T.astype(np.float32)
        classes[movable] = 1 + fits[:, 1:].argmax(axis=1)
    return np.concatenate([[rare], classes]).astype(np.uint8)


def class_gains(pairs: Table, triples: Table, firsts: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """How many times likelier each class is after two others than at all."""
    lasts = classes[pairs.targets]
    both = classes[firsts].astype(np.int32) * CLASSES + lasts
    keys = np.repeat(both * CLASSES, np.diff(triples.starts)) + lasts[triples.targets]
    three = np.bincount(keys, triples.counts, CLASSES**3).astype(np.float32).reshape((CLASSES,) * 3)
    two = np.bincount(both, pairs.counts, CLASSES**2).reshape(CLASSES, CLASSES)
    one = (two.sum(axis=0) + 1) / (two.sum() + CLASSES)
    two = _smoothed(two, one).astype(np.float32)
    return (_smoothed(three, two) / one.astype(np.float32)).ravel()


def _smoothed(counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    weight = 3 * np.count_nonzero(counts, axis=-1, keepdims=True).astype(counts.dtype) + 1
    return (counts + weight * otherwise) / (counts.sum(axis=-1, keepdims=True) + weight)
