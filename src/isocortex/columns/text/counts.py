"""All that training keeps of a text: its lexicon and raw counts."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from isocortex.columns.confabulation.knowledge import Knowledge, counted, joined
from isocortex.columns.text.kernels.tokens import ENDED
from isocortex.columns.text.tokens import Tokens
from isocortex.errors import OptionError, TooLargeError

CASES = 3
# Counts have 32 bits, and so do words at their places.
MOST_TOKENS, MOST_WORDS = 2_000_000_000, 90_000_000
# Words counted at once. Links by position are about ten times as many.
BATCH = {"distance": 24_000_000, "position": 2_000_000}


@dataclass(frozen=True)
class Counts:
    """`words` are sorted, and the first is empty. `cases` counts how each was written inside a sentence."""

    words: list[str]
    stop_words: frozenset[str]
    cases: np.ndarray
    knowledge: Knowledge
    sentences: int
    tokens: int


def count_texts(texts: Sequence[Tokens], links: str, stop_words: frozenset[str], threads: int) -> Counts:
    words, places = _lexicon([text.words for text in texts])
    numbers = _chained((place[text.numbers] for place, text in zip(places, texts, strict=True)), np.int32)
    marks = _chained((text.marks[:-1] for text in texts), np.uint8)
    inside, lengths = marks < ENDED, _chained((text.lengths for text in texts), np.int64)
    written = (numbers * CASES + _chained((text.cases for text in texts), np.uint8))[inside]
    cases = np.bincount(written, minlength=CASES * len(words)).reshape(-1, CASES)
    knowledge = counted(links, numbers, lengths, _is_stop(words, stop_words), marks * inside, threads)
    return Counts(words, stop_words, cases, knowledge, len(lengths), len(numbers))


def add_counts(first: Counts, second: Counts, threads: int) -> Counts:
    if first.knowledge.links != second.knowledge.links:
        raise OptionError("A model with links by distance cannot be merged with one with links by position.")
    if first.stop_words != second.stop_words:
        raise OptionError("Models with different stop words cannot be merged.")
    if not (first.tokens and second.tokens):
        return first if first.tokens else second
    if (tokens := first.tokens + second.tokens) > MOST_TOKENS:
        raise TooLargeError(f"A model can hold the counts of up to {MOST_TOKENS:,} words of text.")
    words, places = _lexicon([first.words, second.words])
    cases = np.zeros((len(words), CASES), np.int64)
    for place, part in zip(places, (first, second), strict=True):
        cases[place] += part.cases
    knowledge = joined([first.knowledge, second.knowledge], places, _is_stop(words, first.stop_words), threads)
    return Counts(words, first.stop_words, cases, knowledge, first.sentences + second.sentences, tokens)


def batches(texts: Iterable[Tokens], links: str) -> Iterator[list[Tokens]]:
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        if (size := size + len(text.numbers)) >= BATCH[links]:
            yield batch
            batch, size = [], 0
    if size:
        yield batch


def _lexicon(lists: list[list[str]]) -> tuple[list[str], list[np.ndarray]]:
    """The sorted union, and where each list's words are in it."""
    words = sorted({"", *itertools.chain.from_iterable(lists)})
    if len(words) > MOST_WORDS:
        raise TooLargeError(f"A model can hold up to {MOST_WORDS:,} different words.")
    place = dict(zip(words, itertools.count())).__getitem__
    return words, [np.fromiter(map(place, each), np.int32, len(each)) for each in lists]


def _is_stop(words: list[str], stop_words: frozenset[str]) -> np.ndarray:
    return np.fromiter(map(stop_words.__contains__, words), bool, len(words))


def _chained(arrays: Iterable[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate([np.zeros(0, dtype), *arrays])
