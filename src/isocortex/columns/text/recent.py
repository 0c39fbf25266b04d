"""Short-term memory: words that a text has used are likely to come again, be they in the lexicon or not."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from isocortex.columns.text.lexicon import Lexicon

MOST_WORDS = 200_000
# The share of the expectation that comes from this text, and the number of words at which it is half of that.
MIX, HALF = 0.5, 2000


class Recent:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon, self._total = lexicon, 0.0
        self._known, self._novel = np.zeros(len(lexicon.weights)), Counter[str]()

    def note(self, words: Sequence[str], symbols: np.ndarray, counts: np.ndarray) -> None:
        """The words are distinct."""
        self._known[symbols[symbols >= 0]] += counts[symbols >= 0]
        self._novel.update({words[at]: counts[at] for at in np.flatnonzero(symbols < 0).tolist()})
        self._total += counts.sum()
        if len(self._novel) > MOST_WORDS:
            self._novel = Counter(dict(self._novel.most_common(MOST_WORDS // 2)))

    def boosts(self, symbols: np.ndarray) -> np.ndarray:
        """What to add to the evidence for these words of the lexicon."""
        return np.log(1 - self._mix() + self._shares(self._known[symbols]) / np.exp(self._lexicon.weights[symbols]))

    def novelties(self) -> Lexicon:
        """The words that the lexicon lacks, weighted by the log of their chance."""
        words = ["", *sorted(self._novel)]
        return Lexicon.of(words, np.log(1e-30 + self._shares(np.array([self._novel[word] for word in words]))))

    def _mix(self) -> float:
        return MIX * self._total / (self._total + HALF)

    def _shares(self, counts: np.ndarray) -> np.ndarray:
        return MIX * counts / (self._total + HALF)
