"""The books, and damaged sentences drawn from them."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from isocortex.columns.text.tokens import tokenize
from isocortex.files.datasets import required_copy
from isocortex.files.texts import read_text

# A book's name starts with its author's. Constants were tuned on the first two authors, never on the others.
TUNING_AUTHORS = "gaskell", "meredith"
TEST_AUTHORS = "braddon", "c-bronte", "disraeli", "james", "ward"
SHORTEST, LONGEST = 5, 20


def books(authors: Sequence[str], by_them: bool = True) -> list[Path]:
    paths = sorted(required_copy("books", "INDEX.tsv").parent.glob("*.txt.xz"))
    return [path for path in paths if (path.name.partition("_")[0] in authors) == by_them]


def sentences_of(paths: Iterable[Path], bare: bool = True) -> list[str]:
    """Those of 5 to 20 words. Bare ones have no capitals and no punctuation."""
    found = []
    for text in (chunk for path in paths for chunk in read_text(path)):
        tokens = tokenize(text)
        firsts = np.flatnonzero(tokens.opens)
        for first, words in zip(firsts, tokens.sentences(), strict=True):
            if SHORTEST <= len(words) <= LONGEST:
                whole = " ".join(text[tokens.starts[first] : tokens.ends[first + len(words) - 1]].split())
                found.append(" ".join(words) if bare else f"{whole}.")
    return found


def drawn(items: Sequence[str], count: int, rng: np.random.Generator) -> list[str]:
    return [items[at] for at in rng.choice(len(items), min(count, len(items)), replace=False)]


def damaged(sentence: str, share: float, rng: np.random.Generator) -> str:
    lost = rng.random(len(sentence)) < share
    return "".join("*" if gone and letter.isalpha() else letter for letter, gone in zip(sentence, lost, strict=True))


def without_letters(model: Any, sentences: Sequence[str], share: float, rng: np.random.Generator) -> list[list[int]]:
    """The grades of a model that restores these sentences."""
    given = [damaged(sentence, share, rng) for sentence in sentences]
    return graded(sentences, given, model.restore("\n".join(given)).split("\n"))


def share_right(grades: np.ndarray) -> float:
    return float(grades[:, 0].sum() / max(1, grades[:, 1].sum()))


def graded(originals: Sequence[str], damaged: Sequence[str], restored: Sequence[str]) -> list[list[int]]:
    """For each damaged sentence, how many damaged words are right in any case, and how many there are."""
    grades = []
    for original, given, result in zip(originals, damaged, restored, strict=True):
        spans = [found.span() for found in re.finditer(r"[\w*'\u2019]+", given) if "*" in found[0]]
        grades.append([sum(original[a:b].lower() == result[a:b].lower() for a, b in spans), len(spans)])
    return [grade for grade in grades if grade[1]]
