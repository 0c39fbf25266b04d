"""The report's tests on sentences that were trained, with its position-specific links (4.1.5.5 and 4.1.7)."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from isocortex.columns import TextModel
from isocortex.columns.confabulation.kernels.by_position import SPAN
from isocortex.columns.text.letters import Letters
from isocortex.columns.text.tokens import LOST_LETTER, tokenize
from isocortex.files.texts import read_text
from isocortex.memory import free_bytes
from isocortex.reproduce.findings import Finding, proportion, resampled
from isocortex.reproduce.plots import OTHER, OURS, accuracy_by
from isocortex.reproduce.study import Study, Trial
from isocortex.reproduce.text.books import SHORTEST, TEST_AUTHORS, books, drawn, share_right, without_letters
from isocortex.reproduce.text.unseen import trained_model
from isocortex.reproduce.version import version

FIRST_BOOK, SENTENCES = "c-bronte_jane-eyre", 1000
DEPTHS = 1, 4, 16, 70
# At the peak of the last merge.
BYTES_PER_BOOK = 130e6
DICTIONARY, MOST_MISSING = 58_000, 8


class Corpus:
    """The trained sentences, for grading only. Long ones count as the pieces that were trained."""

    def __init__(self) -> None:
        self.by_length: dict[int, list[np.ndarray]] = defaultdict(list)
        self._numbers: dict[str, int] = {}

    def add(self, paths: Sequence[Path]) -> None:
        for path in paths:
            rows = defaultdict(list)
            for piece in pieces_of(path):
                rows[len(piece)].append([self._numbers.setdefault(word, len(self._numbers)) for word in piece])
            for length, own in rows.items():
                self.by_length[length] = [np.vstack([*self.by_length[length], own]).astype(np.int32, order="F")]

    def most_right(self, given: list[str], result: list[str]) -> int:
        """Of the words filled in, the most that agree with one trained sentence which fits what was given."""
        rows = self.by_length[len(given)][0]
        for place, word in enumerate(given):
            if word != "[?]":
                rows = rows[rows[:, place] == self._numbers[word]]
        return (
            int((rows == [self._numbers.get(word, -1) for word in result]).sum(axis=1).max())
            - len(given)
            + given.count("[?]")
        )


def pieces_of(path: Path) -> list[list[str]]:
    sentences = (words for text in read_text(path) for words in tokenize(text).sentences())
    return [words[at : at + SPAN] for words in sentences for at in range(0, len(words), SPAN)]


def _book_order(first: str) -> list[Path]:
    paths = books([], by_them=False)
    return sorted(
        (paths[at] for at in np.random.default_rng(0).permutation(len(paths))), key=lambda p: first not in p.name
    )


def _sample(path: Path, rng: np.random.Generator) -> list[str]:
    return drawn([" ".join(piece) for piece in pieces_of(path) if len(piece) >= SHORTEST], SENTENCES, rng)


def completion(study: Study) -> Finding:
    """Test 1: finish trained sentences from their first words."""
    paths = books(TEST_AUTHORS)

    def run(number: int, rng: np.random.Generator) -> Trial:
        path = paths[number % len(paths)]
        model, known = TextModel("position", threads=study.threads).train(path), set(map(" ".join, pieces_of(path)))
        outcomes = []
        for sentence in _sample(path, rng)[:300]:
            given = int(rng.integers(1, len(sentence.split())))
            result = model.complete(" ".join(sentence.split()[:given]))[0]
            outcomes.append([given, result in known, result == sentence])
        return {"outcomes": outcomes}

    outcomes = [
        each for done in study.trials("text-completion", len(paths), _version(), run) for each in done["outcomes"]
    ]
    note = f"Against the one original sentence (Metric 1): {np.mean([each[2] for each in outcomes]):.1%}."
    draw = accuracy_by("Words given (8: or more)", [(min(given, 8), right) for given, right, _ in outcomes])
    return Finding("whole trained sentences (Metric 2)", 0.8, 0.8, proportion(each[1] for each in outcomes), draw, note)


@functools.cache
def _by_depth(study: Study, first: str = FIRST_BOOK) -> Trial:
    depths = [depth for depth in DEPTHS if depth * BYTES_PER_BOOK < free_bytes()] or [1]

    def run(_: int, rng: np.random.Generator) -> Trial:
        paths, model, corpus, results = _book_order(first), TextModel("position", threads=study.threads), Corpus(), {}
        sentences = _sample(paths[0], rng)
        for done, depth in zip([0, *depths], depths, strict=False):
            model.train(paths[done:depth])
            corpus.add(paths[done:depth])
            results[str(depth)] = {str(share): _deleted(model, corpus, sentences, share, rng) for share in (0.2, 0.6)}
            results[str(depth)]["letters"] = without_letters(model, sentences, 0.2, rng)
        return results

    return study.trials(f"text-depths-{first}-{depths[-1]}", 1, _version(), run)[0]


def _deleted(model: TextModel, corpus: Corpus, sentences: list[str], share: float, rng: np.random.Generator) -> list:
    given = []
    for words in map(str.split, sentences):
        lost = rng.choice(len(words), round(share * len(words)), replace=False)
        given.append(["[?]" if place in lost else word for place, word in enumerate(words)])
    results = model.restore("\n".join(map(" ".join, given))).split("\n")
    return [
        [corpus.most_right(words, line.split()), words.count("[?]")] for words, line in zip(given, results, strict=True)
    ]


def _worst(study: Study, kinds: dict[str, str], measure: str) -> Finding:
    results = _by_depth(study)
    shares = {(kind, depth): share_right(np.array(own[kind])) for depth, own in results.items() for kind in kinds}
    kind, depth = min(shares, key=shares.__getitem__)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for (own, label), colour in zip(kinds.items(), (OURS, OTHER), strict=False):
            axes.plot(list(results), [shares[own, each] for each in results], "o-", color=colour, label=label)
        axes.axhline(0.99, color="grey", linestyle=":")
        axes.set(xlabel="Books trained", ylabel="Share of damaged words restored", ylim=(None, 1.002))
        axes.legend()

    rows = (f"{label}: " + ", ".join(f"{shares[own, each]:.2%}" for each in results) for own, label in kinds.items())
    note = f"After {', '.join(results)} books. {'. '.join(rows)}."
    return Finding(measure, 0.99, 0.99, resampled(share_right, results[depth][kind]), draw, note)


def deletions(study: Study) -> Finding:
    """Test 2: restore words deleted from trained sentences, after ever more books."""
    return _worst(study, {"0.2": "20% deleted", "0.6": "60% deleted"}, "deleted words restored, in the worst case")


def letters(study: Study) -> Finding:
    """Restore trained sentences with 20% of their letters missing."""
    return _worst(study, {"letters": "20% of letters missing"}, "damaged words restored, at the worst depth")


def words(study: Study) -> Finding:
    """The word layer alone: words of a dictionary with one to eight letters missing (figure 37)."""

    def run(_: int, rng: np.random.Generator) -> Trial:
        lexicon = trained_model(study).layers.lexicon
        common = (lexicon.words[at] for at in np.argsort(-lexicon.weights, kind="stable"))
        dictionary = [word for word in common if word.isascii() and word.isalpha() and len(word) <= SPAN][:DICTIONARY]
        originals, patterns = drawn([word for word in dictionary if len(word) > 1], 5000, rng), []
        for word in originals:
            counts = [count for count in range(1, MOST_MISSING + 1) if 0.1 <= count / len(word) <= 0.9]
            lost = rng.choice(len(word), rng.choice(counts), replace=False)
            patterns.append("".join(LOST_LETTER if place in lost else letter for place, letter in enumerate(word)))
        spelled, known = Letters.of(dictionary, "position").spell(patterns, study.threads or 1)[0], set(dictionary)
        rows = zip(patterns, spelled, originals, strict=True)
        return {"outcomes": [[pattern.count(LOST_LETTER), new in known, new == old] for pattern, new, old in rows]}

    outcomes = np.array([each for done in study.trials("text-words", 1, _version(), run) for each in done["outcomes"]])

    def draw(figure: Figure) -> None:
        axes, counts = figure.subplots(), np.unique(outcomes[:, 0])
        for column, label, colour in ((1, "not a word of the dictionary", OURS), (2, "not the original word", OTHER)):
            errors = [1 - outcomes[outcomes[:, 0] == count, column].mean() for count in counts]
            axes.plot(counts, errors, "o-", color=colour, label=label)
        axes.set(xlabel="Letters missing", ylabel="Share of errors")
        axes.legend()

    note = f"The very word that was damaged: {outcomes[:, 2].mean():.1%}."
    return Finding("words completed to one in the dictionary", 0.94, 0.94, proportion(outcomes[:, 1]), draw, note)


def _version() -> str:
    return version("text", "columns")
