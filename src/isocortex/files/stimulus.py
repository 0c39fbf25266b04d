"""An image or a video, as frames of the size that a visual model wants."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from isocortex.errors import FileError, MissingExtraError
from isocortex.files.images import TIFF_SIGNATURES, Picture, may_be_image, read_image
from isocortex.files.video import Frame, timed_frames

# A large image is first averaged over squares. The last of a row is cut short, which must hardly matter.
FEWEST_SQUARES = 128
# A drawing whose darkest mark is no further from white than this is seen on black.
LIGHT_INK = 0.35


class Stimulus:
    """`shape` is its own height and width, as it looks on screen. A video of one frame counts as an image."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        still = self._still()
        frames = [] if still else list(itertools.islice(self._decoded(), 2))
        self._first, self.is_video = still or _picture(frames[0]), len(frames) > 1
        height, width = self._first.shape
        self.shape = height, max(1, round(width * frames[0].pixel_aspect)) if frames else width

    def _still(self) -> Picture | None:
        try:
            with self.path.open("rb") as file:
                start = file.read(4)
        except OSError as error:
            raise FileError(f"Cannot read {self.path}: {error.strerror}.") from error
        if not (may_be_image(start) or start.startswith(TIFF_SIGNATURES)):
            return None
        picture = read_image(self.path, tiff=True)
        return None if picture.image.format == "PNG" and getattr(picture.image, "is_animated", False) else picture

    def _decoded(self) -> Iterator[Frame]:
        try:
            yield from timed_frames(self.path, "rgba")
        except MissingExtraError as error:
            raise MissingExtraError(f"{self.path} is not a still PNG, JPEG or TIFF image. {error}") from None

    def frames(self, shape: tuple[int, int]) -> Iterator[tuple[np.ndarray, float | None]]:
        """Each as (height, width, 3) of sRGB from 0 to 1, with the whole ms that it lasts, if it says."""
        # One ground serves all frames, or it would flicker.
        pictures = map(_picture, self._decoded()) if self.is_video else [self._first]
        ground = _ground(pictures)
        if not self.is_video:
            yield _fitted(self._first, shape, ground), None
            return
        for frame, last in itertools.pairwise(self._decoded()):
            if last.pixels.shape != frame.pixels.shape:
                raise FileError(f"The frames of {self.path} change their size at {last.start:g} s.")
            yield _fitted(_picture(frame), shape, ground), _milliseconds(frame.start, last.start)
        yield _fitted(_picture(last), shape, ground), max(_milliseconds(last.start, last.end), 1.0)


def _picture(frame: Frame) -> Picture:
    return Picture(Image.fromarray(frame.pixels))


def _milliseconds(start: float, end: float) -> float:
    """Times are rounded rather than durations, so that errors do not add up."""
    return float(round(1000 * end) - round(1000 * start))


def _ground(pictures: Iterable[Picture]) -> int:
    """The level behind what is transparent: white, unless the first thing that is drawn would be lost on it."""
    for picture in pictures:
        if not picture.image.has_transparency_data:
            break
        pixels = picture.pixels(shrink=max(max(picture.shape) // (4 * FEWEST_SQUARES), 1))
        if (opacity := pixels[..., 3]).any():
            return int((opacity - pixels[..., :3].mean(axis=2)).max() > LIGHT_INK * opacity.max())
    return 1


def _fitted(picture: Picture, shape: tuple[int, int], ground: int) -> np.ndarray:
    (height, width), (rows, columns) = picture.shape, shape
    shrink = max(min(height // max(2 * rows, FEWEST_SQUARES), width // max(2 * columns, FEWEST_SQUARES)), 1)
    pixels = picture.pixels(shrink=shrink)
    seen = pixels[..., :3] + ground * (1 - pixels[..., 3:])
    if seen.shape[:2] != shape:
        box = 0, 0, width / shrink, height / shrink
        bands = (Image.fromarray(np.ascontiguousarray(seen[..., band])) for band in range(3))
        seen = np.dstack([np.asarray(band.resize((columns, rows), Image.Resampling.BILINEAR, box)) for band in bands])
    return seen.clip(0, 1)
