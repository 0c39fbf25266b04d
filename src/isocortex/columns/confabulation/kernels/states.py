"""What recall works on: a lattice of candidates, and chains of hypotheses through it."""

from typing import NamedTuple

from isocortex.engine.native.lanes import Doubles, Floats, Ints, Longs

# A candidate that is not in the lexicon; one that is any symbol; and one that may also end the sequence.
UNKNOWN, ANY, ANY_OR_END = -1, -2, -3
# Instead of a mark: nothing is known; or nothing was even seen, so that only links which exist may lead on.
NO_MARK, INVENTED = -1, -2
NOTHING = -1e300
# The fields of a hypothesis: its last symbol, phrase and triple, the one before it, and the candidate it took.
SYMBOL, PHRASE, TRIPLE, BACK, CANDIDATE, FIELDS = range(6)


class Candidates(NamedTuple):
    """Sequence i has the slots from `sequences[i]` on, and slot j the candidates from `slots[j]` on."""

    sequences: Longs
    slots: Longs
    symbols: Ints
    # The log-likelihood of what was seen, how many slots it covers, and the mark that stands before it.
    evidence: Floats
    spans: Ints
    marks: Ints


class Ranking(NamedTuple):
    """For each slot where a winner starts, the `most` strongest candidates. The rest have the candidate -1."""

    most: int
    candidates: Ints
    symbols: Ints
    excitations: Doubles
    # For each sequence, the score of the wave's best chain.
    totals: Doubles


class Scratch(NamedTuple):
    """One thread's. Hypotheses are `width` for each point between slots, then the winning chain, then a spare."""

    width: int
    margin: float
    swirls: int
    nodes: Ints
    scores: Doubles
    sizes: Ints
    floors: Doubles
    proposals: Ints
    # For each slot its symbol and phrase, if they are certain; and for each candidate its best score in the wave.
    certain: Ints
    certain_phrases: Ints
    reached: Doubles
    chain_slots: Ints
