"""Restore lost letters and words."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from isocortex.checks import whole
from isocortex.columns.confabulation.kernels.states import ANY, UNKNOWN
from isocortex.columns.confabulation.recall import Choices, Lattice
from isocortex.columns.text.kernels.spellings import LONGEST
from isocortex.columns.text.kernels.tokens import HIDDEN, LOWER, TITLE, UPPER
from isocortex.columns.text.layers import Layers
from isocortex.columns.text.lexicon import ELISION, Lexicon
from isocortex.columns.text.literals import is_emphasised, without_literals
from isocortex.columns.text.recent import Recent
from isocortex.columns.text.style import Style, case_chances, in_case, written
from isocortex.columns.text.tokens import LOST_LETTER, LOST_WORD, Tokens, tokenize
from isocortex.errors import OptionError
from isocortex.ranges import spread, starts_of

MOST_CANDIDATES = {"distance": 48, "position": 2048}
MOST_ALTERNATIVES, MOST_NOVELTIES = 100, 4
# The letter layer spells a word afresh if the log of the share of every word that fits is below this.
RARE, UNSPELLED = -14.0, -60.0


class Repair(NamedTuple):
    """A damaged word at `text[start:end]`, and what it may be, best first, each with its chance."""

    start: int
    end: int
    alternatives: list[tuple[str, float]]


@dataclass(frozen=True)
class Restored:
    text: str
    repairs: list[Repair] = field(repr=False)


class Options(NamedTuple):
    """What each distinct word of a text may be. `spellings` number the lexicon's words, and then the `extra` ones."""

    owners: np.ndarray
    symbols: np.ndarray
    spellings: np.ndarray
    evidence: np.ndarray


class Restorer:
    """It remembers the undamaged words of all the text that it has been given."""

    def __init__(self, layers: Layers, marker: str, alternatives: int, threads: int) -> None:
        if not isinstance(marker, str) or len(marker) != 1 or marker.isspace() or marker.isalpha() or marker in "\0[]":
            raise OptionError(f"The marker must be one character, and no letter, space or bracket, not {marker!r}.")
        self._layers, self._marker, self._threads = layers, marker, threads
        self._most, self._recent = whole("alternatives", alternatives, 0, MOST_ALTERNATIVES), Recent(layers.lexicon)

    def __call__(self, text: str) -> Restored:
        tokens = tokenize(without_literals(text, self._marker, self._layers.lexicon), self._marker)
        is_damaged = np.array([_is_damaged(word) for word in tokens.words], bool)
        symbols = self._layers.lexicon.numbers(tokens.words)
        self._remember(tokens, symbols, is_damaged)
        if not is_damaged.any():
            return Restored(text, [])
        options, extra = self._options(tokens, symbols, is_damaged)
        style, sizes = Style.of(text, tokens), np.bincount(options.owners)
        is_wanted = np.repeat(np.add.reduceat(is_damaged[tokens.numbers], np.flatnonzero(tokens.opens)), tokens.lengths)
        wanted = np.flatnonzero(is_wanted)
        words = tokens.numbers[wanted]
        picks, owners = spread(starts_of(sizes)[words], sizes[words], np.int64), np.repeat(wanted, sizes[words])
        cases = np.log(case_chances(self._layers.counts.cases, options.symbols))
        lattice = Lattice(
            tokens.lengths[is_wanted[tokens.opens] > 0],
            sizes[words],
            options.symbols[picks],
            options.evidence[picks] + cases[picks, style.cases[owners]],
            style.marks[owners],
        )
        choices = self._layers.sentences.choose(lattice, max(self._most, 8) if self._most else 1, self._threads)
        choices = choices.of(is_damaged[words])
        spellings = options.spellings[picks[choices.candidates]]
        spellings = np.where(spellings == ANY, choices.symbols, spellings)
        return self._rewritten(text, tokens, style, wanted[is_damaged[words]], choices, spellings, extra)

    def _remember(self, tokens: Tokens, symbols: np.ndarray, is_damaged: np.ndarray) -> None:
        counts, lengths = np.bincount(tokens.numbers), np.array([len(word) for word in tokens.words])
        lost = np.array([word.count(LOST_LETTER) for word in tokens.words]) @ counts / max(1, lengths @ counts)
        # A long word is seldom left whole, so each sighting stands for more.
        counts = counts / np.maximum(0.1, (1 - lost) ** lengths)
        whole_words = np.flatnonzero(~is_damaged)
        self._recent.note([tokens.words[at] for at in whole_words], symbols[whole_words], counts[whole_words])

    def _options(self, tokens: Tokens, symbols: np.ndarray, is_damaged: np.ndarray) -> tuple[Options, list[str]]:
        layers, lexicon = self._layers, self._layers.lexicon
        is_gap = np.array([word == LOST_WORD for word in tokens.words])
        plain, damaged = np.flatnonzero(~is_damaged | is_gap), np.flatnonzero(is_damaged & ~is_gap)
        given = np.where(is_gap, ANY, symbols)[plain]
        patterns, links = [tokens.words[at] for at in damaged], layers.counts.knowledge.links
        queries, words, fits = _matches(lexicon, patterns, MOST_CANDIDATES[links], self._threads)
        parts = [Options(plain, given, given, 0.0 * given)]
        parts.append(Options(damaged[queries], words, words, fits + self._recent.boosts(words)))

        best = np.full(len(patterns), -np.inf)
        np.maximum.at(best, queries, lexicon.weights[words] + fits)
        # With links by position, a word outside the lexicon would win by having no link to miss.
        is_open = best < (RARE if links == "distance" else -1e30)
        novelties = self._recent.novelties()
        queries, words, fits = novelties.matches(patterns, MOST_NOVELTIES)
        kept = is_open[queries] | (links == "distance")
        unknown = math.log(layers.sentences.strengths["shares"][0]) if links == "distance" else 0.0
        evidence = fits + novelties.weights[words] - unknown + 1
        parts.append(_unknown(damaged[queries][kept], len(lexicon.words) + words[kept], evidence[kept]))

        spelled, evidence = self._spelled([patterns[at] for at in np.flatnonzero(is_open)])
        first = len(lexicon.words) + len(novelties.words)
        parts.append(_unknown(damaged[is_open], first + np.arange(len(spelled)), evidence))
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = np.argsort(columns[0], kind="stable")
        return Options(*(column[order] for column in columns)), novelties.words + spelled

    def _spelled(self, patterns: list[str]) -> tuple[list[str], np.ndarray]:
        """By the letter layer. What is no word that it could know keeps its markers, unless another reading fits."""
        layers, spelled, chances = self._layers, list(patterns), np.full(len(patterns), UNSPELLED)
        letters = {chr(code) for code in layers.letters.alphabet.tolist() if not chr(code).isdigit()} | {LOST_LETTER}
        stems = layers.lexicon.numbers([each.strip(LOST_LETTER) if is_emphasised(each) else " " for each in patterns])
        tried = [at for at, each in enumerate(patterns) if len(each) <= LONGEST and _mostly_in(letters, each)]
        tried = [at for at in tried if stems[at] <= 0]
        words, totals = layers.letters.spell([patterns[at] for at in tried], self._threads)
        for at, word in zip(tried, words, strict=True):
            spelled[at] = word
        if layers.counts.knowledge.links != "distance":
            return spelled, np.full(len(spelled), -100.0)
        chances[tried] = totals
        return spelled, chances

    def _rewritten(
        self,
        text: str,
        tokens: Tokens,
        style: Style,
        damaged: np.ndarray,
        choices: Choices,
        spellings: np.ndarray,
        extra: list[str],
    ) -> Restored:
        usual = case_chances(self._layers.counts.cases, choices.symbols.ravel()).reshape(*spellings.shape, -1)
        shown = tokens.cases[damaged, None]
        is_title = (usual[..., TITLE] > usual[..., LOWER]) & style.is_cased[damaged, None]
        cases = np.where(
            shown != HIDDEN, shown, np.where(is_title | style.opens_with_capital[damaged, None], TITLE, LOWER)
        )
        cases[style.is_shouted[damaged]] = UPPER
        known, parts, repairs, done = self._layers.lexicon.words, list[str](), [], 0

        def filled(old: str, spelling: int, case: int) -> str:
            if spelling < 0:
                return old
            word = known[spelling] if spelling < len(known) else extra[spelling - len(known)]
            new = in_case(word, case) if old == "[?]" else written(old, word, case, self._marker)
            return new.replace(LOST_LETTER, self._marker)

        starts, ends, chances = tokens.starts[damaged].tolist(), tokens.ends[damaged].tolist(), choices.chances()
        best = zip(starts, ends, spellings[:, 0].tolist(), cases[:, 0].tolist(), strict=True)
        for row, (start, end, spelling, case) in enumerate(best):
            parts += text[done:start], filled(text[start:end], spelling, case)
            done = end
            if self._most:
                ranked = defaultdict[str, float](float)
                for rank in np.flatnonzero(chances[row]):
                    ranked[filled(text[start:end], spellings[row, rank], cases[row, rank])] += chances[row, rank]
                repairs.append(Repair(start, end, [(word, float(ranked[word])) for word in ranked][: self._most]))
        return Restored("".join([*parts, text[done:]]), repairs)


def _is_damaged(word: str) -> bool:
    """Markers among digits, as in 2*3, stand for no letter."""
    return word == LOST_WORD or (LOST_LETTER in word and not word.replace(LOST_LETTER, "").isdigit())


def _mostly_in(letters: set[str], pattern: str) -> bool:
    strangers = [letter for letter in pattern if letter not in letters]
    return 2 * len(strangers) <= len(pattern) - pattern.count(LOST_LETTER) and not any(map(str.isdigit, strangers))


def _matches(lexicon: Lexicon, patterns: list[str], most: int, threads: int) -> tuple[np.ndarray, ...]:
    """Also the words in which a marker near the end hides an apostrophe."""
    others = [
        (at, f"{each[:place]}'{each[place + 1 :]}")
        for at, each in enumerate(patterns)
        for place in range(max(1, len(each) - 3), len(each) - 1)
        if each[place] == LOST_LETTER and LOST_LETTER not in each[place + 1 :]
    ]
    queries, words, fits = lexicon.matches([*patterns, *(each for _, each in others)], most, threads)
    owners = np.array([*range(len(patterns)), *(at for at, _ in others)], int)
    return owners[queries], words, fits - ELISION * (queries >= len(patterns))


def _unknown(owners: np.ndarray, spellings: np.ndarray, evidence: np.ndarray) -> Options:
    return Options(owners, np.full(len(owners), UNKNOWN), spellings, evidence)
