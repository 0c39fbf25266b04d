"""Lines as the character layer sees them, before any word is considered."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.cpu.calls import Call
from isocortex.models.reader import alphabet
from isocortex.models.reader.alphabet import CHARACTERS, NUMBERS, SMUDGE, SPECK
from isocortex.models.reader.edges import edges_of
from isocortex.models.reader.kernels.paths import FAR, Glance, glance
from isocortex.models.reader.kernels.shapes import END, FIRST
from isocortex.models.reader.pieces import Pieces

LEAST_CHANCE = 1e-7
# Paper narrower than this, in x-heights, is never a space.
LEAST_SPACE, OVERHANG = 0.14, 0.22
SMALL, CAPITAL, DIGIT, OPENING, CLOSING, JOINING, SYMBOL, BLOT, DUST = range(9)
MEMBERS = [
    [each for each in CHARACTERS if len(each) == 1 and each.islower()],
    [each for each in CHARACTERS if each.isupper()],
    [each for each in CHARACTERS if each.isdigit()],
    *(list(each) for each in (alphabet.OPENING, alphabet.CLOSING, alphabet.JOINING, alphabet.SYMBOLS)),
    [SMUDGE],
    [SPECK],
]
# Roughly the log of how much rarer than a letter each is.
RARITIES = {**dict.fromkeys(alphabet.ACCENTED + "[]/%*&+=<>@#", 4.0), **dict.fromkeys("$£'\"", 2.0), SPECK: 1.0}
# The cost of each kind (across) after each kind (down), in the same word and after a space.
WITHIN = np.array(
    [
        [0, 5, 7, 7, 1, 2, 5, 0, 3],
        [0, 1, 4, 7, 2, 3, 5, 0, 3],
        [3, 5, 0, 7, 1, 3, 5, 1, 3],
        [1, 0, 2, 2, 7, 5, 5, 0, 3],
        [7, 5, 3, 6, 2, 2, 3, 6, 3],
        [0, 1, 2, 3, 3, 1, 4, 0, 3],
        [2, 2, 3, 4, 3, 4, 3, 2, 3],
        [0, 4, 2, 7, 1, 2, 5, 0, 3],
        [2, 2, 2, 2, 2, 2, 4, 2, 2],
    ],
    np.float32,
)
ACROSS = np.tile(np.float32([0, 1, 3, 2, 3, 4, 3, 0, 2]), (len(WITHIN), 1))  # type: ignore[arg-type]


class Glyph(NamedTuple):
    segment: int
    kind: int
    character: str
    is_spaced: bool


@dataclass(frozen=True)
class Spacing:
    """In x-heights: the paper before each piece and after the last, and the line's usual gap and space."""

    gaps: np.ndarray
    letter_gap: float
    space: float

    @functools.cached_property
    def odds(self) -> np.ndarray:
        """The log-odds that each gap is a space."""
        lead = min(self.space, 1.0) - self.letter_gap
        odds = ((self.gaps - self.letter_gap - 0.45 * lead) / (0.02 + 0.08 * lead)).clip(-9, 14)
        return np.where(self.gaps < LEAST_SPACE, -FAR, odds)


@dataclass(frozen=True)
class Sighting:
    """`sizes`, `states` and `chances` have a row for each segment."""

    pieces: Pieces
    segments: np.ndarray
    sizes: np.ndarray
    states: np.ndarray
    chances: np.ndarray
    spacing: Spacing
    glyphs: list[Glyph]

    @property
    def clarity(self) -> float:
        """How sure the plain reading is, weighted by width."""
        segments = [glyph.segment for glyph in self.glyphs]
        chances = self.chances[segments, [NUMBERS[glyph.character] for glyph in self.glyphs]]
        return float(np.average(chances * [glyph.kind != DUST for glyph in self.glyphs], None, self.sizes[segments, 0]))


def spacing_of(pieces: Pieces) -> Spacing:
    """A gap is taken midway between that of whole pieces and that of their bodies, since an f overhangs its space."""
    line, boxes = pieces.line, pieces.boxes[:, :2].copy()
    heights = line.baseline - np.arange(len(pieces.image))[:, None]
    ys, xs = np.nonzero((pieces.image >= 0) & (heights > 0) & (heights < line.x_height))
    owners = pieces.image[ys, xs]
    boxes[owners] = boxes[owners, ::-1]
    np.minimum.at(boxes[:, 0], owners, xs)
    np.maximum.at(boxes[:, 1], owners, xs + 1)
    gaps = pieces.gaps / line.x_height
    bodies = np.minimum.accumulate(boxes[::-1, 0])[::-1][1:] - np.maximum.accumulate(boxes[:, 1])[:-1]
    gaps[1:-1] = np.maximum((gaps[1:-1] + bodies / line.x_height) / 2, bodies / line.x_height - OVERHANG)
    apart = gaps[1:-1][pieces.contacts[1:-1] == 0]
    letter_gap = float(np.quantile([*apart, 0.12, 0.18], 0.45).clip(0.05, 0.45))
    return Spacing(gaps, letter_gap, float(np.quantile([*apart[apart > letter_gap + 0.28], letter_gap + 0.6], 0.4)))


def sparing_stops(chances: np.ndarray, segments: np.ndarray, spacing: Spacing) -> np.ndarray:
    """Doubt the segments that would swallow a loose stop or comma before a space, which has too little ink to show."""
    firsts, ends, stops = segments[:, FIRST], segments[:, END], [NUMBERS[each] for each in ".,;:\u2019\u201d"]
    is_stop = (chances[:, stops].sum(axis=1) > 0.7) & (spacing.gaps[firsts] > 0.03) & (spacing.odds[ends] > 0)
    stop_starts = np.full(len(spacing.gaps), -1)
    np.maximum.at(stop_starts, ends[is_stop], firsts[is_stop])
    doubts = np.full(len(CHARACTERS), 0.05, np.float32)
    doubts[NUMBERS[SMUDGE]], doubts[[NUMBERS[each] for each in alphabet.CLOSING + '"']] = 1e-3, 1
    chances[firsts < stop_starts[ends]] *= doubts
    return chances


def plain_reading(segments: np.ndarray, sizes: np.ndarray, chances: np.ndarray, spacing: Spacing) -> list[Glyph]:
    """The likeliest characters, knowing only which kinds of them follow each other."""
    costs = -np.log(chances + LEAST_CHANCE) + np.array([RARITIES.get(each, 0.0) for each in CHARACTERS])
    costs[:, NUMBERS[SMUDGE]] += 0.3 + np.abs(sizes[:, 0] - 1.1)
    by_kind = [costs[:, [NUMBERS[each] for each in members]] for members in MEMBERS]
    points, kinds = len(spacing.gaps) - 1, len(MEMBERS)
    edges, order = edges_of(points, segments[:, FIRST], segments[:, END], np.column_stack([c.min(1) for c in by_kind]))
    totals, (arrivals, befores) = (
        np.full((points + 1, kinds), FAR, np.float32),
        np.zeros((2, points + 1, kinds), np.int32),
    )
    totals[0, SMALL], odds = 0, spacing.odds.astype(np.float32)
    arrays: Any = np.logaddexp(0, odds), np.logaddexp(0, -odds), WITHIN, ACROSS, totals, arrivals, befores
    Call(glance, Glance(edges, kinds, *arrays))(points)
    glyphs, point, kind = [], points, int(totals[-1].argmin())
    while point:
        segment, (is_spaced, before) = int(order[arrivals[point, kind]]), divmod(int(befores[point, kind]), kinds)
        glyphs.append(Glyph(segment, kind, MEMBERS[kind][by_kind[kind][segment].argmin()], bool(is_spaced)))
        point, kind = segments[segment, FIRST], before
    return glyphs[::-1]
