"""From a scan to upright ink, at a size that suits the reader."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from isocortex.errors import FileError
from isocortex.models.reader.pieces import NEIGHBOURS

# The usual height of a letter, in pixels: what is read as it is, and what anything else is scaled to.
LOWEST, TALLEST, SCALED = 16, 44, 26
MOST_PIXELS, MOST_BLOBS = 80_000_000, 400_000
MOST_TILT, LEAST_TILT = 12.0, 0.4
PAPER_GRID, FAINTEST, PALEST = 48, 0.12, 0.84


class Blobs(NamedTuple):
    """Connected ink, numbered from 1 in `labels`. `boxes` are (left, right, top, bottom)."""

    labels: np.ndarray
    boxes: np.ndarray
    areas: np.ndarray

    @property
    def heights(self) -> np.ndarray:
        return self.boxes[:, 3] - self.boxes[:, 2]

    @property
    def widths(self) -> np.ndarray:
        return self.boxes[:, 1] - self.boxes[:, 0]

    @property
    def letter_height(self) -> float:
        """Blobs count by their height, so that dust does not, up to a bound, so that pictures do not."""
        heights = np.sort(self.heights[(self.heights > 3) & (self.widths < 8 * self.heights)])
        if not len(heights):
            return 0.0
        weights = np.cumsum(np.minimum(heights, 3 * np.quantile(heights, 0.9)))
        return float(heights[np.searchsorted(weights, 0.35 * weights[-1])])


def blobs_of(ink: np.ndarray) -> Blobs:
    labels, count = ndimage.label(ink, NEIGHBOURS)
    if count > MOST_BLOBS:
        raise FileError(f"The page has over {MOST_BLOBS:,} separate marks, which is the limit. Is it a page of text?")
    boxes = np.array([(x.start, x.stop, y.start, y.stop) for y, x in ndimage.find_objects(labels)], int).reshape(-1, 4)
    return Blobs(labels, boxes, np.bincount(labels[ink], minlength=count + 1)[1:])


def upright_ink(grey: Image.Image) -> Blobs:
    if (shrink := np.sqrt(grey.width * grey.height / MOST_PIXELS)) > 1:
        grey = grey.reduce(int(np.ceil(shrink)))
    grey, level = _evenly_lit(grey)
    blobs = blobs_of(np.asarray(grey) < level)
    if not (height := blobs.letter_height):
        return blobs
    if (pale := _pale_smudges(np.asarray(grey), level, height)) is not None:
        grey = Image.fromarray(np.where(pale, np.uint8(0), np.asarray(grey)))
        blobs = blobs_of(np.asarray(grey) < level)
    scale = 1.0 if LOWEST <= height <= TALLEST else SCALED / height
    scale, tilt = min(scale, np.sqrt(MOST_PIXELS / (grey.width * grey.height))), _tilt(blobs, height)
    if scale != 1:
        grey = grey.resize(
            (max(1, round(grey.width * scale)), max(1, round(grey.height * scale))), Image.Resampling.LANCZOS
        )
    if abs(tilt) > LEAST_TILT:
        grey = grey.rotate(tilt, Image.Resampling.BICUBIC, expand=True, fillcolor=255)
    return blobs if scale == 1 and abs(tilt) <= LEAST_TILT else blobs_of(np.asarray(grey) < level)


def _evenly_lit(grey: Image.Image) -> tuple[Image.Image, float]:
    """Dark ink on white paper, and the level between them."""
    counts = np.array(grey.histogram())
    level = _parting(counts)
    middle = np.asarray(
        grey.crop((grey.width // 5, grey.height // 5, grey.width * 4 // 5 + 1, grey.height * 4 // 5 + 1))
    )
    if counts[1:-1].any():
        # Ink is the long tail of the differences from the neighbourhood, however the page is lit.
        small = Image.fromarray(middle).reduce(max(1, min(middle.shape) // 12))
        local = np.asarray(small.resize(middle.shape[::-1], Image.Resampling.BILINEAR), np.float32)
        is_negative = np.mean((middle - local)[::3, ::3] ** 3) > 0
    else:
        is_negative = np.mean(middle < level) > 0.6
    if is_negative:
        grey = grey.point(lambda value: 255 - value)
    if not counts[1:-1].any():
        return grey, 128
    cell = max(1, max(grey.size) // (8 * PAPER_GRID))
    paper = ndimage.uniform_filter(ndimage.grey_closing(np.asarray(grey.reduce(cell)), 17), 9)
    paper = np.asarray(Image.fromarray(paper).resize(grey.size, Image.Resampling.BILINEAR))
    even = (np.asarray(grey) * np.uint16(255) // np.maximum(paper, 8)).clip(0, 255).astype(np.uint8)
    grey = Image.fromarray(even)
    return grey, min(_parting(np.array(grey.histogram())), 255 * (1 - FAINTEST))


def _pale_smudges(grey: np.ndarray, level: float, height: float) -> np.ndarray | None:
    """Grey patches of about a letter's size, with no ink just above or below, as there would be in a highlight."""
    is_tinted, side = grey < PALEST * 255, max(3, round(0.28 * height))
    if not (is_pale := is_tinted & (grey >= level)).any():
        return None
    is_pale &= ~ndimage.maximum_filter1d(grey < level, round(0.9 * height), axis=0)
    if not (cores := ndimage.minimum_filter(is_pale, (2 * side, side))).any():
        return None
    patches = blobs_of(is_tinted)
    cores &= np.append(False, (patches.widths < 9 * height) & (patches.heights < 3 * height))[patches.labels]
    return ndimage.maximum_filter(cores, (3 * side, 2 * side)) & is_tinted


def _parting(counts: np.ndarray) -> float:
    """Otsu's threshold."""
    darker, sums = np.cumsum(counts, dtype=float), np.cumsum(counts * np.arange(256), dtype=float)
    spread = (sums[-1] * darker - sums * darker[-1]) ** 2 / np.maximum(1, darker * (darker[-1] - darker))
    return float(np.flatnonzero(spread == spread.max()).mean() + 0.5)


def _tilt(blobs: Blobs, height: float) -> float:
    """The angle, in degrees, at which the feet of the letters line up best."""
    boxes = blobs.boxes[(blobs.heights > 0.6 * height) & (blobs.heights < 2 * height)][:20_000]
    if len(boxes) < 12:
        return 0.0
    angles = np.arange(-MOST_TILT, MOST_TILT, 0.1)
    rows = (boxes[:, 3] - np.tan(np.radians(angles))[:, None] * boxes[:, :2].mean(axis=1)) / (0.2 * height)
    sharpness = [np.sum(np.convolve(np.bincount((each - each.min()).astype(int)), [1, 2, 1]) ** 2) for each in rows]
    return float(angles[np.argmax(sharpness / (1 + 0.005 * np.abs(angles)))])
