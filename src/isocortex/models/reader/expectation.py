"""Feedback: the letters that words and sentences settled on teach the attractors this page's type and its damage."""

from typing import NamedTuple

import numpy as np

from isocortex.columns.text.style import in_case
from isocortex.models.reader.alphabet import CHARACTERS, DISTINCT_CAPITALS, JUNK, NUMBERS, SMUDGE, SPECK
from isocortex.models.reader.characters import Characters, Learner
from isocortex.models.reader.damage import Damage
from isocortex.models.reader.graph import LETTERS, Letters
from isocortex.models.reader.kernels.shapes import END, FIRST
from isocortex.models.reader.sentences import Chosen
from isocortex.models.reader.sighting import BLOT, CAPITAL, Sighting

RATE, BATCH = 0.1, 256
# A word teaches if its chance is above SURE; a letter, unless the attractors all but ruled it out.
SURE, LEAST_CHANCE = 0.7, 1e-4
_SHOWN = {SMUDGE: "*", SPECK: "*", JUNK: "*"}
_NO_JUNK = np.array([each != JUNK for each in CHARACTERS])


class Letter(NamedTuple):
    """`chance` and `blotted` are the attractors' for this character and for a blot. An erased one has segment -1."""

    character: str
    line: int
    segment: int
    chance: float
    blotted: float
    is_sure: bool

    def seen(self, sightings: list[Sighting]) -> str:
        if self.segment < 0:
            return "_"
        character = CHARACTERS[np.argmax(sightings[self.line].chances[self.segment] * _NO_JUNK)]
        return _SHOWN.get(character, character)


def letters_of(chosen: Chosen, path: np.ndarray, edges: Letters, sightings: list[Sighting]) -> list[Letter]:
    """A word's letters in their case: all small, all capitals, or with a first capital, unless one is plainly not."""
    choices = [LETTERS.index(letter) for letter in chosen.word]
    odds = np.where(path >= 0, edges.smalls[path, choices] - edges.capitals[path, choices], 0).clip(-9, 9)
    lines, segments = edges.lines[path], np.where(path >= 0, edges.segments[path], -1)
    seen = np.array([sightings[line].chances[at] * (at >= 0) for line, at in zip(lines, segments, strict=True)])
    blotted = seen[:, NUMBERS[SMUDGE]]
    odds[1:] *= 1 - 0.8 * blotted[1:]
    is_all_capitals = odds[1:].sum() > 2 - 1.5 * (odds[0] > 4 and len(odds) > 2)
    is_capital = is_all_capitals | ((odds > 8) & (blotted < 0.1) & [each in DISTINCT_CAPITALS for each in chosen.word])
    is_capital[0] |= odds[0] + np.clip(chosen.capital_odds, -4, 4) > 0
    letters, is_sure = [], chosen.alternatives[0][1] > SURE
    for at, letter in enumerate(chosen.word):
        character = "\u2019" if letter == "'" else in_case(letter, int(is_capital[at]))
        chance = seen[at, NUMBERS.get(character, NUMBERS[letter])]
        letters.append(Letter(character, lines[at], segments[at], chance, blotted[at], is_sure))
    return letters


def measured(damage: Damage, sightings: list[Sighting], words: list[list[Letter]]) -> Damage:
    """With the sizes of this page's type and, once there are words, those of its blots."""
    glyphs = [(each, glyph) for each in sightings for glyph in each.glyphs if glyph.kind <= CAPITAL]
    glyphs = [(each, glyph) for each, glyph in glyphs if each.chances[glyph.segment, NUMBERS[glyph.character]] > 0.8]
    sizes = np.array([each.sizes[glyph.segment] for each, glyph in glyphs]).reshape(-1, 3)
    damage = damage.with_sizes(np.array([NUMBERS[glyph.character] for _, glyph in glyphs], int), sizes)
    if not (letters := [letter for word in words for letter in word]):
        return damage
    blots = [each for each in letters if each.blotted > 0.5 and each.is_sure and each.character in NUMBERS]
    sizes = np.array([sightings[each.line].sizes[each.segment] for each in blots])
    erased = float(np.mean([letter.segment < 0 for letter in letters]))
    return damage.with_blots(np.array([NUMBERS[each.character] for each in blots], int), sizes, erased)


def expecting(characters: Characters, sightings: list[Sighting], words: list[list[Letter]]) -> Characters:
    """The attractors after a short lesson on this page's segments."""
    rng, labels = np.random.default_rng(0), [np.full(len(each.segments), -1) for each in sightings]
    for sighting, own in zip(sightings, labels, strict=True):
        for glyph in sighting.glyphs:
            if CAPITAL < glyph.kind != BLOT and sighting.chances[glyph.segment, NUMBERS[glyph.character]] > 0.9:
                own[glyph.segment] = NUMBERS[glyph.character]
    for letter in (letter for word in words for letter in word if letter.is_sure and letter.segment >= 0):
        if letter.blotted > max(letter.chance, LEAST_CHANCE):
            labels[letter.line][letter.segment] = NUMBERS[SMUDGE]
        elif letter.chance > LEAST_CHANCE and letter.character in NUMBERS:
            labels[letter.line][letter.segment] = NUMBERS[letter.character]
    for sighting, own in zip(sightings, labels, strict=True):
        _label_junk(sighting, own, rng)
    states = np.concatenate([each.states[own >= 0] for each, own in zip(sightings, labels, strict=True)])
    wanted, learner = np.concatenate([own[own >= 0] for own in labels]), Learner(characters)
    if len(wanted):
        for batch in np.array_split(rng.permutation(len(wanted)), len(wanted) // BATCH + 1):
            learner.learn_characters(states[batch], wanted[batch], RATE * min(1, len(wanted) / BATCH))
    return learner.characters


def _label_junk(sighting: Sighting, labels: np.ndarray, rng: np.random.Generator) -> None:
    """Other segments of the ink that was read as characters, above all those that could be taken for one."""
    is_read = np.zeros(len(sighting.spacing.gaps), int)
    for first, end in sighting.segments[(labels >= 0) & (labels != NUMBERS[SMUDGE])][:, [FIRST, END]]:
        is_read[first + 1 : end + 1] = 1
    counts, firsts, ends = np.cumsum(is_read), sighting.segments[:, FIRST], sighting.segments[:, END]
    is_junk = (labels < 0) & (counts[ends] - counts[firsts] == ends - firsts)
    is_drawn = rng.random(len(labels)) < 0.1 + (sighting.chances[:, NUMBERS[JUNK]] < 0.97)
    labels[is_junk & is_drawn] = NUMBERS[JUNK]
