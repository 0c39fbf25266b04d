"""Capitals and punctuation: what they tell about a damaged word, and how its lost letters are written."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from isocortex.columns.confabulation.kernels.states import NO_MARK
from isocortex.columns.text.kernels.tokens import AFTER_QUOTE, ENDED, HIDDEN, LOWER, TITLE, UPPER
from isocortex.columns.text.tokens import Tokens

# How words are written inside a sentence: rare ones, and those that the lexicon lacks.
RARE_CASES, UNKNOWN_CASES = np.array([0.85, 0.14, 0.01]), np.array([0.45, 0.52, 0.03])
SPEECH = re.compile("[,:]\\s+[\"'\u201c\u2018]")
SLIPS = np.array([0.002, 0.002, 0.001])


@dataclass(frozen=True)
class Style:
    """By token. Text with no capitals or no punctuation may have lost them, so there they are no evidence."""

    is_cased: np.ndarray
    is_shouted: np.ndarray
    opens_with_capital: np.ndarray
    # What each token's case says, which is HIDDEN for nothing, and the mark before it.
    cases: np.ndarray
    marks: np.ndarray

    @classmethod
    def of(cls, text: str, tokens: Tokens) -> Self:
        opens, cases, marks = tokens.opens, tokens.cases, tokens.marks.astype(np.int32)
        sentence = np.cumsum(opens) - 1

        def number(flags: np.ndarray) -> np.ndarray:
            return np.bincount(sentence, flags)

        is_punctuated = number((marks[1:] > 0) & (marks[1:] <= ENDED)) > 0
        has_capital, firsts = number((cases == TITLE) | (cases == UPPER)) > 0, cases[opens]
        # A sentence whose first letter is lost follows the habit of its like.
        votes = np.bincount(is_punctuated, np.where(firsts == HIDDEN, 0, np.where(firsts == LOWER, -1, 1)), 2)
        habit = votes[is_punctuated.astype(int)]
        is_capital = np.where(
            firsts == HIDDEN, np.where(habit, habit > 0, is_punctuated | has_capital), firsts != LOWER
        )
        is_cased = (has_capital | is_capital)[sentence]
        is_shouted = ((number(cases == UPPER) > 0) & (number(cases == LOWER) == 0))[sentence]
        capitals = opens & is_capital[sentence] | _opens_speech(text, tokens, sentence) & is_cased
        telling = np.where(is_cased & ~opens & ~capitals & ~is_shouted, cases, HIDDEN)
        marks = np.where(is_punctuated[sentence] & ~opens, marks[:-1], NO_MARK)
        return cls(is_cased, is_shouted, capitals, telling, marks)


def _opens_speech(text: str, tokens: Tokens, sentence: np.ndarray) -> np.ndarray:
    """Whether each token follows its sentence's first quote, as in: He said, "Come"."""
    quoted, found = np.flatnonzero(tokens.marks[:-1] == AFTER_QUOTE), np.zeros(len(sentence), bool)
    for token in quoted[np.diff(sentence[quoted], prepend=-1) > 0].tolist():
        found[token] = bool(SPEECH.fullmatch(text, tokens.ends[token - 1], tokens.starts[token]))
    return found


def case_chances(counts: np.ndarray, symbols: np.ndarray) -> np.ndarray:
    """For each symbol, the chance of each way of writing it, and then 1 for HIDDEN."""
    seen = counts[symbols] + RARE_CASES
    chances = np.where(symbols[:, None] < 0, UNKNOWN_CASES, seen / seen.sum(axis=1, keepdims=True) + SLIPS)
    return np.pad(chances, [(0, 0), (0, 1)], constant_values=1)


def written(shown: str, word: str, case: int, marker: str) -> str:
    """`shown` with its markers replaced by the letters of `word`."""
    if len(word) != len(shown):
        word = word.replace("'", "")
    return "".join([new if old == marker else old for old, new in zip(shown, in_case(word, case), strict=False)])


def in_case(word: str, case: int) -> str:
    """Always of the same length."""
    reach = len(word) if case == UPPER else int(case == TITLE)
    capitals = word[:reach].upper()
    return (capitals if len(capitals) == reach else word[:reach]) + word[reach:]
