"""Lines of random letters as old presses and scanners leave them, with the owner of every pixel."""

import string
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from isocortex.models.reader import alphabet
from isocortex.models.reader.alphabet import ITALIC, OLD_STYLE, ROMAN, SMALL_CAPITAL, SMUDGE, SPECK
from isocortex.models.reader.pieces import Line
from isocortex.models.reader.smudges import KINDS, smudge
from isocortex.models.reader.training.fonts import X_HEIGHT, Font, Glyph

HEIGHT, BASELINE, LENGTH = 140, 95, 2400
# From common to rare. Rare letters are drawn more often than in print, so that they are learned too.
LETTERS = [*"etaoinshrdlcumwfgypbvkjxqz", alphabet.LONG_S, *alphabet.ACCENTED, "\ufb01", "\ufb02", "\ufb00"]
LETTER_CHANCES = np.array([*np.geomspace(1, 0.18, 26), 0.12, *[0.03] * len(alphabet.ACCENTED), 0.12, 0.08, 0.08])
LIGATURES = {"\ufb01": "fi", "\ufb02": "fl", "\ufb00": "ff"}
AFTER = "....,,,,,;;::!?--\u2019\u2019\u2019" + alphabet.CLOSING + alphabet.JOINING + alphabet.SYMBOLS + alphabet.DASH
BEFORE = "\u2018\u201c(" + alphabet.OPENING
Form = tuple[str, str]


class Printed(NamedTuple):
    """`owners` gives each pixel its place in `forms`, or -1."""

    line: Line
    owners: np.ndarray
    forms: list[Form]


def printed(font: Font, rng: np.random.Generator) -> Printed:
    darkness, owners = np.zeros((HEIGHT, LENGTH), np.float32), np.full((HEIGHT, LENGTH), -1, np.int16)
    forms, boxes, pen, tracking = list[Form](), [], 30.0, rng.uniform(-0.1, 0.1) * X_HEIGHT
    while pen < LENGTH - 4 * X_HEIGHT:
        for character, glyph, style in _word(font, rng):
            left, top = round(pen + glyph.left), BASELINE + glyph.top + round(rng.normal(0, 0.8))
            (height, width), picture = glyph.picture.shape, glyph.picture
            if min(left, top) < 0 or left + width > LENGTH or top + height > HEIGHT:
                continue
            window = slice(top, top + height), slice(left, left + width)
            parts = LIGATURES.get(character, character)
            middle = round(0.4 * width) + int(picture[:, round(0.4 * width) : round(0.7 * width) + 1].sum(0).argmin())
            own = len(forms) + (np.arange(width) >= middle) * (len(parts) - 1)
            owners[window] = np.where(picture > darkness[window], own, owners[window])
            darkness[window] = np.maximum(darkness[window], picture)
            forms += [(part, style) for part in parts]
            inked = np.flatnonzero(picture.any(axis=0))
            boxes += [(left + inked[0], left + inked[-1] + 1, top, top + height)] * len(parts)
            pen += glyph.advance + tracking + rng.normal(0, 1.2)
        pen += rng.uniform(0.4, 1.1) * X_HEIGHT
        if rng.random() < 0.25:
            _speck(darkness, owners, forms, pen - 0.2 * X_HEIGHT, rng)
            boxes.append((0, 0, 0, 0))
    if rng.random() < 0.35:
        _smudge_some(darkness, owners, forms, boxes, rng)
    return _scanned(darkness, owners, forms, rng)


def _word(font: Font, rng: np.random.Generator) -> list[tuple[str, Glyph, str]]:
    kind, size = (
        rng.choice(["small", "title", "upper", "capitals", "number"], p=[0.55, 0.18, 0.13, 0.05, 0.09]),
        rng.integers(1, 8),
    )
    letters = rng.choice(LETTERS, size, p=LETTER_CHANCES / LETTER_CHANCES.sum()).tolist()
    if kind in ("upper", "number", "capitals"):
        letters = rng.choice(list(string.digits if kind == "number" else string.ascii_uppercase), size).tolist()
    elif kind == "title":
        letters[0] = rng.choice(list(string.ascii_uppercase))
    before = [rng.choice(list(BEFORE))] if rng.random() < 0.15 else []
    after, is_old = rng.choice(list(AFTER), rng.choice(3, p=[0.4, 0.5, 0.1])).tolist(), bool(rng.random() < 0.5)
    capital, word = font.glyph("H"), []
    small = round(rng.uniform(1.0, 1.15) * X_HEIGHT / -capital.top / 0.04) * 0.04 if capital else 1.0
    for character in map(str, before + letters + after):
        is_small = kind == "capitals" and character.isalpha() and not font.is_italic
        if glyph := font.glyph(character, small if is_small else 1.0, is_old and character.isdigit()):
            style = SMALL_CAPITAL if is_small else ITALIC if font.is_italic else ROMAN
            one = font.glyph("1", 1.0, is_old)
            if character.isdigit() and one and -one.top < 1.2 * X_HEIGHT:
                style = OLD_STYLE
            word.append((character.lower() if is_small else character, glyph, style))
    return word


def _speck(darkness: np.ndarray, owners: np.ndarray, forms: list[Form], x: float, rng: np.random.Generator) -> None:
    y, (wide, tall) = BASELINE - rng.uniform(-0.7, 1.9) * X_HEIGHT, rng.uniform(0.04, 0.11, 2) * X_HEIGHT
    window, covered = smudge(darkness, (x - wide, x + wide, y - tall, y + tall), "blot", rng)
    owners[window][covered] = len(forms)
    forms.append((SPECK, ROMAN))


def _smudge_some(
    darkness: np.ndarray, owners: np.ndarray, forms: list[Form], boxes: list, rng: np.random.Generator
) -> None:
    kind, extent = str(rng.choice(KINDS)), rng.choice(["own", "line", "round"], p=[0.6, 0.25, 0.15])
    margin, (above, below) = rng.uniform(-0.02, 0.2) * X_HEIGHT, rng.uniform([1.0, 0], [1.7, 0.55]) * X_HEIGHT
    for place in np.flatnonzero(rng.random(len(forms)) < 0.25):
        (left, right, top, bottom), character = boxes[place], forms[place][0]
        if character == SPECK or not (character.isalnum() or (character in ".," and extent == "own")):
            continue
        if extent == "line":
            top, bottom = BASELINE - above, BASELINE + below
        elif extent == "round":
            spare = max(0, bottom - top - right + left) * rng.uniform(0.1, 0.4)
            left, right = left - spare, right + spare
        window, covered = smudge(darkness, (left - margin, right + margin, top - margin, bottom + margin), kind, rng)
        owners[window][covered & ((darkness[window] > 0.3) | (owners[window] < 0))] = place
        if character.isalnum():
            forms[place] = SMUDGE, ROMAN


def _scanned(darkness: np.ndarray, owners: np.ndarray, forms: list[Form], rng: np.random.Generator) -> Printed:
    unit = rng.uniform(14, 28)
    size = round(LENGTH * unit / X_HEIGHT * rng.uniform(0.86, 1.16)), round(HEIGHT * unit / X_HEIGHT)
    grey = np.asarray(Image.fromarray(darkness).resize(size, Image.Resampling.BOX))
    grey = ndimage.gaussian_filter(grey, rng.uniform(0.015, 0.055) * unit)
    grain = ndimage.gaussian_filter(rng.standard_normal(grey.shape, np.float32), rng.uniform(0.5, 1.6))
    level = rng.uniform(0.24, 0.62) * np.quantile(grey[grey > 0.2], 0.9)
    ink = grey * (1 + rng.uniform(0.03, 0.2) * grain / grain.std()) > level
    # Ink that has spread belongs to a neighbour.
    owners = np.where(owners < 0, ndimage.maximum_filter(owners, 7), owners)
    owners = np.asarray(Image.fromarray(owners.astype(np.int32)).resize(size, Image.Resampling.NEAREST))
    # A page's lines are not measured exactly.
    baseline = np.full(size[0], BASELINE * size[1] / HEIGHT + rng.normal(0.02, 0.035) * unit)
    return Printed(Line(ink, baseline, unit * rng.normal(1.04, 0.045)), owners, forms)
