"""PNG and JPEG images, as they look on screen: upright, and with the same channels whatever the file stores."""

import io
import math
import os
import struct
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from isocortex.errors import FileError
from isocortex.memory import require_memory

MAX_PIXELS = 250_000_000
MAX_SIDE = 65_535
STRIP_PIXELS = 1 << 20
SIGNATURES = b"\x89PNG", b"\xff\xd8\xff"
TIFF_SIGNATURES = b"II*\0", b"MM\0*"
DAMAGE = (EOFError, IndexError, OSError, SyntaxError, TypeError, ValueError, struct.error, zlib.error)
# Pillow's modes of more than 8 bits, each with its white.
DEEP = {"I": 65535, "I;16": 65535, "I;16B": 65535, "I;16L": 65535, "F": 1}
# Resampling leaves floats a little outside their range.
LEEWAY = 0.01
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Box = tuple[slice, slice]


@dataclass(frozen=True)
class Picture:
    """A decoded image, kept in its compact form so that a large one is only ever converted a strip at a time."""

    image: Image.Image

    @property
    def shape(self) -> tuple[int, int]:
        return self.image.height, self.image.width

    def pixels(self, box: Box = (slice(None), slice(None)), shrink: int = 1) -> np.ndarray:
        """The rows and columns in `box`, averaged over squares of side `shrink`.

        The result is (height, width, 4): red, green and blue, each multiplied by opacity, then opacity, from 0 to 1.
        """
        (top, bottom, _), (left, right, _) = (part.indices(size) for part, size in zip(box, self.shape, strict=True))
        rows = shrink * math.ceil(STRIP_PIXELS / (shrink * (right - left)))
        strips = (self.image.crop((left, row, right, min(row + rows, bottom))) for row in range(top, bottom, rows))
        return np.concatenate([_channels(strip, shrink) for strip in strips])

    def grey(self) -> Image.Image:
        """In 8 bits, as it looks on white."""
        if self.image.mode not in DEEP and not self.image.has_transparency_data:
            return self.image.convert("L")
        rows = math.ceil(STRIP_PIXELS / self.shape[1])
        strips = (self.pixels((slice(row, row + rows), slice(None))) for row in range(0, self.shape[0], rows))
        levels = [
            (255.5 * (each[..., :3].mean(axis=2) + 1 - each[..., 3]).clip(0, 1)).astype(np.uint8) for each in strips
        ]
        return Image.fromarray(np.concatenate(levels))


def scaled_shape(shape: tuple[int, ...], longest_side: float) -> tuple[int, int]:
    """The height and width in the same proportion, each of at least one pixel."""
    height, width = (max(1, round(side * longest_side / max(shape))) for side in shape)
    return height, width


def may_be_image(start: bytes) -> bool:
    """Whether a file that begins with these four bytes is PNG or JPEG."""
    return start.startswith(SIGNATURES)


def read_image(path: str | os.PathLike[str], tiff: bool = False) -> Picture:
    """With `tiff`, that format is read too, as scanners write it."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    # Pillow warns about odd metadata, which does not affect the pixels.
    with file, warnings.catch_warnings(action="ignore"):
        try:
            return Picture(_upright(_decode(file, path, tiff)))
        except FileError:
            raise
        except DAMAGE as error:
            raise FileError(f"{path} is a truncated or damaged image.") from error


def _decode(file: io.BufferedReader, path: str | os.PathLike[str], tiff: bool) -> Image.Image:
    if not (may_be_image(file.peek(4)) or (tiff and file.peek(4).startswith(TIFF_SIGNATURES))):
        raise FileError(f"{path} is not a {'PNG, JPEG or TIFF' if tiff else 'PNG or JPEG'} image.")
    too_large = FileError(
        f"{path} is too large: the limit is {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} pixels a side. "
        "Crop it or scale it down."
    )
    # Pillow's own limit is global, and below the size of some phones' photographs.
    usual_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
    try:
        image = Image.open(file, formats=["PNG", "JPEG", "TIFF"])
    except Image.DecompressionBombError as error:
        raise too_large from error
    finally:
        Image.MAX_IMAGE_PIXELS = usual_limit
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise too_large
    if image.format == "TIFF" and getattr(image, "is_animated", False):
        raise FileError(f"{path} holds several pages. Save each as a file of its own.")
    # Up to four bytes a pixel, and a second copy if it must be turned upright.
    require_memory(8 * image.width * image.height, f"Reading {path}", "Crop it or scale it down.")
    image.load()
    if image.mode in ("I", "F"):
        levels, white = np.asarray(image), DEEP[image.mode]
        if not -LEEWAY <= levels.min() <= levels.max() <= white + LEEWAY:
            raise FileError(
                f"{path} has levels from {levels.min():g} to {levels.max():g}. Scale them to lie from 0 to {white:,}."
            )
    return image


def _upright(image: Image.Image) -> Image.Image:
    try:
        turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except DAMAGE:
        return image  # as viewers do
    return image if turn is None else image.transpose(turn)


def _channels(strip: Image.Image, shrink: int) -> np.ndarray:
    if strip.mode in DEEP:
        # Pillow's own conversion would clip these to 8 bits.
        levels = np.asarray(strip, np.float32)
        opacity = (levels != strip.info.get("transparency", np.nan)).astype(np.float32)
        grey = Image.fromarray(levels * opacity / DEEP[strip.mode])
        bands, full = [grey, grey, grey, Image.fromarray(opacity)], 1
    else:
        bands, full = [band.convert("F") for band in strip.convert("RGBA").convert("RGBa").split()], 255
    return np.stack([np.asarray(band.reduce(shrink)) for band in bands], axis=-1) / np.float32(full)
