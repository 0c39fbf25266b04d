"""Glyphs from font files."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

X_HEIGHT = 40
# By name: faces for symbols, handwriting or display, and those whose small letters are capitals.
UNSUITED = re.compile(
    r"math|sym|integr|variants|nonuni|script|chorus|z003|d050|caps|initial|hairline|thin|dunh|black|style|cmunu"
    r"|libertine_[im]\b|biolinum_k|expanded|semicond|sc\b|allsc|vollkornsc",
    re.IGNORECASE,
)
PLAIN = re.compile(r"sans|mono|heros|lato|carlito|gothic|adventor|cursor|typewriter|bright|biolinum", re.IGNORECASE)


class Glyph(NamedTuple):
    """`left` and `top` place the picture from the pen's position on the baseline."""

    picture: np.ndarray
    left: int
    top: int
    advance: float


class Font:
    def __init__(self, path: Path) -> None:
        self.path, trial = path, ImageFont.truetype(path, 200)
        self.family, style = (name or "" for name in trial.getname())
        self.is_italic = bool(re.search("ital|obli|slant", f"{style} {path.stem}", re.IGNORECASE))
        self.is_bold = bool(re.search("bold|heavy|demi", style, re.IGNORECASE))
        self._size = 200 * X_HEIGHT / max(1, -trial.getbbox("x", anchor="ls")[1])

    @property
    def weight(self) -> float:
        """How often to use it: books are mostly set in upright type with serifs."""
        return 0.55**self.is_italic * 0.35**self.is_bold * (0.2 if PLAIN.search(self.family) else 1)

    @functools.cache  # noqa: B019
    def glyph(self, character: str, scale: float = 1.0, is_old_style: bool = False) -> Glyph | None:
        """None if the font lacks it."""
        found = self._drawn(character, scale, ["onum" if is_old_style else "lnum"] if character.isdigit() else [])
        missing = self._drawn("\uffff", scale, [])
        return None if not found.picture.any() or np.array_equal(found.picture, missing.picture) else found

    @functools.cache  # noqa: B019
    def _face(self, scale: float) -> ImageFont.FreeTypeFont:
        return ImageFont.truetype(self.path, self._size * scale)

    def _drawn(self, character: str, scale: float, features: list[str]) -> Glyph:
        face = self._face(scale)
        chosen = features if features and face.layout_engine == ImageFont.Layout.RAQM else None
        left, top, right, bottom = map(int, face.getbbox(character, anchor="ls", features=chosen))
        picture = Image.new("L", (max(1, right - left), max(1, bottom - top)))
        ImageDraw.Draw(picture).text((-left, -top), character, 255, face, "ls", features=chosen)
        return Glyph(np.asarray(picture, np.float32) / 255, left, top, face.getlength(character, features=chosen))


def fonts_in(folders: Iterable[Path]) -> tuple[list[Font], np.ndarray]:
    """The text faces, and the chance of using each. A family's share grows only slowly with its number of faces."""
    paths = {path.name: path for folder in folders for path in sorted(folder.rglob("*.[ot]tf"))}
    fonts = [Font(path) for name, path in paths.items() if not UNSUITED.search(name)]
    fonts = [font for font in fonts if all(font.glyph(each) for each in "agR7,")]
    folders_of = [font.path.parent for font in fonts]
    weights = np.array([font.weight / folders_of.count(font.path.parent) ** 0.6 for font in fonts])
    return fonts, weights / weights.sum()
