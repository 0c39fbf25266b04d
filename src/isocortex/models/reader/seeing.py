"""Race the segments of all lines, settle each line's size of type, and drop what is not print."""

from dataclasses import replace

import numpy as np

from isocortex.columns.threads import in_order
from isocortex.models.reader.alphabet import JUNK, NUMBERS
from isocortex.models.reader.characters import Characters
from isocortex.models.reader.kernels.shapes import END, FIRST
from isocortex.models.reader.page import blobs_of
from isocortex.models.reader.pieces import Line, cut_up
from isocortex.models.reader.shapes import features, geometry
from isocortex.models.reader.sighting import BLOT, DIGIT, DUST, Sighting, plain_reading, spacing_of, sparing_stops

CAPITAL_HEIGHT, SAME_SIZE, MANY = 1.45, 0.08, 12
LEAST_CLARITY, LEAST_CLARITY_ALONE, FEW = 0.45, 0.75, 5
SURELY_JUNK, LARGEST_DOT = 0.9995, 0.37


def see(lines: list[Line], characters: Characters, threads: int) -> list[Sighting]:
    levels = [_level_letters(line) for line in lines]
    # Where all letters are of one height, that may be the height of capitals.
    measured = [line.x_height / (CAPITAL_HEIGHT if level else 1) for line, level in zip(lines, levels, strict=True)]
    weights = [len(line.baseline) // (8 if level else 1) + 1 for line, level in zip(lines, levels, strict=True)]
    usual = float(np.median(np.repeat(measured, weights))) if lines else 0.0

    def best(number: int) -> Sighting | None:
        line, own = lines[number], lines[number].x_height
        heights = [usual] if abs(own / usual - 1) < SAME_SIZE else [own, usual]
        if levels[number] >= MANY:
            heights = [own / CAPITAL_HEIGHT]
        elif levels[number] or own > 1.25 * usual:
            heights.append(own / CAPITAL_HEIGHT)
        tried = filter(None, (_sight(line._replace(x_height=height), characters) for height in heights))
        chosen = max(tried, key=lambda each: _merit(each, usual), default=None)
        return chosen and _dusted(chosen, characters)

    return [each for each in in_order(best, range(len(lines)), threads) if each and _is_print(each)]


def see_again(sightings: list[Sighting], characters: Characters, threads: int) -> list[Sighting]:
    def again(sighting: Sighting) -> Sighting:
        chances, is_open = sighting.chances.copy(), sighting.chances[:, NUMBERS[JUNK]] < SURELY_JUNK
        if is_open.any():
            raced = characters.race(sighting.states[is_open])
            chances[is_open] = sparing_stops(raced, sighting.segments[is_open], sighting.spacing)
        glyphs = plain_reading(sighting.segments, sighting.sizes, chances, sighting.spacing)
        return replace(sighting, chances=chances, glyphs=glyphs)

    return list(in_order(again, sightings, threads))


def legibility(sightings: list[Sighting]) -> float:
    """The share of sure letters and digits among the glyphs. Print that is upside down looks like blots and marks."""
    found = ((glyph, each.chances[glyph.segment]) for each in sightings for glyph in each.glyphs)
    glyphs = [(glyph.kind, chances[NUMBERS[glyph.character]]) for glyph, chances in found]
    kinds, chances = np.array(glyphs).reshape(-1, 2).T
    return float(chances[kinds <= DIGIT].sum() / (1 + len(kinds) - 0.6 * np.sum(kinds == BLOT)))


def _sight(line: Line, characters: Characters) -> Sighting | None:
    pieces = cut_up(line)
    if not len(segments := pieces.segments()):
        return None
    states, sizes, spacing = (
        characters.states(features(pieces, segments)),
        geometry(pieces, segments),
        spacing_of(pieces),
    )
    chances = sparing_stops(characters.race(states), segments, spacing)
    return Sighting(pieces, segments, sizes, states, chances, spacing, plain_reading(segments, sizes, chances, spacing))


def _dusted(sighting: Sighting, characters: Characters) -> Sighting | None:
    """Seen again without its specks, which would hide the size of a gap. The dot of an erased i is one."""
    pieces, is_dust = sighting.pieces, np.zeros(len(sighting.pieces.boxes) + 1, bool)
    for glyph in sighting.glyphs:
        _, top, bottom = sighting.sizes[glyph.segment]
        if glyph.kind == DUST or (bottom > 1 and top - bottom < LARGEST_DOT):
            is_dust[slice(*sighting.segments[glyph.segment, [FIRST, END]])] = True
    if not is_dust.any():
        return sighting
    return _sight(pieces.line._replace(ink=pieces.line.ink & ~is_dust[pieces.image]), characters)


def _level_letters(line: Line) -> int:
    """How many letters a line has, if they are all of one height, as capitals are; else zero."""
    heights = blobs_of(line.ink).heights / line.x_height
    heights = heights[heights > 0.75]
    return len(heights) if np.sum(heights > 1.22) <= 0.12 * len(heights) else 0


def _merit(sighting: Sighting, usual: float) -> float:
    blots = np.mean([glyph.kind == BLOT for glyph in sighting.glyphs])
    return float(sighting.clarity - 0.3 * blots + 0.01 * (sighting.pieces.line.x_height == usual))


def _is_print(sighting: Sighting) -> bool:
    characters = sum(glyph.kind <= DIGIT for glyph in sighting.glyphs)
    least = LEAST_CLARITY if characters >= FEW else LEAST_CLARITY_ALONE
    return characters >= (0.3 if sighting.clarity < 0.9 else 0.1) * len(sighting.glyphs) and sighting.clarity >= least
