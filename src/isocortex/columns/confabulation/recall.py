"""Let the links choose among candidates."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from isocortex.columns.confabulation.kernels import by_distance, by_position
from isocortex.columns.confabulation.kernels.recall import RECALL
from isocortex.columns.confabulation.kernels.states import (
    ANY,
    ANY_OR_END,
    BACK,
    FIELDS,
    INVENTED,
    NO_MARK,
    SYMBOL,
    Candidates,
    Ranking,
    Scratch,
)
from isocortex.columns.confabulation.knowledge import Knowledge, pieces
from isocortex.columns.confabulation.strengths import Arrays
from isocortex.columns.threads import in_parts
from isocortex.engine.cpu.calls import Call
from isocortex.ranges import spread, starts_of

MOST_SWIRLS = 8
# Added for each word of a completion, since the shortest would always be likeliest.
ENCOURAGEMENT = 0.5
# Chains kept at each point, and how far below the best they may fall.
BEAMS = {"distance": (16, 10.0), "position": (512, by_position.BANDGAP / 2)}


class Lattice(NamedTuple):
    """Sequences of `lengths` slots, each with `sizes` candidates. The other arrays are by candidate.

    `evidence` is a log-likelihood. `spans` lets a candidate cover several slots, if links are by distance.
    """

    lengths: np.ndarray
    sizes: np.ndarray
    symbols: np.ndarray
    evidence: np.ndarray
    marks: np.ndarray | None = None
    spans: np.ndarray | None = None


class Choices(NamedTuple):
    """A row for each slot, strongest first. The candidate is -1 past the last, and in a slot that another covers."""

    candidates: np.ndarray
    symbols: np.ndarray
    excitations: np.ndarray
    # By sequence, the strength of all its links. If they are by distance, that is about the log of its chance.
    totals: np.ndarray

    def of(self, slots: np.ndarray) -> "Choices":
        return Choices(self.candidates[slots], self.symbols[slots], self.excitations[slots], self.totals)

    def chances(self) -> np.ndarray:
        """Each one's share of its row, taking excitations as log-odds."""
        weights = np.exp(np.where(self.candidates < 0, -np.inf, self.excitations - self.excitations[:, :1]))
        return weights / np.maximum(1, weights.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Confabulator:
    knowledge: Knowledge
    strengths: Arrays

    def choose(self, lattice: Lattice, most: int = 1, threads: int = 1) -> Choices:
        """The `most` strongest candidates of each slot, when all the other slots have settled."""
        lengths = pieces(lattice.lengths) if self.knowledge.links == "position" else lattice.lengths
        candidates, slots, originals = _closed(lattice._replace(lengths=lengths))
        ranking = _ranking(candidates, most)

        def work(first: int, last: int) -> None:
            self._run(candidates, ranking, first, last, BEAMS[self.knowledge.links], MOST_SWIRLS)

        in_parts(work, len(lengths), threads, 16)
        chosen, symbols, excitations = (each.reshape(-1, most)[slots] for each in ranking[1:4])
        return Choices(np.where(chosen < 0, -1, originals[chosen]), symbols, excitations, ranking.totals)

    def complete(self, start: list[int], most: int, longest: int) -> list[list[int]]:
        """Up to `most` ways to go on, best first, by at most `longest` symbols."""
        (width, margin), first = BEAMS[self.knowledge.links], ANY
        if self.knowledge.links == "position":
            start, first = start[len(start) - len(start) % by_position.SPAN :], ANY_OR_END
            longest = min(longest, by_position.SPAN - len(start))
        else:
            width, margin = max(4 * width, 4 * most), 2 * margin
        symbols = np.array([*start, first, *[ANY_OR_END] * (longest - 1)])
        ones, slots = np.ones(len(symbols), int), len(symbols) + 1
        marks = np.where(symbols <= ANY, INVENTED, NO_MARK)
        candidates = _closed(Lattice(np.array([len(symbols)]), ones, symbols, ENCOURAGEMENT * ones, marks))[0]
        work = self._run(candidates, _ranking(candidates, 1), 0, 1, (width, margin), 0)
        nodes, endings = work.nodes.reshape(-1, FIELDS), []
        for node in range(slots * width, slots * width + min(most, work.sizes[slots])):
            if work.scores[node] >= work.floors[slots]:
                chain = []
                while node > 0:
                    chain.append(int(nodes[node, SYMBOL]))
                    node = nodes[node, BACK]
                endings.append([symbol for symbol in chain[::-1][len(start) :] if symbol > 0])
        return endings

    def _run(
        self, lattice: Candidates, ranking: Ranking, first: int, last: int, beam: tuple[int, float], swirls: int
    ) -> Scratch:
        kernel, job = RECALL[self.knowledge.links]
        kind = job.__annotations__["links"]
        known: dict[str, Any] = {**self.knowledge.tables, **self.strengths}
        points = int(np.diff(lattice.sequences[first : last + 1]).max(initial=0)) + 2
        nodes, proposals = points * (beam[0] + 1), len(self.knowledge.is_stop) + 2 * by_distance.PROPOSALS
        sizes = nodes * FIELDS, nodes, points, points, proposals, points, points, len(lattice.symbols), points
        floats = (False, True, False, True, False, False, False, True, False)
        arrays: Any = (np.empty(size, float if each else np.int32) for size, each in zip(sizes, floats, strict=True))
        work = Scratch(*beam, swirls, *arrays)
        Call(kernel, job(kind(*(known[name] for name in kind._fields)), lattice, ranking, work))(first, last)
        return work


def _ranking(lattice: Candidates, most: int) -> Ranking:
    size, sequences = most * (len(lattice.slots) - 1), len(lattice.sequences) - 1
    arrays: Any = np.full(size, -1, np.int32), np.zeros(size, np.int32), np.zeros(size), np.zeros(sequences)
    return Ranking(most, *arrays)


def _closed(lattice: Lattice) -> tuple[Candidates, np.ndarray, np.ndarray]:
    """With a last slot for each sequence's end. Also where the given slots are, and each candidate's given number."""
    ends = np.cumsum(lattice.lengths)
    after, count = starts_of(lattice.sizes)[ends], len(lattice.symbols)

    def closed(values: np.ndarray | None, last: int, dtype: type) -> Any:
        return np.insert(np.full(count, last, dtype) if values is None else values.astype(dtype), after, last)

    sequences: Any = starts_of(lattice.lengths + 1)
    slots: Any = starts_of(np.insert(lattice.sizes, ends, 1))
    symbols, evidence = closed(lattice.symbols, 0, np.int32), closed(lattice.evidence, 0, np.float32)
    spans, marks = closed(lattice.spans, 1, np.int32), closed(lattice.marks, NO_MARK, np.int32)
    candidates = Candidates(sequences, slots, symbols, evidence, spans, marks)
    return candidates, spread(sequences[:-1], lattice.lengths), closed(np.arange(count), -1, np.int64)
