"""What the eye can be shown: typed symbols, handwriting and photographs, each as 28 x 28 colour pixels from 0 to 1."""

import functools
import importlib.util
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from isocortex.models.digits.framing import SIDE, frame

TYPED = "0123456789[]?ACFKMPRV"
PHOTOGRAPH = "photograph"
# What the visual system tells apart.
SYMBOLS = (*TYPED, PHOTOGRAPH)
SHAPE = SIDE, SIDE, 3
BLANK = np.zeros(SHAPE, np.float32)
# A photograph is brought to this mean and standard deviation, as the retina's adaptation would.
GREY, CONTRAST = 0.5, 0.2


def in_colour(ink: np.ndarray) -> np.ndarray:
    return np.repeat(ink[..., np.newaxis], 3, axis=-1).astype(np.float32)


@functools.cache
def typed(symbol: str) -> np.ndarray:
    """In a face that Matplotlib ships, with serifs, so that no letter or bracket looks like a handwritten digit."""
    # Importing Matplotlib only to find its folder would take half a second.
    package = Path(str(getattr(importlib.util.find_spec("matplotlib"), "origin", ""))).parent
    face = package / "mpl-data" / "fonts" / "ttf" / "DejaVuSerif-Bold.ttf"
    page = Image.new("L", (200, 200))
    ImageDraw.Draw(page).text((100, 100), symbol, 255, ImageFont.truetype(str(face), 120), anchor="mm")
    return in_colour(frame(np.asarray(page) / 255))


def photograph(pixels: np.ndarray, side: int = SIDE) -> np.ndarray:
    """From bytes (height, width, 3) of any size. The whole picture is squeezed into the square."""
    small = np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BICUBIC), np.float32)
    return (GREY + CONTRAST * (small - small.mean()) / max(small.std(), 1)).clip(0, 1)
