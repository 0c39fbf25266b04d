"""Words by their spelling."""

import bisect
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from isocortex.columns.confabulation.kernels.states import UNKNOWN
from isocortex.columns.text.kernels.spellings import LONGEST, Matching, Planting, Shortlist, Tree, match, plant
from isocortex.columns.text.tokens import code_points, from_code_points
from isocortex.columns.threads import in_parts
from isocortex.engine.cpu.calls import Call
from isocortex.engine.native.lanes import ELEMENTS
from isocortex.ranges import starts_of

ELISION = 5.0


@dataclass(frozen=True)
class Lexicon:
    """Sorted words, each ending in a zero in `spelled`, and each with a weight: the log of its share of the text."""

    spelled: np.ndarray
    weights: np.ndarray
    tree: Tree

    @classmethod
    def of(cls, words: Sequence[str], weights: np.ndarray) -> Self:
        spelled, weights = _spelled(words), weights.astype(np.float32)
        arrays: Any = [np.zeros(len(spelled), ELEMENTS[kind]) for kind in Tree.__annotations__.values()]
        path, total = np.zeros(LONGEST, np.int32), np.zeros(1, np.int64)
        parts: Any = spelled, weights, Tree(*arrays), path, total
        Call(plant, Planting(*parts))(len(words))
        return cls(spelled, weights, Tree(*(each[: total[0]] for each in arrays)))

    @functools.cached_property
    def words(self) -> list[str]:
        return from_code_points(self.spelled).split("\0")[:-1]

    def numbers(self, words: Sequence[str]) -> np.ndarray:
        """Each word's place, or UNKNOWN."""
        known, last = self.words, len(self.words) - 1
        places = (bisect.bisect_left(known, word, 0, last) for word in words)
        return np.array([at if known[at] == word else UNKNOWN for at, word in zip(places, words, strict=True)], int)

    def matches(self, patterns: Sequence[str], most: int, threads: int = 1) -> tuple[np.ndarray, ...]:
        """The `most` commonest words that fit each pattern: their patterns, themselves, and the log of each fit."""
        found = shortlists(len(patterns), most)
        given: Any = self.tree, len(self.tree.words), _spelled(patterns), starts_of([len(p) + 1 for p in patterns])

        def work(first: int, last: int) -> None:
            Call(match, Matching(*given, ELISION, found, np.zeros(LONGEST + 2, np.int32)))(first, last)  # type: ignore

        in_parts(work, len(patterns), threads, 256)
        return self.listed(found)

    def listed(self, found: Shortlist) -> tuple[np.ndarray, ...]:
        """The queries, the words, and their scores without their weights."""
        queries, ranks = np.nonzero(np.arange(found.most) < found.sizes[:, None])
        words = found.words[queries * found.most + ranks]
        return queries, words, found.scores[queries * found.most + ranks] - self.weights[words]


def shortlists(queries: int, most: int) -> Shortlist:
    rows: Any = np.zeros(queries, np.int32), np.zeros(queries * most, np.int32), np.zeros(queries * most, np.float32)
    return Shortlist(most, *rows)


def _spelled(words: Sequence[str]) -> np.ndarray:
    return code_points("\0".join([*words, ""]))
