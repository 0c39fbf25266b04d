"""The strengths of position-specific links, by Hecht-Nielsen's cogency.

A fact a gives a candidate b the strength ln(p(a|b) / p0) + B if they are linked. Two changes leave the ranking of
candidates for given facts as it is. A missing link costs B instead, so that a hopeless candidate is dropped at once.
And p0 goes as the count of a, so that a link is equally strong in both directions, and whole chains can be compared.
"""

import math
from typing import NamedTuple

from isocortex.columns.confabulation.kernels.states import ANY, BACK, FIELDS, PHRASE, SYMBOL, TRIPLE, UNKNOWN
from isocortex.columns.confabulation.kernels.tables import Table, count_of, find
from isocortex.engine.native.lanes import Bytes, Ints, Longs, inlined

SPAN = 20
# A unit is a symbol at one of these places: the opening, SPAN symbols, and the close.
PLACES = SPAN + 2
LEAST_RATIO, BANDGAP = 1e-9, 1e6
SLACK = 4 * PLACES * -math.log(LEAST_RATIO)
# A hypothesis here keeps its place instead of a triple.
PLACE = TRIPLE


class Positional(NamedTuple):
    pairs: Table
    symbol_symbol: Table
    symbol_phrase: Table
    phrase_symbol: Table
    phrase_phrase: Table
    is_stop: Bytes
    is_barred: Bytes
    unit_counts: Ints
    # The symbols that have been seen at each place.
    lexicon_starts: Longs
    lexicons: Ints


@inlined
def _unit(symbol: int, place: int) -> int:
    return symbol * PLACES + place if symbol >= 0 else UNKNOWN


@inlined
def _cogency(table: Table, source: int, target: int, source_counts: Ints, target_counts: Ints) -> float:
    count = count_of(table, source, target)
    if not count:
        return -BANDGAP
    return math.log(max(1.0, count / (LEAST_RATIO * source_counts[source] * target_counts[target])))


@inlined
def _between(links: Positional, earlier: tuple, later: tuple, least: float) -> float:
    """The links between two places, each given as (place, symbol, the phrase that ends there).

    A phrase that is ANY is not known yet. Symbols outside the lexicon have no say.
    """
    (first_place, first, first_phrase), (place, second, phrase) = earlier, later
    first_counts, second_counts = first >= 0 and not links.is_stop[first], second >= 0 and not links.is_stop[second]
    source, target, strength = _unit(first, first_place), _unit(second, place), 0.0
    if first_phrase != ANY and phrase != ANY:
        strength += _cogency(links.phrase_phrase, first_phrase, phrase, links.pairs.counts, links.pairs.counts)
    if strength > least and first_phrase != ANY and second_counts:
        strength += _cogency(links.phrase_symbol, first_phrase, target, links.pairs.counts, links.unit_counts)
    if place - first_place > 1:
        if strength > least and first_counts and phrase != ANY:
            strength += _cogency(links.symbol_phrase, source, phrase, links.unit_counts, links.pairs.counts)
        if strength > least and first_counts and second_counts:
            strength += _cogency(links.symbol_symbol, source, target, links.unit_counts, links.unit_counts)
    return strength


@inlined
def _state(nodes: Ints, node: int) -> tuple:
    return nodes[node * FIELDS + PLACE] + 1, nodes[node * FIELDS + SYMBOL] + 0, nodes[node * FIELDS + PHRASE] + 0


@inlined
def recognise(links: Positional, before: int, symbol: int, slot: int) -> int:
    """The phrase that ends in this slot."""
    if before < 0 or symbol < 0:
        return ANY
    return find(links.pairs, _unit(before, slot), _unit(symbol, slot + 1))


@inlined
def extend(links: Positional, nodes: Ints, back: int, symbol: int, mark: int, into: int, least: float) -> float:
    """Write the hypothesis that `symbol` follows `back`, and give the strength of its links to all before it."""
    slot = nodes[back * FIELDS + PLACE] + 1
    phrase = recognise(links, nodes[back * FIELDS + SYMBOL], symbol, slot)
    nodes[into * FIELDS + SYMBOL], nodes[into * FIELDS + BACK] = symbol, back
    nodes[into * FIELDS + PHRASE], nodes[into * FIELDS + PLACE] = phrase, slot
    own, node, strength = _state(nodes, into), back, -BANDGAP if phrase == UNKNOWN else 0.0
    while node >= 0 and strength > least:
        place, other, other_phrase = _state(nodes, node)
        strength += _between(links, (place, other, other_phrase if place else ANY), own, least - strength)
        node = nodes[node * FIELDS + BACK]
    return strength


@inlined
def foresee(
    links: Positional, nodes: Ints, node: int, certain: Ints, phrases: Ints, slot: int, slots: int, least: float
) -> float:
    """The strength of a hypothesis's links to what is certain further on."""
    own, strength = _state(nodes, node), 0.0
    for later in range(slot + 1, slots):
        if certain[later] >= 0 and strength > least:
            phrase = recognise(links, own[1], certain[later], later) if later == slot + 1 else phrases[later] + 0
            strength += _between(links, own, (later + 1, certain[later] + 0, phrase), least - strength)
    return strength


@inlined
def from_afar(links: Positional, nodes: Ints, first: int, last: int, own: int, symbol: int) -> float:
    """Every link is already part of the chain."""
    return 0.0


@inlined
def propose(links: Positional, nodes: Ints, back: int, slot: int, ahead: tuple, proposals: Ints) -> int:
    """List the symbols that have followed `back` here, or else all that have been seen here."""
    unit, count = _unit(nodes[back * FIELDS + SYMBOL], slot), 0
    if unit >= 0:
        for place in range(links.pairs.starts[unit], links.pairs.starts[unit + 1]):
            proposals[count] = links.pairs.targets[place] // PLACES
            count += not links.is_barred[proposals[count]]
    if count == 0 or (count == 1 and proposals[0] == 0):
        for place in range(links.lexicon_starts[slot + 1], links.lexicon_starts[slot + 2]):
            proposals[count] = links.lexicons[place]
            count += not links.is_barred[proposals[count]]
    return count
