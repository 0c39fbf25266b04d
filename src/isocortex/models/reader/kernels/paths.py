"""Searches through a line's segments: for the plain reading, for the words that fit, and for a word's letters."""

from typing import NamedTuple

from isocortex.columns.text.kernels.spellings import LONGEST, Shortlist, Tree, lowest_score, shortlist
from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Floats, Ints, Longs, inlined

FAR = 1e9
# The most points that a word and the space after it can cover.
WINDOW = 112
CODES = 0x2020


class Edges(NamedTuple):
    """Those from point p are numbered from `starts[p]`. `costs` has a row of all the edges for each choice."""

    size: int
    starts: Longs
    ends: Ints
    costs: Floats


class Glance(NamedTuple):
    """Choices are kinds of character. A point is either joined or split, and each has its costs between kinds."""

    edges: Edges
    kinds: int
    joins: Floats
    splits: Floats
    within: Floats
    across: Floats
    # By point and the kind that ends there: the least cost, the edge, and the kind before it, plus `kinds` if split.
    totals: Floats
    arrivals: Ints
    befores: Ints


@RecordKernel
def glance(points: int, unused: int, job: Glance) -> None:
    edges, kinds = job.edges, job.kinds
    for point in range(points):
        for kind in range(kinds):
            least, before = FAR, 0
            for other in range(kinds):
                joined = job.totals[point * kinds + other] + job.joins[point] + job.within[other * kinds + kind]
                split = job.totals[point * kinds + other] + job.splits[point] + job.across[other * kinds + kind]
                if min(joined, split) < least:
                    least, before = min(joined, split), other + kinds * (split < joined)
            for edge in range(edges.starts[point], edges.starts[point + 1]):
                at, total = edges.ends[edge] * kinds + kind, least + edges.costs[kind * edges.size + edge]
                if total < job.totals[at]:
                    job.totals[at], job.arrivals[at], job.befores[at] = total, edge, before


class Onward(NamedTuple):
    edges: Edges
    totals: Floats


@RecordKernel
def costs_to_end(points: int, unused: int, job: Onward) -> None:
    for point in range(points - 1, -1, -1):
        least = FAR
        for edge in range(job.edges.starts[point], job.edges.starts[point + 1]):
            least = min(least, job.edges.costs[edge] + job.totals[job.edges.ends[edge]])
        job.totals[point] = least


class Spelling(NamedTuple):
    """Row d of `costs` is for a word's first d letters, by where they end; only `lows[d]` to `highs[d]` is set."""

    letters: Edges
    spaces: Edges
    # For each code point below CODES, its choice among the letters, or -1.
    choices: Ints
    costs: Floats
    lows: Ints
    highs: Ints


@inlined
def _advance(job: Spelling, edges: Edges, choice: int, start: int, depth: int, limit: float) -> float:
    """Fill the next row, and give its least cost."""
    row, following, low, high, least = depth * WINDOW, (depth + 1) * WINDOW, WINDOW, job.lows[depth] + 0, FAR
    for point in range(job.lows[depth], job.highs[depth]):
        if job.costs[row + point] < limit:
            for edge in range(edges.starts[start + point], edges.starts[start + point + 1]):
                cost, end = job.costs[row + point] + edges.costs[choice * edges.size + edge], edges.ends[edge] - start
                if cost < limit and end < WINDOW:
                    while high <= end:
                        job.costs[following + high], high = FAR, high + 1
                    job.costs[following + end] = min(job.costs[following + end], cost)
                    low, least = min(low, end), min(least, cost)
    job.lows[depth + 1], job.highs[depth + 1] = low, high
    return least


class Search(NamedTuple):
    """Query `n * WINDOW + d` is for the words that run from start n to the point d further on."""

    spelling: Spelling
    tree: Tree
    nodes: int
    starts: Ints
    # The highest cost of a word's letters, and of that less its weight.
    most_cost: float
    most_surprise: float
    found: Shortlist


@RecordKernel
def search(first: int, last: int, job: Search) -> None:
    spelling, tree = job.spelling, job.tree
    spelling.costs[0], spelling.lows[0], spelling.highs[0] = 0.0, 0, 1
    for query in range(first, last):
        start, node = job.starts[query], 0
        while node < job.nodes:
            depth, letter = tree.depths[node], tree.letters[node]
            limit, choice = min(job.most_cost, job.most_surprise + tree.ceilings[node]), -1
            if letter < CODES:
                choice = spelling.choices[letter]
            if choice < 0 or _advance(spelling, spelling.letters, choice, start, depth, limit) >= limit:
                node = tree.ends[node]
                continue
            if tree.words[node] >= 0:
                limit = min(limit, job.most_surprise + tree.weights[node])
                _advance(spelling, spelling.spaces, 0, start, depth + 1, limit)
                for end in range(spelling.lows[depth + 2], spelling.highs[depth + 2]):
                    cost, row = spelling.costs[(depth + 2) * WINDOW + end], query * WINDOW + end
                    if cost < limit and tree.weights[node] - cost > lowest_score(job.found, row):
                        shortlist(job.found, row, tree.words[node], tree.weights[node] - cost)
            node += 1


class Alignment(NamedTuple):
    """Word n is `choices` from `offsets[n]`, and runs from `starts[n]` to `ends[n]`. Each letter gets its edge."""

    spelling: Spelling
    starts: Ints
    ends: Ints
    offsets: Longs
    choices: Ints
    edges: Ints


@inlined
def _retrace(job: Spelling, edges: Edges, choice: int, start: int, depth: int, end: int) -> tuple[int, int]:
    """The edge by which the next row reached `end`, and the point that it left."""
    least, best, source = FAR, -1, 0
    for point in range(job.lows[depth], job.highs[depth]):
        for edge in range(edges.starts[start + point], edges.starts[start + point + 1]):
            cost = job.costs[depth * WINDOW + point] + edges.costs[choice * edges.size + edge]
            if edges.ends[edge] == start + end and cost < least:
                least, best, source = cost, edge, point
    return best, source


@RecordKernel
def align(words: int, unused: int, job: Alignment) -> None:
    spelling = job.spelling
    spelling.costs[0], spelling.lows[0], spelling.highs[0] = 0.0, 0, 1
    for word in range(words):
        start, first = job.starts[word], job.offsets[word]
        length = job.offsets[word + 1] - first
        if length <= LONGEST:
            for depth in range(length):
                _advance(spelling, spelling.letters, job.choices[first + depth], start, depth, FAR / 2)
            edge, end = _retrace(spelling, spelling.spaces, 0, start, length, job.ends[word] - start)
            for depth in range(length - 1, -1, -1):
                if edge >= 0:
                    edge, end = _retrace(spelling, spelling.letters, job.choices[first + depth], start, depth, end)
                    job.edges[first + depth] = edge
