"""A tree of spellings, and the search in it for the words that fit a pattern."""

from typing import NamedTuple

from isocortex.columns.text.kernels.tokens import LOST_LETTER, STRAIGHT_APOSTROPHE
from isocortex.engine.cpu.calls import RecordKernel
from isocortex.engine.native.lanes import Floats, Ints, Longs, inlined

LONGEST = 60
ZERO, NINE = ord("0"), ord("9")


class Tree(NamedTuple):
    """Nodes in the order of a walk from the root, which is left out. A node's subtree ends before `ends[node]`."""

    letters: Ints
    depths: Ints
    ends: Ints
    # The word that a node completes, or -1, and its weight.
    words: Ints
    weights: Floats
    # Over the subtree: the highest weight, and a bit for each length of word.
    ceilings: Floats
    lengths: Longs


class Planting(NamedTuple):
    """The words are sorted, and each ends in a zero."""

    spelled: Ints
    weights: Floats
    tree: Tree
    path: Ints
    total: Longs


@RecordKernel
def plant(words: int, unused: int, job: Planting) -> None:
    tree, start, nodes, depth = job.tree, 0, 0, 0
    for word in range(words):
        length = shared = 0
        while job.spelled[start + length]:
            length += 1
        if 0 < length <= LONGEST:
            while shared < depth and tree.letters[job.path[shared]] == job.spelled[start + shared]:
                shared += 1
            for at in range(shared, length):
                job.path[at], tree.letters[nodes], tree.depths[nodes] = nodes, job.spelled[start + at], at
                tree.words[nodes], tree.ceilings[nodes] = -1, job.weights[word]
                nodes += 1
            tree.words[nodes - 1], tree.weights[nodes - 1], depth = word, job.weights[word], length
            for at in range(length):
                node = job.path[at]
                tree.ends[node], tree.ceilings[node] = nodes, max(tree.ceilings[node], job.weights[word])
                tree.lengths[node] |= 1 << length
        start += length + 1
    job.total[0] = nodes


class Shortlist(NamedTuple):
    """For each query a row of `most` words, best first, of which `sizes` are filled."""

    most: int
    sizes: Ints
    words: Ints
    scores: Floats


@inlined
def lowest_score(found: Shortlist, query: int) -> float:
    """What a word must beat to be listed."""
    return found.scores[(query + 1) * found.most - 1] if found.sizes[query] == found.most else -1e30


@inlined
def shortlist(found: Shortlist, query: int, word: int, score: float) -> None:
    first = query * found.most
    place = first + min(found.sizes[query], found.most - 1)
    found.sizes[query] = place + 1 - first
    while place > first and found.scores[place - 1] < score:
        found.words[place], found.scores[place] = found.words[place - 1], found.scores[place - 1]
        place -= 1
    found.words[place], found.scores[place] = word, score


class Matching(NamedTuple):
    tree: Tree
    nodes: int
    patterns: Ints
    starts: Longs
    # The cost of a word whose apostrophe the pattern leaves out.
    elision: float
    found: Shortlist
    # How much of the pattern each depth has used.
    used: Ints


@RecordKernel
def match(first: int, last: int, job: Matching) -> None:
    tree = job.tree
    for query in range(first, last):
        start, node = job.starts[query], 0
        length, job.used[0] = job.starts[query + 1] - 1 - start, 0
        while node < job.nodes and length <= LONGEST:
            depth, letter = tree.depths[node], tree.letters[node]
            used = job.used[depth]
            wanted, is_apostrophe = job.patterns[start + used], letter == STRAIGHT_APOSTROPHE
            fits = letter == wanted or (wanted == LOST_LETTER and not is_apostrophe and not ZERO <= letter <= NINE)
            if (fits or (is_apostrophe and used == depth < length)) and tree.lengths[node] >> length & 3:
                used += fits
                penalty = job.elision * (used <= depth)
                if tree.ceilings[node] - penalty > lowest_score(job.found, query):
                    score = tree.weights[node] - penalty
                    if used == length and tree.words[node] >= 0 and score > lowest_score(job.found, query):
                        shortlist(job.found, query, tree.words[node], score)
                    if used < length:
                        job.used[depth + 1] = used
                        node += 1
                        continue
            node = tree.ends[node]
