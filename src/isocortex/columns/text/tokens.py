"""Words and sentences of a text. Training and recall cut it in the same way."""

import sys
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np

from isocortex.columns.text.kernels import tokens as kinds
from isocortex.columns.text.kernels.tokens import ENDED, Cutting, cut
from isocortex.engine.cpu.calls import Call

LOST_LETTER, LOST_WORD = chr(kinds.LOST_LETTER), chr(kinds.LOST_WORD)
ABBREVIATIONS = "mr mrs ms dr st messrs mme mlle rev capt col gen prof hon lt viz vs"
PUNCTUATION = {
    kinds.NEWLINE: "\n",
    kinds.RETURN: "\r",
    kinds.APOSTROPHE: "'\u2019",
    kinds.PERIOD: ".",
    kinds.EXCLAIM: "!?\u3002",
    kinds.COMMA: ",",
    kinds.PAUSE: ";:()\u2013\u2014\u2026",
    kinds.HYPHEN: "-\u2010",
    kinds.QUOTE: '"\u201c\u201d\u2018\u00ab\u00bb\u201e',
}
_PACKED = np.array([*(int.from_bytes(word.encode(), "little") for word in ABBREVIATIONS.split()), 0], np.int64)
# Filled in as characters are met.
_KINDS, _FOLDED = np.zeros(sys.maxunicode + 1, np.uint8), np.zeros(sys.maxunicode + 1, np.int32)


@dataclass(frozen=True)
class Tokens:
    """`words` are distinct and in lower case. The arrays have an entry for each token, and `marks` one more."""

    words: list[str]
    numbers: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    cases: np.ndarray
    marks: np.ndarray

    @property
    def opens(self) -> np.ndarray:
        """Whether each token is the first of its sentence."""
        return self.marks[:-1] >= ENDED

    @property
    def lengths(self) -> np.ndarray:
        """Of the sentences."""
        return np.diff(np.flatnonzero(self.opens), append=len(self.numbers))

    def sentences(self) -> list[list[str]]:
        words = np.array(self.words, object)[self.numbers]
        return [part.tolist() for part in np.split(words, np.flatnonzero(self.opens))[1:]]


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<i4")


def from_code_points(codes: np.ndarray) -> str:
    return codes.astype("<i4", copy=False).tobytes().decode("utf-32-le", "surrogatepass")


def tokenize(text: str, marker: str | None = None) -> Tokens:
    """With a `marker`, it stands for a lost letter, and [?] for a lost word."""
    codes = code_points(text + "\0\0\0")
    _learn(np.unique(codes[codes > 127]).tolist())
    # Only "[?]" can follow another token with nothing between.
    most = len(text) * 2 // 3 + 2
    slots = np.zeros(1 << most.bit_length(), np.int32)
    spelled, spelled_starts = np.zeros(len(text) + 2, np.int32), np.zeros(most + 1, np.int32)
    starts, ends, numbers = (np.zeros(most, np.int32) for _ in range(3))
    marks, cases, totals = np.zeros(most, np.uint8), np.zeros(most, np.uint8), np.zeros(2, np.int64)
    given: Any = codes, _KINDS, _FOLDED, ord(marker) if marker else -1, _PACKED, len(slots) - 1, slots, spelled
    found: Any = spelled_starts, starts, ends, numbers, marks, cases, totals
    Call(cut, Cutting(*given, *found))(len(text))
    count, words = totals[0], from_code_points(spelled[: totals[1]]).split("\0")[:-1]
    numbers, starts, ends = (each[:count].copy() for each in (numbers, starts, ends))
    return Tokens(words, numbers, starts, ends, cases[:count].copy(), marks[: count + 1].copy())


def _learn(codes: list[int]) -> None:
    for code in codes:
        character = chr(code)
        lower = "'" if character in PUNCTUATION[kinds.APOSTROPHE] else character.lower()[0]
        if unicodedata.category(character)[0] in "LMN":
            kind = kinds.CAPITAL if lower != character else kinds.SMALL if character.islower() else kinds.CASELESS
        else:
            otherwise = kinds.SPACE if character.isspace() else kinds.OTHER
            kind = next((kind for kind, members in PUNCTUATION.items() if character in members), otherwise)
        _KINDS[code], _FOLDED[code] = kind, ord(lower)


_learn(list(range(128)))
