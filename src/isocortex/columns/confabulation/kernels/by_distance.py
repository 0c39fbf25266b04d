"""The strengths of links that are shared by distance.

Near links form a chain of ever longer contexts, each backing off to the next as in Kneser and Ney's smoothing, so that
a word is not counted again in each phrase that holds it. Far links add the log of how much more often than by chance
two words shared a sentence.
"""

import math
from typing import NamedTuple

from isocortex.columns.confabulation.kernels.states import BACK, FIELDS, PHRASE, SYMBOL, TRIPLE, UNKNOWN
from isocortex.columns.confabulation.kernels.tables import Table, count_of, find, first_from
from isocortex.engine.native.lanes import Bytes, Doubles, Floats, Ints, inlined

MARKS, REACH, FAR_NEAREST, FAR_FURTHEST = 6, 3, 3, 19
FAVOURITES = 32
MOST_PROPOSALS = 5 * FAVOURITES
# No step's links can add more than this.
SLACK = 1.0


class Shared(NamedTuple):
    pairs: Table
    triples: Table
    fours: Table
    skips: Table
    far: Table
    marks: Table
    # By symbol.
    is_stop: Bytes
    is_barred: Bytes
    shares: Floats
    chances: Floats
    backoffs: Floats
    far_totals: Floats
    marks_after: Floats
    marks_before: Floats
    classes: Bytes
    # By phrase.
    pair_chances: Floats
    pair_backoffs: Floats
    class_gains: Floats
    # The likeliest symbols after each one, before it, and at all. -1 fills short rows.
    followers: Ints
    leaders: Ints
    commonest: Ints
    tuning: Doubles


@inlined
def _discounted(count: int, first: float, second: float) -> float:
    return count - (0.0 if count == 0 else first if count == 1 else second)


@inlined
def _mark_chance(links: Shared, before: int, symbol: int, phrase: int, mark: int) -> float:
    """The chance of this mark between two symbols."""
    after_row, before_row, whole = MARKS * (before + 1), MARKS * (symbol + 1), 0.0
    for kind in range(MARKS):
        whole += links.marks_after[after_row + kind] * links.marks_before[before_row + kind]
    chance = links.marks_after[after_row + mark] * links.marks_before[before_row + mark] / whole
    if phrase < 0:
        return chance
    seen = links.pairs.counts[phrase]
    same = 0 if mark else seen
    for place in range(links.marks.starts[phrase], links.marks.starts[phrase + 1]):
        same += links.marks.counts[place] * (links.marks.targets[place] == mark if mark else -1)
    return (same + links.tuning[0] * chance) / (seen + links.tuning[0])


@inlined
def extend(links: Shared, nodes: Ints, back: int, symbol: int, mark: int, into: int, least: float) -> float:
    """Write the hypothesis that `symbol` follows `back`, and give the strength of the links that this completes."""
    t = links.tuning
    last, last_phrase, last_triple = (
        nodes[back * FIELDS + SYMBOL],
        nodes[back * FIELDS + PHRASE],
        nodes[back * FIELDS + TRIPLE],
    )
    earlier = nodes[back * FIELDS + BACK] if last else -1
    second = nodes[earlier * FIELDS + SYMBOL] if earlier >= 0 else 0
    phrase, triple = find(links.pairs, last, symbol), -1
    # Row 0 of each array by symbol is for those that are unknown.
    chance = links.pair_chances[phrase] if phrase >= 0 else links.backoffs[last + 1] * links.chances[symbol + 1]
    row = (links.classes[second + 1] << 8 | links.classes[last + 1]) << 8
    gain = links.class_gains[row | links.classes[symbol + 1]]
    chance = (1 - t[10]) * chance + t[10] * links.shares[symbol + 1] * gain
    if last and last_phrase >= 0:
        triple = find(links.triples, last_phrase, phrase)
        seen = _discounted(links.triples.counts[triple], t[1], t[2]) if triple >= 0 else 0.0
        chance = (seen + links.pair_backoffs[last_phrase] * t[11] * chance) / (links.pairs.counts[last_phrase] + links.pair_backoffs[last_phrase] * (t[11] - 1))
        if second and last_triple >= 0:
            first, fours = nodes[earlier * FIELDS + PHRASE], links.fours
            low = first_from(fours.targets, fours.starts[first], fours.starts[first + 1], links.pairs.starts[last])
            total = links.triples.counts[last_triple]
            high = first_from(fours.targets, low, min(low + total, fours.starts[first + 1]), links.pairs.starts[last + 1])
            place = first_from(fours.targets, low, high, phrase)
            seen = fours.counts[place] - t[3] if place < high and fours.targets[place] == phrase else 0.0
            chance = (seen + (t[3] + t[4]) * (high - low) * chance) / (total + t[4] * (high - low))
    strength = math.log(chance) + t[12] * math.log(gain)
    if last and second >= 0 and symbol >= 0:
        expected = links.shares[second + 1] * links.shares[symbol + 1] * t[15]
        strength += t[5] * math.log((count_of(links.skips, second, symbol) + t[6]) / (expected + t[6]))
    if mark >= 0 and last and symbol:
        strength += t[9] * math.log(_mark_chance(links, last, symbol, phrase, mark))
    nodes[into * FIELDS + SYMBOL], nodes[into * FIELDS + BACK] = symbol, back
    nodes[into * FIELDS + PHRASE], nodes[into * FIELDS + TRIPLE] = phrase, triple
    return strength


@inlined
def foresee(links: Shared, nodes: Ints, node: int, certain: Ints, phrases: Ints, slot: int, slots: int, least: float) -> float:
    """The chain looks only back."""
    return 0.0


@inlined
def recognise(links: Shared, before: int, symbol: int, slot: int) -> int:
    return UNKNOWN


@inlined
def from_afar(links: Shared, nodes: Ints, first: int, last: int, own: int, symbol: int) -> float:
    """The excitation of a symbol by the distant members of the chain from `first` to `last`, in its own sentence."""
    if symbol <= 0 or links.is_stop[symbol]:
        return 0.0
    t, strength = links.tuning, 0.0
    for direction in (-1, 1):
        for distance in range(1, FAR_FURTHEST + 1):
            node = own + direction * distance
            if not first <= node <= last or nodes[node * FIELDS + SYMBOL] == 0:
                break
            other = nodes[node * FIELDS + SYMBOL]
            if distance >= FAR_NEAREST and other > 0 and not links.is_stop[other]:
                seen = count_of(links.far, symbol, other) + count_of(links.far, other, symbol)
                expected = links.far_totals[symbol] * links.far_totals[other]
                strength += t[7] * math.log((seen + t[8]) / (expected + t[8]))
    return strength


@inlined
def _offer(links: Shared, row: Ints, start: int, proposals: Ints, count: int) -> int:
    for at in range(start, start + FAVOURITES):
        proposals[count] = row[at]
        count += row[at] >= 0 and not links.is_barred[row[at]]
    return count


@inlined
def propose(links: Shared, nodes: Ints, back: int, slot: int, following: int, proposals: Ints) -> int:
    """List the symbols worth trying after `back` and before `following`. Some may come twice."""
    last, phrase, count, triples = nodes[back * FIELDS + SYMBOL], nodes[back * FIELDS + PHRASE], 0, links.triples
    if last and phrase >= 0:
        rarest = links.pairs.counts[phrase] / (2 * FAVOURITES)
        for place in range(triples.starts[phrase], triples.starts[phrase + 1]):
            if triples.counts[place] >= rarest:
                proposals[count] = links.pairs.targets[triples.targets[place]]
                count += not links.is_barred[proposals[count]]
    if last >= 0:
        count = _offer(links, links.followers, last * FAVOURITES, proposals, count)
    if following >= 0:
        count = _offer(links, links.leaders, following * FAVOURITES, proposals, count)
    return _offer(links, links.commonest, 0, proposals, count) if count < FAVOURITES else count
