"""The strengths of links that are shared by distance.

Near links form a chain of ever longer contexts, each backing off to the next as in Kneser and Ney's smoothing, so that
a word is not counted again in each phrase that holds it. Links between classes join in below the phrases. Links that
skip words add the log of how much more often than by chance the two were seen together.
"""

import math
from typing import NamedTuple

from isocortex.columns.confabulation.kernels.states import BACK, FIELDS, INVENTED, PHRASE, SYMBOL, TRIPLE, UNKNOWN
from isocortex.columns.confabulation.kernels.tables import Table, count_of, find, first_from
from isocortex.engine.native.lanes import Bytes, Floats, Ints, Longs, inlined

MARKS, REACH, FAR_NEAREST, FAR_FURTHEST = 6, 3, 3, 19
FAVOURITES, PROPOSALS = 256, 20
# A step's links seldom add more than this.
SLACK = 1.0
# What a count of one, and a higher one, give up to the shorter context; and how much more that is trusted besides.
TRIPLE_DISCOUNTS, TRIPLE_DOUBT, FOUR_DISCOUNT, FOUR_DOUBT = (0.88, 1.25), 2.0, 0.9, 1.0
CLASS_SHARE, BANDGAP = 0.3, 100.0
# The weights of the other links, and the counts that are added to what was seen and what was expected.
CLASS_WEIGHT, SKIP_WEIGHT, FAR_WEIGHT, MARK_WEIGHT = 0.15, 0.3, 0.3, 0.7
SKIP_PRIOR, FAR_PRIOR, MARK_PRIOR = 1.0, 0.7, 10.0


class Shared(NamedTuple):
    pairs: Table
    triples: Table
    fours: Table
    skips: Table
    far: Table
    marks: Table
    is_stop: Bytes
    is_barred: Bytes
    # By symbol, after a first row for those that are unknown. A product of two totals is what chance would count.
    shares: Floats
    chances: Floats
    backoffs: Floats
    skip_totals: Floats
    far_totals: Floats
    marks_after: Floats
    marks_before: Floats
    classes: Bytes
    # By phrase, and by three classes.
    pair_chances: Floats
    pair_backoffs: Floats
    class_gains: Floats
    class_count: Ints
    # The symbols after each one, in rows like those of `pairs`; those before it; and all. The commonest come first.
    followers: Ints
    leader_starts: Longs
    leaders: Ints
    commonest: Ints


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
    return (same + MARK_PRIOR * chance) / (seen + MARK_PRIOR)


@inlined
def _after_one(links: Shared, last: int, symbol: int, phrase: int) -> float:
    return links.pair_chances[phrase] if phrase >= 0 else links.backoffs[last + 1] * links.chances[symbol + 1]


@inlined
def _after_two(links: Shared, context: int, triple: int, otherwise: float) -> float:
    count = links.triples.counts[triple] if triple >= 0 else 0
    seen, spare = max(0.0, count - TRIPLE_DISCOUNTS[int(count > 1)]), links.pair_backoffs[context]
    return (seen + (1 + TRIPLE_DOUBT) * spare * otherwise) / (links.pairs.counts[context] + TRIPLE_DOUBT * spare)


@inlined
def _after_three(links: Shared, first: int, last: int, context: int, phrase: int, otherwise: float) -> float:
    """`context` is the triple of the phrase `first` and the symbol `last`. Phrases that start alike are neighbours."""
    fours, total = links.fours, links.triples.counts[context]
    low = first_from(fours.targets, fours.starts[first], fours.starts[first + 1], links.pairs.starts[last])
    high = first_from(fours.targets, low, min(low + total, fours.starts[first + 1]), links.pairs.starts[last + 1])
    place = first_from(fours.targets, low, high, phrase)
    seen = fours.counts[place] - FOUR_DISCOUNT if place < high and fours.targets[place] == phrase else 0.0
    return (seen + (FOUR_DISCOUNT + FOUR_DOUBT) * (high - low) * otherwise) / (total + FOUR_DOUBT * (high - low))


@inlined
def extend(links: Shared, nodes: Ints, back: int, symbol: int, mark: int, into: int, least: float) -> float:
    """Write the hypothesis that `symbol` follows `back`, and give the strength of the links that this completes."""
    at = back * FIELDS
    last, last_phrase, last_triple, earlier = (
        nodes[at + SYMBOL],
        nodes[at + PHRASE],
        nodes[at + TRIPLE],
        nodes[at + BACK],
    )
    second = nodes[earlier * FIELDS + SYMBOL] if last else 0
    phrase, triple = find(links.pairs, last, symbol), -1
    chance = _after_one(links, last, symbol, phrase)
    row = (links.classes[second + 1] * links.class_count[0] + links.classes[last + 1]) * links.class_count[0]
    gain = links.class_gains[row + links.classes[symbol + 1]]
    chance += CLASS_SHARE * (links.shares[symbol + 1] * gain - chance)
    if last and last_phrase >= 0:
        triple = find(links.triples, last_phrase, phrase)
        chance = _after_two(links, last_phrase, triple, chance)
        if second and last_triple >= 0:
            chance = _after_three(links, nodes[earlier * FIELDS + PHRASE], last, last_triple, phrase, chance)
    strength = math.log(chance) + CLASS_WEIGHT * math.log(gain)
    if last and second >= 0 and symbol >= 0:
        expected = links.skip_totals[second + 1] * links.skip_totals[symbol + 1]
        strength += SKIP_WEIGHT * math.log(
            (count_of(links.skips, second, symbol) + SKIP_PRIOR) / (expected + SKIP_PRIOR)
        )
    if mark >= 0 and last and symbol:
        strength += MARK_WEIGHT * math.log(_mark_chance(links, last, symbol, phrase, mark))
    if mark == INVENTED:
        strength -= BANDGAP * ((phrase < 0) + (last != 0 and triple < 0))
    nodes[into * FIELDS + SYMBOL], nodes[into * FIELDS + BACK] = symbol, back
    nodes[into * FIELDS + PHRASE], nodes[into * FIELDS + TRIPLE] = phrase, triple
    return strength


@inlined
def foresee(
    links: Shared, nodes: Ints, node: int, certain: Ints, phrases: Ints, slot: int, slots: int, least: float
) -> float:
    """The chain looks only back."""
    return 0.0


@inlined
def recognise(links: Shared, before: int, symbol: int, slot: int) -> int:
    return UNKNOWN


@inlined
def from_afar(links: Shared, nodes: Ints, first: int, last: int, own: int, symbol: int) -> float:
    """The excitation of a symbol by the distant members of the chain from `first` to `last`."""
    if symbol <= 0 or links.is_stop[symbol]:
        return 0.0
    strength = 0.0
    for node in range(max(first, own - FAR_FURTHEST), min(last, own + FAR_FURTHEST) + 1):
        other = nodes[node * FIELDS + SYMBOL]
        if abs(node - own) >= FAR_NEAREST and other > 0 and not links.is_stop[other]:
            seen = count_of(links.far, symbol, other) + count_of(links.far, other, symbol)
            expected = links.far_totals[symbol + 1] * links.far_totals[other + 1]
            strength += FAR_WEIGHT * math.log((seen + FAR_PRIOR) / (expected + FAR_PRIOR))
    return strength


@inlined
def _offer(links: Shared, symbol: int, chance: float, following: tuple, proposals: Ints, count: int) -> int:
    """Keep a symbol if it is among the best by its nearest links alone. Their merits follow the proposals."""
    lowest = proposals[2 * PROPOSALS - 1] if count == PROPOSALS else -(1 << 31)
    if links.is_barred[symbol] or _merit(chance) <= lowest:
        return count
    first, second, phrase = following
    if first >= 0:
        link = find(links.pairs, symbol, first)
        chance *= _after_one(links, symbol, first, link)
        if first and second >= 0 and _merit(chance) > lowest:
            onward = _after_one(links, first, second, phrase)
            chance *= _after_two(links, link, find(links.triples, link, phrase), onward) if link >= 0 else onward
    place, merit = min(count, PROPOSALS - 1), _merit(chance)
    if merit <= lowest:
        return count
    for other in range(count):
        if proposals[other] == symbol:
            return count
    while place and proposals[PROPOSALS + place - 1] < merit:
        proposals[place], proposals[PROPOSALS + place] = proposals[place - 1], proposals[PROPOSALS + place - 1]
        place -= 1
    proposals[place], proposals[PROPOSALS + place] = symbol, merit
    return min(count + 1, PROPOSALS)


@inlined
def _merit(chance: float) -> int:
    return int(1000 * math.log(chance))


@inlined
def propose(links: Shared, nodes: Ints, back: int, slot: int, ahead: tuple, proposals: Ints) -> int:
    """List the symbols worth trying after `back` and before the two symbols `ahead`."""
    first, following = ahead[0], (ahead[0], ahead[1], find(links.pairs, ahead[0], ahead[1]))
    last, phrase, count, triples = nodes[back * FIELDS + SYMBOL], nodes[back * FIELDS + PHRASE], 0, links.triples
    if last and phrase >= 0:
        rarest = links.pairs.counts[phrase] / FAVOURITES
        for place in range(triples.starts[phrase], triples.starts[phrase + 1]):
            if triples.counts[place] >= rarest:
                chance = _after_two(links, phrase, place, links.pair_chances[triples.targets[place]])
                count = _offer(links, links.pairs.targets[triples.targets[place]], chance, following, proposals, count)
    for source in range(3):
        symbols, start, end = links.commonest, 0, PROPOSALS * (count < PROPOSALS)
        if source == 0 and last >= 0:
            symbols, start, end = links.followers, links.pairs.starts[last], links.pairs.starts[last + 1]
        elif source == 1 and first >= 0:
            symbols, start, end = links.leaders, links.leader_starts[first], links.leader_starts[first + 1]
        for at in range(start, min(end, start + (FAVOURITES if first >= 0 else PROPOSALS))):
            chance = _after_one(links, last, symbols[at], find(links.pairs, last, symbols[at]))
            chance = _after_two(links, phrase, -1, chance) if last and phrase >= 0 else chance
            count = _offer(links, symbols[at], chance, following, proposals, count)
    return count
