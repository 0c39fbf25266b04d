"""The word layer of the reader: which words, known or new, could lie between any two spaces."""

from typing import Any, NamedTuple

import numpy as np

from isocortex.columns.confabulation.recall import Lattice
from isocortex.columns.text.kernels.spellings import LONGEST
from isocortex.columns.text.letters import Letters as LetterLayer
from isocortex.columns.text.lexicon import Lexicon, shortlists
from isocortex.columns.text.tokens import code_points
from isocortex.columns.threads import in_parts
from isocortex.engine.cpu.calls import Call
from isocortex.models.reader.edges import edges_of
from isocortex.models.reader.graph import LETTERS, Graph, Letters
from isocortex.models.reader.kernels import paths
from isocortex.models.reader.kernels.paths import CODES, FAR, WINDOW, Edges, Spelling
from isocortex.ranges import spread, starts_of

# Costs are in nats. A word may cost MOST_COST, or MOST_SURPRISE together with its rarity; a new word's letter less.
MOST_COST, MOST_SURPRISE, MOST_LETTER_COST, MOST_WORDS = 22.0, 29.0, 7.0, 16
# How much sight counts against the links.
TRUST = 1.3
_CODES = code_points("".join(LETTERS))
_CHOICES = np.full(CODES, -1, np.int32)
_CHOICES[_CODES] = np.arange(len(LETTERS))


class Found(NamedTuple):
    """Words, with the points where they start and where the next would, and the log of how well they fit."""

    starts: np.ndarray
    ends: np.ndarray
    words: np.ndarray
    fits: np.ndarray


class WordSearch:
    """Costs are taken relative to the best way to the end of the page, so that those of a good word are near zero."""

    def __init__(self, graph: Graph, threads: int) -> None:
        letters = Letters(*map(np.concatenate, zip(*graph.letters, strict=True)))
        costs = np.minimum(letters.smalls, letters.capitals + letters.inside[:, None])
        starts, ends, widths = np.array(graph.spaces).T
        starts, ends = starts.astype(int), ends.astype(int)
        all_costs = np.concatenate([costs.min(axis=1), widths])[:, None]
        every = edges_of(graph.points, np.append(letters.starts, starts), np.append(letters.ends, ends), all_costs)[0]
        onward = np.zeros(graph.points, np.float32)
        Call(paths.costs_to_end, paths.Onward(every, onward))(graph.points - 1)  # type: ignore[arg-type]
        onward = onward.astype(float)
        costs = TRUST * (costs + (onward[letters.ends] - onward[letters.starts])[:, None])
        self._letters, order = edges_of(graph.points, letters.starts, letters.ends, costs.clip(0, FAR))
        costs = TRUST * (widths + onward[ends] - onward[starts])[:, None]
        self._spaces = edges_of(graph.points, starts, ends, costs.clip(0, FAR))[0]
        self.letters, self.starts = Letters(*(each[order] for each in letters)), np.unique(ends).astype(np.int32)
        self._graph, self._threads = graph, threads

    def known(self, lexicon: Lexicon) -> Found:
        found = shortlists(len(self.starts) * WINDOW, MOST_WORDS)

        def work(first: int, last: int) -> None:
            given: Any = self._spelling(), lexicon.tree, len(lexicon.tree.words), self.starts
            Call(paths.search, paths.Search._make([*given, MOST_COST, MOST_SURPRISE, found]))(first, last)

        in_parts(work, len(self.starts), self._threads, 32)
        queries, words, fits = lexicon.listed(found)
        return Found(self.starts[queries // WINDOW], self.starts[queries // WINDOW] + queries % WINDOW, words, fits)

    def spelled(self, layer: LetterLayer) -> tuple[Found, list[str]]:
        """For each word of the plain reading, the letters that sight and the letters' links agree on."""
        graph, letters, costs = self._graph, self.letters, self._letters.costs.T
        firsts, lasts, joined = (np.array(each, int) for each in (graph.firsts, graph.lasts, graph.joinable))
        starts, lasts = np.append(firsts[:-1], firsts[joined - 1]), np.append(lasts[:-1], lasts[joined])
        ends, lengths, offsets = np.append(firsts[1:], firsts[joined + 1]), lasts - starts, self._letters.starts
        counts = offsets[lasts] - offsets[starts]
        edges, owners = spread(offsets[starts], counts), np.repeat(np.arange(len(starts)), counts)
        is_kept = (costs < MOST_LETTER_COST) | (costs == costs.min(axis=1, keepdims=True))
        picks, choices = np.nonzero(is_kept[edges] & (letters.ends[edges] <= lasts[owners])[:, None])
        edges, owners = edges[picks], owners[picks]
        sizes = np.bincount((starts_of(lengths)[:-1] - starts)[owners] + letters.starts[edges], minlength=lengths.sum())
        spans = (letters.ends - letters.starts)[edges]
        lattice = Lattice(lengths, sizes, layer.symbols(_CODES)[choices], -costs[edges, choices], None, spans)
        chosen = layer.confabulator.choose(lattice, 1, self._threads)
        rows = np.split(chosen.candidates[:, 0], np.cumsum(lengths)[:-1])
        spellings = ["".join(LETTERS[choice] for choice in choices[row[row >= 0]]) for row in rows]
        fits = chosen.totals - [self._space_cost(*pair) for pair in zip(lasts, ends, strict=True)]
        return Found(starts, ends, np.arange(len(starts)), fits), spellings

    def aligned(self, starts: np.ndarray, ends: np.ndarray, words: list[str]) -> list[np.ndarray]:
        """The edge of each letter of each word, or -1."""
        offsets, choices = starts_of([len(word) for word in words]), _CHOICES[code_points("".join(words))]
        edges = np.full(len(choices), -1, np.int32)
        given: Any = self._spelling(), starts.astype(np.int32), ends.astype(np.int32), offsets, choices, edges
        Call(paths.align, paths.Alignment(*given))(len(words))
        return np.split(edges, offsets[1:-1])

    def _space_cost(self, start: int, end: int) -> float:
        spaces: Edges = self._spaces
        own = slice(spaces.starts[start], spaces.starts[start + 1])
        return float(spaces.costs[0, own][spaces.ends[own] == end].min())

    def _spelling(self) -> Spelling:
        rows = LONGEST + 3
        scratch: Any = _CHOICES, np.zeros(rows * WINDOW, np.float32), np.zeros(rows, np.int32), np.zeros(rows, np.int32)
        return Spelling(self._letters, self._spaces, *scratch)
