"""Let sentence confabulation choose among the words that could lie on a page."""

import math
from typing import NamedTuple

import numpy as np

from isocortex.columns.confabulation.kernels.states import NO_MARK, UNKNOWN
from isocortex.columns.confabulation.recall import Lattice
from isocortex.columns.text.kernels.tokens import HIDDEN, LOWER, PLAIN, TITLE
from isocortex.columns.text.layers import Layers
from isocortex.columns.text.recent import Recent
from isocortex.columns.text.style import Style, case_chances
from isocortex.columns.text.tokens import tokenize
from isocortex.models.reader.graph import Graph
from isocortex.models.reader.wording import SOFT_HYPHEN, PlainWord
from isocortex.models.reader.words import Found, WordSearch

ALTERNATIVES = 4
# Pages hold more unknown words than the books that were trained on lead one to expect.
NOVELTY = 1.5


class Chosen(NamedTuple):
    """A word in small letters, from the point `start` to that of the next word."""

    start: int
    end: int
    word: str
    # The log-odds that its first letter is a capital, before looking at it.
    capital_odds: float
    alternatives: list[tuple[str, float]]


def choose(
    layers: Layers, recent: Recent, search: WordSearch, graph: Graph, plain: list[PlainWord], threads: int
) -> list[Chosen]:
    found, symbols, spellings = _candidates(layers, recent, search)
    points, hinges = search.starts, np.array(graph.hinges)
    opens, marks, cases = _context(plain)
    # The plain word that each point lies in or before, and whether it lies at its head.
    words = np.searchsorted(hinges, points) - 1
    is_head = points <= np.array(graph.firsts)[words]
    sentences = np.cumsum(opens)[words]
    slots, ends = np.searchsorted(points, found.starts), np.searchsorted(points, found.ends)
    lengths = np.bincount(sentences[words < len(plain) - 1])[1:]
    # A word may end at any head of the next sentence, or begin at any of its own, whose first is taken for them all.
    firsts = np.searchsorted(sentences, sentences)
    at_head = is_head & opens[words]
    order = np.flatnonzero(words[slots] < len(plain) - 1)
    slots, ends = (
        np.where(at_head, firsts, np.arange(len(points)))[slots],
        np.where(at_head, firsts, np.arange(len(points)))[ends],
    )
    order = order[ends[order] > slots[order]]
    order = order[np.argsort(slots[order], kind="stable")]
    own_words, heads = words[slots], is_head[slots]
    chances = case_chances(layers.counts.cases, symbols)
    evidence = found.fits + np.log(chances[np.arange(len(symbols)), np.where(heads, cases[own_words], HIDDEN)])
    sizes = np.bincount(slots[order], minlength=lengths.sum())
    given = symbols, evidence, np.where(heads, marks[own_words], PLAIN), ends - slots
    choices = layers.sentences.choose(Lattice(lengths, sizes, *(each[order] for each in given)), ALTERNATIVES, threads)
    chosen, rows = [], np.flatnonzero(choices.candidates[:, 0] >= 0)
    choices = choices.of(rows)
    for row, shares in zip(order[choices.candidates], choices.chances().tolist(), strict=True):
        best, names = row[0], [spellings(each) for each in row]
        odds = 6.0 if at_head[slots[best]] else math.log(chances[best, TITLE] / chances[best, LOWER])
        alternatives = [(name, share) for name, share in zip(names, shares, strict=True) if share]
        chosen.append(Chosen(found.starts[best], found.ends[best], names[0], odds, alternatives))
    return chosen


def _candidates(layers: Layers, recent: Recent, search: WordSearch) -> tuple:
    """The words of the lexicon, those that the page has used before, and those spelled afresh."""
    novelties, unknown = recent.novelties(), math.log(layers.sentences.strengths["shares"][0])
    known, seen, (new, spelled) = search.known(layers.lexicon), search.known(novelties), search.spelled(layers.letters)
    parts = [
        known._replace(fits=known.fits + recent.boosts(known.words)),
        seen._replace(fits=seen.fits + novelties.weights[seen.words] - unknown),
        new._replace(words=new.words + len(novelties.words), fits=new.fits + NOVELTY),
    ]
    found, extra = Found(*map(np.concatenate, zip(*parts, strict=True))), novelties.words + spelled
    symbols = np.where(np.arange(len(found.words)) < len(known.words), found.words, UNKNOWN)
    return found, symbols, lambda at: (extra if symbols[at] == UNKNOWN else layers.lexicon.words)[found.words[at]]


def _context(plain: list[PlainWord]) -> tuple[np.ndarray, ...]:
    """For each plain word: whether it opens a sentence, the mark before it, and what its case tells."""
    text, places = "", []
    for word in plain:
        text += word.before.replace("\n", "\n\n").replace("*", " ").replace(SOFT_HYPHEN, "-")
        places.append(len(text))
        text += word.text or "\n\nEnd"
    tokens = tokenize(text, "*")
    own, style = np.searchsorted(tokens.ends, places, "right"), Style.of(text, tokens)
    # A sentence may open with a number, which is no word here.
    opens = np.diff(np.cumsum(tokens.opens)[own], prepend=0) > 0
    is_fixed = np.array([word.before not in (" ", SOFT_HYPHEN) for word in plain])
    opens = opens & is_fixed
    opens[[0, -1]] = True
    return opens, np.where(opens, NO_MARK, style.marks[own]), style.cases[own]
