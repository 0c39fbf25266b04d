"""The word layer: confabulation over letters and letter pairs, which spells words that the lexicon lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from isocortex.columns.confabulation.kernels.by_position import SPAN
from isocortex.columns.confabulation.kernels.states import ANY, UNKNOWN
from isocortex.columns.confabulation.knowledge import counted
from isocortex.columns.confabulation.recall import Confabulator, Lattice
from isocortex.columns.confabulation.strengths import strengths_of
from isocortex.columns.text.kernels.tokens import LOST_LETTER
from isocortex.columns.text.tokens import code_points, from_code_points
from isocortex.ranges import starts_of


@dataclass(frozen=True)
class Letters:
    """`alphabet` is sorted, and starts with zero. With links by position, each length of word has its own symbols."""

    alphabet: np.ndarray
    confabulator: Confabulator

    @classmethod
    def of(cls, words: Sequence[str], links: str, threads: int = 1) -> Self:
        """Each word counts once, however common: a new word is more like the rare ones."""
        codes, lengths = code_points("".join(words)), np.array([len(word) for word in words if word], np.int64)
        alphabet = np.flatnonzero(np.bincount(np.append(codes, 0))).astype(np.int32)
        is_barred = np.array([code and not chr(code).isalpha() for code in alphabet.tolist()], bool)
        # Far links tell nothing about letters.
        is_barred = np.tile(is_barred, _kinds(links))
        is_stop = np.full(len(is_barred), links == "distance")
        symbols = np.searchsorted(alphabet, codes) + len(alphabet) * _kind(lengths, links)
        knowledge = counted(links, symbols, lengths, is_stop, None, threads)
        return cls(alphabet, Confabulator(knowledge, strengths_of(knowledge, is_barred, threads)))

    def symbols(self, codes: np.ndarray) -> np.ndarray:
        places = np.minimum(np.searchsorted(self.alphabet, codes), len(self.alphabet) - 1)
        return np.where(self.alphabet[places] == codes, places, np.where(codes == LOST_LETTER, ANY, UNKNOWN))

    def spell(self, patterns: Sequence[str], threads: int = 1) -> tuple[list[str], np.ndarray]:
        """The patterns with their lost letters filled in, and the log of each spelling's chance."""
        codes, lengths = code_points("".join(patterns)), np.array([len(each) for each in patterns], np.int64)
        symbols = self.symbols(codes)
        symbols += (symbols > 0) * len(self.alphabet) * _kind(lengths, self.confabulator.knowledge.links)
        lattice = Lattice(lengths, np.ones(len(codes), int), symbols, np.zeros(len(codes)))
        choices = self.confabulator.choose(lattice, 1, threads)
        chosen = choices.symbols[:, 0]
        text, starts = (
            from_code_points(np.where(chosen > 0, self.alphabet[chosen % len(self.alphabet)], codes)),
            starts_of(lengths).tolist(),
        )
        return [text[start:end] for start, end in pairwise(starts)], choices.totals


def _kinds(links: str) -> int:
    return SPAN if links == "position" else 1


def _kind(lengths: np.ndarray, links: str) -> np.ndarray:
    """For each letter of words of these lengths."""
    return np.repeat(np.minimum(lengths, _kinds(links)) - 1, lengths)
