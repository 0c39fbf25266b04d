"""Markers that stand for themselves, and for no lost letter."""

import re

import numpy as np

from isocortex.columns.text.lexicon import Lexicon
from isocortex.columns.text.tokens import LOST_LETTER

# A word's last marker, where a sentence could end.
QUESTION = re.compile(r"""(?<![\w?'])([\w?']{1,60}+)(?<=\w\?)(?=["\u201d)]|\s+["\u201c]?[A-Z]|\s*\Z)""")


def without_literals(text: str, marker: str, lexicon: Lexicon) -> str:
    """The same length of text, without the markers of a break such as "* * *", and with true question marks as "!"."""
    one = re.escape(marker)
    text = re.sub(rf"(?m)^[ \t]*+(?:{one}[ \t]++){{2,}}+{one}?[ \t]*+(?=\r|$)", lambda line: " " * len(line[0]), text)
    return _with_questions(text, lexicon) if marker == "?" and text != text.lower() else text


def is_emphasised(pattern: str) -> bool:
    """Whether a pattern is letters between as many markers on each side, such as *very*."""
    stem = pattern.strip(LOST_LETTER)
    return LOST_LETTER not in stem and len(stem) > 2 and 2 * pattern.find(stem) == len(pattern) - len(stem)


def _with_questions(text: str, lexicon: Lexicon) -> str:
    """A last ? is a question mark if a commoner word fits without it than with it."""
    found = list(QUESTION.finditer(text))
    patterns = [each[1].lower().replace("?", LOST_LETTER) for each in found]
    queries, words, fits = lexicon.matches([*patterns, *(each[:-1] for each in patterns)], 1)
    weights = np.full(2 * len(found), -np.inf)
    weights[queries] = lexicon.weights[words] + fits
    letters = list(text)
    for each, with_letter, without in zip(found, *weights.reshape(2, -1), strict=True):
        if without >= with_letter:
            letters[each.end() - 1] = "!"
    return "".join(letters)
