"""Sparse binary patterns. Each generator gives a row of the places of its ones for each pattern."""

from collections.abc import Callable

import numpy as np
from scipy import sparse


def _distinct(draw: Callable[[int], np.ndarray], count: int, ones: int) -> np.ndarray:
    places = np.empty((ones, count), np.int32)
    for one, row in enumerate(places):
        row[:] = draw(count)
        again = np.flatnonzero((places[:one] == row).any(axis=0))
        while len(again):
            row[again] = draw(len(again))
            again = again[(places[:one, again] == row[again]).any(axis=0)]
    return places.T


def random(count: int, size: int, ones: int, rng: np.random.Generator) -> np.ndarray:
    return _distinct(lambda many: rng.integers(size, size=many, dtype=np.int32), count, ones)


def balanced(count: int, size: int, ones: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffles of all the bits, dealt out in turn, so that each bit is used about equally often."""
    each = size // ones
    shuffles = rng.permuted(np.tile(np.arange(size, dtype=np.int32), (-(-count // each), 1)), axis=1)
    return shuffles[:, : each * ones].reshape(-1, ones)[:count]


def skewed(count: int, size: int, ones: int, rng: np.random.Generator) -> np.ndarray:
    """The use of a bit falls with the square root of its number."""
    return _distinct(lambda many: (size * rng.random(many) ** 2).astype(np.int32), count, ones)


GENERATORS = {"random": random, "balanced": balanced, "skewed": skewed}


def as_rows(places: np.ndarray, size: int) -> sparse.csr_array:
    starts = np.arange(0, places.size + 1, places.shape[1], dtype=sparse.get_index_dtype(maxval=places.size + 1))
    return sparse.csr_array((np.ones(places.size, bool), places.ravel(), starts), (len(places), size))
