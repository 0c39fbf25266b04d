"""The word layer: confabulation over letters and letter pairs, which spells words that the lexicon lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from isocortex.columns.confabulation.kernels.states import ANY, UNKNOWN
from isocortex.columns.confabulation.knowledge import counted
from isocortex.columns.confabulation.recall import Confabulator, Lattice
from isocortex.columns.confabulation.strengths import strengths_of
from isocortex.columns.text.kernels.tokens import LOST_LETTER
from isocortex.columns.text.tokens import code_points, from_code_points
from isocortex.ranges import starts_of


@dataclass(frozen=True)
class Letters:
    """`alphabet` is sorted, and starts with zero."""

    alphabet: np.ndarray
    confabulator: Confabulator

    @classmethod
    def of(cls, words: Sequence[str], links: str, threads: int = 1) -> Self:
        """Each word counts once, however common: a new word is more like the rare ones."""
        codes, lengths = code_points("".join(words)), np.array([len(word) for word in words if word], np.int64)
        alphabet = np.flatnonzero(np.bincount(np.append(codes, 0))).astype(np.int32)
        is_barred = np.array([code and not chr(code).isalpha() for code in alphabet.tolist()], bool)
        # Far links tell nothing about letters.
        is_stop = np.full(len(alphabet), links == "distance")
        knowledge = counted(links, np.searchsorted(alphabet, codes), lengths, is_stop, None, threads)
        return cls(alphabet, Confabulator(knowledge, strengths_of(knowledge, is_barred, threads)))

    def symbols(self, codes: np.ndarray) -> np.ndarray:
        places = np.minimum(np.searchsorted(self.alphabet, codes), len(self.alphabet) - 1)
        return np.where(self.alphabet[places] == codes, places, np.where(codes == LOST_LETTER, ANY, UNKNOWN))

    def spell(self, patterns: Sequence[str], threads: int = 1) -> tuple[list[str], np.ndarray]:
        """The patterns with their lost letters filled in, and the log of each spelling's chance."""
        codes, lengths = code_points("".join(patterns)), np.array([len(each) for each in patterns], np.int64)
        lattice = Lattice(lengths, np.ones(len(codes), int), self.symbols(codes), np.zeros(len(codes)))
        choices = self.confabulator.choose(lattice, 1, threads)
        chosen = choices.symbols[:, 0]
        text, starts = from_code_points(np.where(chosen > 0, self.alphabet[chosen], codes)), starts_of(lengths).tolist()
        return [text[start:end] for start, end in zip(starts, starts[1:], strict=False)], choices.totals
