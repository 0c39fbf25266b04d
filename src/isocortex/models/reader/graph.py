"""A page as one row of points, with an edge for everything that could be a letter or a space.

Points part the pieces of ink, and the paper between them too, where an erased letter may have been. Punctuation and
numbers are settled already: they lie at a point that only a space can cross.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from isocortex.models.reader.alphabet import CHARACTERS, NUMBERS, SMUDGE
from isocortex.models.reader.damage import Damage
from isocortex.models.reader.kernels.shapes import END, FIRST
from isocortex.models.reader.sighting import LEAST_CHANCE, LEAST_SPACE, RARITIES, Sighting
from isocortex.models.reader.wording import APOSTROPHES, SOFT_HYPHEN, PlainWord

LETTERS = [each for each in CHARACTERS if len(each) == 1 and each.islower()] + ["'"]
SMALLS = np.array([NUMBERS[each] for each in LETTERS])
CAPITALS = np.array([NUMBERS.get(each.upper(), NUMBERS[each]) for each in LETTERS])
IS_BLOTTED = np.array([each.isascii() and each.isalpha() for each in LETTERS])
# Paper is cut into cells of about this width, in x-heights. A line's ends have room for two erased letters.
CELL, MOST_CELLS, LEAST_ERASED_GAP = 0.36, 14, 0.5
# Costs, in nats: of a capital inside a word, of a word that ends at a hyphen, and of a segment that is left out.
WRONG_CASE, HARD_HYPHEN, HOPELESS = 4.0, 3.0, 11.0
# How much the paper for an erased letter and for a space may differ from the usual.
ERASED_SPREAD, SPACE_SPREAD = 0.28, 0.17
# The log-odds of a space below which two plain words may be one new word.
DOUBTFUL_SPACE = 4.0


class Letters(NamedTuple):
    """Edges: their points, their line and segment (-1 for an erased letter), and their costs as small or capital."""

    starts: np.ndarray
    ends: np.ndarray
    lines: np.ndarray
    segments: np.ndarray
    smalls: np.ndarray
    capitals: np.ndarray
    # What a capital costs on top, since the edge seems to lie inside a word.
    inside: np.ndarray


@dataclass
class Graph:
    points: int = 1
    letters: list[Letters] = field(default_factory=list)
    # Rows of (start, end, cost).
    spaces: list[tuple[int, int, float]] = field(default_factory=list)
    # For each plain word, its first and last point, and a point inside the gap before it.
    firsts: list[int] = field(default_factory=list)
    lasts: list[int] = field(default_factory=list)
    hinges: list[int] = field(default_factory=list)
    # The plain words that may be one with the word before.
    joinable: list[int] = field(default_factory=list)
    # Rows of (start, end, line, width, spread).
    erasures: list[tuple[int, int, int, float, float]] = field(default_factory=list)


def graph_of(sightings: list[Sighting], words: list[PlainWord], damage: Damage) -> Graph:
    graph, starts_at = Graph(), [np.full(len(each.spacing.gaps), -1) for each in sightings]
    ends_at, skips_at = [each.copy() for each in starts_at], [each.copy() for each in starts_at]
    inside, stretches = [np.zeros(len(each)) for each in starts_at], [each.copy() for each in starts_at]
    stretch = 0
    for number, word in enumerate(words):
        before = words[number - 1] if number else None
        sighting, line = sightings[word.line], word.line
        first = sighting.segments[word.glyphs[0].segment, FIRST] if word.glyphs else -1
        is_open = bool(before and word.glyphs and word.before == " " and before.line == line)
        graph.hinges.append(opening := graph.points - 1)
        if is_open:
            # Dust may lie between the two words.
            last = sighting.segments[words[number - 1].glyphs[-1].segment, END]
            widest = last + int(sighting.spacing.gaps[last : first + 1].argmax())
            _add_gap(graph, sighting, line, widest, damage)
            graph.joinable += [number] * bool(sighting.spacing.odds[widest] < DOUBTFUL_SPACE)
        elif before and word.before == SOFT_HYPHEN and word.glyphs:
            graph.spaces.append((opening, opening + 1, HARD_HYPHEN))
            graph.joinable.append(number)
            graph.points += 1
        else:
            _add_break(graph, sightings, before, word, damage)
        stretch += not is_open
        graph.firsts.append(graph.points - 1)
        if word.glyphs:
            skips_at[line][first] = opening if is_open or word.before == SOFT_HYPHEN else -1
            for piece in range(first, sighting.segments[word.glyphs[-1].segment, END]):
                if piece > first and sighting.spacing.gaps[piece] >= LEAST_SPACE:
                    skips_at[line][piece] = graph.points - 1
                    _add_gap(graph, sighting, line, piece, damage)
                starts_at[line][piece], ends_at[line][piece + 1] = graph.points - 1, graph.points
                inside[line][piece] = WRONG_CASE * (piece > first and not word.is_in_capitals)
                stretches[line][piece], graph.points = stretch, graph.points + 1
        graph.lasts.append(graph.points - 1)
    for line, sighting in enumerate(sightings):
        places = starts_at[line], ends_at[line], skips_at[line], stretches[line], inside[line]
        graph.letters += _inked_letters(sighting, line, damage, *places)
    graph.letters.append(_erased_letters(graph, damage))
    return graph


def _add_gap(graph: Graph, sighting: Sighting, line: int, piece: int, damage: Damage) -> None:
    """The paper before a piece: a space, or erased letters with or without one."""
    spacing, start = sighting.spacing, graph.points - 1
    width = spacing.gaps[piece]
    cells = min(MOST_CELLS, max(1, round(width / CELL))) if damage.erased and width > LEAST_ERASED_GAP else 1
    graph.points += cells
    too_wide = min(10.0, (max(0.0, width - spacing.space) / 0.25) ** 2) * min(1, 10 * damage.erased)
    graph.spaces.append((start, start + cells, math.log1p(math.exp(-max(spacing.odds[piece], -20))) + too_wide))
    if damage.erased and width > LEAST_ERASED_GAP:
        for low in range(cells):
            for high in range(low + 1, cells + 1):
                part, is_whole = (high - low) * width / cells, high - low == cells
                if part < 2.6:
                    bare = part - spacing.letter_gap * (1 + is_whole)
                    graph.erasures.append((start + low, start + high, line, bare, ERASED_SPREAD - 0.08 * is_whole))
                if not is_whole and part < spacing.space + 1:
                    graph.spaces.append((start + low, start + high, ((part - spacing.space) / SPACE_SPREAD) ** 2 / 2))


def _add_break(
    graph: Graph, sightings: list[Sighting], before: PlainWord | None, word: PlainWord, damage: Damage
) -> None:
    """Punctuation or the end of a line. Letters may have been erased on either side, if there is room."""
    rooms = [0.0, 0.0]
    for side, (own, place, text) in enumerate(((before, -1, word.before[:1]), (word, 0, word.before[-1:]))):
        if own and own.glyphs and damage.erased:
            sighting = sightings[own.line]
            piece = sighting.segments[own.glyphs[place].segment, FIRST if side else END]
            is_spaced = side and text == " " and len(word.before) > 1
            rooms[side] = sighting.spacing.gaps[piece] - (sighting.spacing.space if is_spaced else 0.2)
    counts = [0 if room < LEAST_ERASED_GAP else 1 if room < 1.7 else 2 for room in rooms]
    start, hinge = graph.points - 1, graph.points - 1 + counts[0]
    graph.hinges[-1], graph.points = hinge, graph.points + sum(counts) + 1
    for side, first in enumerate((start, hinge + 1)):
        line = before.line if before and not side else word.line
        width, spread = (rooms[side] / max(1, counts[side]) - 0.1, 0.4) if rooms[side] < 3 else (1.0, 0.6)
        graph.erasures += [(first + at, first + at + 1, line, width, spread) for at in range(counts[side])]
    unused = [min(1, 10 * damage.erased) * (room < 3) * weight for room, weight in zip(rooms, (3.0, 1.5), strict=True)]
    for left in range(counts[0] + 1):
        for right in range(counts[1] + 1):
            graph.spaces.append((hinge - left, hinge + 1 + right, left * unused[0] + right * unused[1]))


def _inked_letters(sighting: Sighting, line: int, damage: Damage, *places: np.ndarray) -> list[Letters]:
    starts_at, ends_at, skips_at, stretches, inside = places
    firsts, ends = sighting.segments[:, FIRST], sighting.segments[:, END]
    chances, joins = sighting.chances, np.logaddexp(0, sighting.spacing.odds.clip(-20))
    useful = chances[:, SMALLS].sum(axis=1) + chances[:, CAPITALS].sum(axis=1) + chances[:, NUMBERS[SMUDGE]]
    is_wanted = (useful > math.exp(-HOPELESS)) | (ends - firsts == 1)
    is_wanted[[glyph.segment for glyph in sighting.glyphs]] = True
    kept = np.flatnonzero(is_wanted & (stretches[firsts] >= 0) & (stretches[firsts] == stretches[ends - 1]))
    firsts, ends, chances, sums = firsts[kept], ends[kept], chances[kept], np.cumsum(joins[:-1] * (skips_at[:-1] >= 0))
    costs = []
    for characters in (SMALLS, CAPITALS):
        blotted = chances[:, [NUMBERS[SMUDGE]]] * damage.fits(sighting.sizes[kept], characters) * IS_BLOTTED
        seen = chances[:, characters] * np.exp([-RARITIES.get(each, 0.0) for each in LETTERS])
        seen[:, -1] = chances[:, [NUMBERS[each] for each in APOSTROPHES]].sum(axis=1)
        costs.append((sums[ends - 1] - sums[firsts])[:, None] - np.log(seen + blotted + LEAST_CHANCE))
    own = Letters(starts_at[firsts], ends_at[ends], np.full(len(kept), line), kept, costs[0], costs[1], inside[firsts])
    # The same letters again, from before a gap that is no space.
    after_gap = skips_at[firsts] >= 0
    again, extra = Letters(*(each[after_gap] for each in own)), np.where(firsts, joins[firsts], 0)[after_gap, None]
    moved = {"starts": skips_at[firsts][after_gap], "smalls": again.smalls + extra, "capitals": again.capitals + extra}
    return [own, again._replace(**moved)]


def _erased_letters(graph: Graph, damage: Damage) -> Letters:
    starts, ends, lines, widths, spreads = np.array(graph.erasures).reshape(-1, 5).T
    base = -math.log(damage.erased or 1) + 20 * ~IS_BLOTTED
    smalls, capitals = (
        base + ((widths[:, None] - damage.sizes[characters, 0]) / spreads[:, None]) ** 2 / 2
        for characters in (SMALLS, CAPITALS)
    )
    ones = np.ones(len(starts))
    return Letters(
        starts.astype(int), ends.astype(int), lines.astype(int), -ones.astype(int), smalls, capitals, 2 * ones
    )
