"""The plain reading as words, with the punctuation and numbers between them, and as paragraphs."""

import re
from dataclasses import dataclass, field

import numpy as np

from isocortex.models.reader.alphabet import CHARACTERS, CLOSING, DASH, OPENING
from isocortex.models.reader.sighting import BLOT, CAPITAL, DIGIT, DUST, SMALL, Glyph, Sighting

APOSTROPHES = "\u2019'\u2018"
# Between words: a hyphen at the end of a line, which is written only if the word ends there.
SOFT_HYPHEN = "\u00ad"
LEAST_DIGIT = 0.02
_DIGITS = [number for number, character in enumerate(CHARACTERS) if character.isdigit()]
_TIDYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        "\u2018 ?[\u2018']|' ?\u2018": "\u201c",
        "\u2019 ?[\u2019']|' ?\u2019": "\u201d",
        "''": '"',
        f" +(?=[{re.escape(CLOSING)}{DASH}])|(?<=[{re.escape(OPENING)}{DASH}]) +|(?<=[,.!?]) (?=\u2019)": "",
        f"-*{DASH}[-{DASH}]*|--+": DASH,
        SOFT_HYPHEN: "-",
        " *\n *": "\n",
        "  +": " ",
    }.items()
]


@dataclass
class PlainWord:
    """Glyphs of one line, and the text that stands before them."""

    line: int
    before: str
    glyphs: list[Glyph] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join("*" if glyph.kind == BLOT else glyph.character for glyph in self.glyphs)

    @property
    def is_in_capitals(self) -> bool:
        kinds = [glyph.kind for glyph in self.glyphs]
        return kinds.count(CAPITAL) > max(kinds.count(SMALL), 1 - (kinds[0] != CAPITAL))


def plain_words(sightings: list[Sighting]) -> list[PlainWord]:
    """The last has no glyphs, and holds the text after all the others."""
    words, between = list[PlainWord](), ""
    for number, (sighting, opens) in enumerate(zip(sightings, _opens_paragraph(sightings), strict=True)):
        glyphs = _without_dust(sighting)
        if between == "-" and words:
            between = SOFT_HYPHEN
        elif not between.endswith("-"):
            between += "\n" if opens else " "
        for at, glyph in enumerate(glyphs):
            between += " " * (glyph.is_spaced and at > 0)
            goes_on = at + 1 < len(glyphs) and not glyphs[at + 1].is_spaced and _is_letter(glyphs[at + 1])
            if _is_letter(glyph) or (glyph.character in APOSTROPHES and goes_on and not between and at):
                if between or not at:
                    words.append(PlainWord(number, between))
                words[-1].glyphs.append(glyph)
                between = ""
            else:
                between += glyph.character
    return [*words, PlainWord(len(sightings) - 1, between)]


def tidied(text: str) -> str:
    """Old books set thin spaces inside quotes and before stops."""
    for pattern, replacement in _TIDYING:
        text = pattern.sub(replacement, text)
    return text


def _is_letter(glyph: Glyph) -> bool:
    return glyph.kind in (SMALL, CAPITAL, BLOT)


def _without_dust(sighting: Sighting) -> list[Glyph]:
    """Also settles a blot among digits, since no word can tell what it hides."""
    glyphs, is_spaced = [], False
    for glyph in sighting.glyphs:
        is_spaced |= glyph.is_spaced
        if glyph.kind != DUST:
            glyphs.append(glyph._replace(is_spaced=is_spaced))
            is_spaced = False
    for at, glyph in enumerate(glyphs):
        after_digit = at > 0 and not glyph.is_spaced and glyphs[at - 1].kind == DIGIT
        before_digit = at + 1 < len(glyphs) and not glyphs[at + 1].is_spaced and glyphs[at + 1].kind == DIGIT
        if glyph.kind == BLOT and (after_digit or before_digit):
            chances = sighting.chances[glyph.segment, _DIGITS]
            digit = CHARACTERS[_DIGITS[chances.argmax()]] if chances.max() > LEAST_DIGIT else "*"
            glyphs[at] = glyph._replace(kind=DIGIT, character=digit)
    return glyphs


def _opens_paragraph(sightings: list[Sighting]) -> list[bool]:
    """A line does if it is indented or set apart, or if the one before it is short."""
    lines = [sighting.pieces.line for sighting in sightings]
    lefts, levels = np.array([[line.left, line.top + line.baseline.mean()] for line in lines]).reshape(-1, 2).T
    rights, steps = lefts + [len(line.baseline) for line in lines], np.diff(levels)
    opens = [True] * len(lines)
    for at in range(1, len(lines)):
        unit, near = lines[at].x_height, slice(max(0, at - 2), at + 2)
        shortfall = (rights[near].max() - rights[at - 1]) / unit
        is_indented = lefts[at] > lefts[at + 1 if at + 1 < len(lines) else at - 1] + unit
        is_indented &= lefts[at] > lefts[at - 1] + unit or shortfall > 1
        is_apart = steps[at - 1] > 1.25 * np.median(steps[max(0, at - 4) : at + 3])
        opens[at] = steps[at - 1] > 0 and (is_indented or is_apart or shortfall > 9)
    return opens
