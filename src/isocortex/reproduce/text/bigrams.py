"""A plain bigram Viterbi decoder, to measure confabulation against."""

import functools
import re
from collections import defaultdict
from itertools import pairwise

import numpy as np
from scipy import sparse

from isocortex.columns import TextModel

DISCOUNT, MOST_CANDIDATES = 0.75, 200


class Bigrams:
    """Interpolated Kneser-Ney on a model's counts of word pairs, for sentences without capitals or punctuation."""

    def __init__(self, model: TextModel) -> None:
        pairs, self._words = model.layers.counts.knowledge.tables["pairs"], model.layers.counts.words
        self._counts = sparse.csr_array((pairs.counts, pairs.targets, pairs.starts), (len(self._words),) * 2)
        self._totals, self._followers = self._counts.sum(axis=1), np.diff(pairs.starts)
        self._novelty = np.bincount(pairs.targets) / len(pairs.targets)
        self._numbers, by_length = {word: number for number, word in enumerate(self._words)}, defaultdict(list)
        for number in np.argsort(-self._totals):
            by_length[len(self._words[number])].append(self._words[number])
        self._listings = {length: "\n".join(words) for length, words in by_length.items()}

    def restore(self, text: str) -> str:
        return "\n".join(self._sentence(line.split()) for line in text.split("\n"))

    @functools.cache  # noqa: B019
    def _candidates(self, pattern: str) -> np.ndarray:
        """A word that fits nothing is -1."""
        if "*" not in pattern:
            return np.array([self._numbers.get(pattern, -1)])
        found = re.findall(f"^{pattern.replace('*', '[a-z]')}$", self._listings.get(len(pattern), ""), re.MULTILINE)
        return np.array([self._numbers[word] for word in found[:MOST_CANDIDATES]] or [-1])

    def _sentence(self, patterns: list[str]) -> str:
        columns = [np.array([0]), *map(self._candidates, patterns), np.array([0])]
        scores, backs = np.zeros(1), list[np.ndarray]()
        for before, after in pairwise(columns):
            chances = np.tile(self._novelty[after], (len(before), 1))
            if min(before[0], after[0]) >= 0:
                seen = np.maximum(self._counts[before[:, None], after].toarray() - DISCOUNT, 0)
                chances = (seen + DISCOUNT * self._followers[before, None] * chances) / self._totals[before, None]
            totals = scores[:, None] + np.log(chances)
            scores, backs = totals.max(axis=0), [*backs, totals.argmax(axis=0)]
        best, words = 0, []
        for pattern, column, back in zip(patterns[::-1], columns[-2::-1], backs[::-1], strict=False):
            best = back[best]
            words.append(self._words[column[best]] if column[best] >= 0 else pattern)
        return " ".join(words[::-1])
